"""The network that a run starts with."""
