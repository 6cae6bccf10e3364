"""The standard backends."""
