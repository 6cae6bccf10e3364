"""Rows to checked examples, and those to batches."""
