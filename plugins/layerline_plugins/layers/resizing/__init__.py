"""Layers that scale values or resize an axis."""
