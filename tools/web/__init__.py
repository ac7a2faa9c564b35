"""What the tools that call a web service share."""
