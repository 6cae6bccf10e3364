"""A saved model that runs from the cache, without being loaded."""
