"""`Report` to `Model`, and models to and from disk. Importing this package does not import torch; its modules do."""
