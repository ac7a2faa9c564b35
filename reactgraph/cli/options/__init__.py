"""The options that several commands share. Imports nothing heavy."""
