"""The package that `core new-plugin` writes."""
