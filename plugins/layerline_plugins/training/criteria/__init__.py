"""The losses, and their registry."""
