"""Flags from files and the command line, with their names and values."""
