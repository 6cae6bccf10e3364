"""Linear maps and convolutions."""
