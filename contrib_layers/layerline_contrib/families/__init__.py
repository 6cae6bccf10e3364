"""The families of transformers that need this package's layers."""
