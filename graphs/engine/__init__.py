"""What runs each step, as functions of a runtime."""
