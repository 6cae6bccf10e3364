"""Models that were changed, in their text or in Python."""
