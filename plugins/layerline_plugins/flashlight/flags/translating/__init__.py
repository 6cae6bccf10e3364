"""Flags to typed settings."""
