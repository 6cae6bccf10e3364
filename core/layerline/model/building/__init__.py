"""A checked architecture to its modules."""
