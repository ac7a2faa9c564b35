"""Talking to the model: prompts, calls, failures and replies."""
