"""The time-depth separable block."""
