"""The inputs that a network takes."""
