"""Each turns its protocol's request into a run, and the run's events into its own."""
