"""The commands `train` and `predict`."""
