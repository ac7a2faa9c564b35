"""The database, and the threads and options that are saved in it."""
