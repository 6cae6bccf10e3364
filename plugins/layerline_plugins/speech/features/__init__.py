"""Front ends, which turn samples into frames."""
