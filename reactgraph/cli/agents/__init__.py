"""From the options to an agent: its model, its tools and its checks."""
