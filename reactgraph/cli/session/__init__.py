"""A conversation at the terminal: its turns, its pauses and its recording."""
