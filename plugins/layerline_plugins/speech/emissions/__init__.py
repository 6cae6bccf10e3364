"""Frames to emissions: running the network, on the model or from the cache."""
