"""One module for each command or group of commands. Each imports the heavy parts as it runs."""
