"""The commands on text."""
