"""A model run on chunks as they arrive."""
