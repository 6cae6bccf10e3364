"""Compiled programs that are kept in the user's cache folder, and run without torch."""
