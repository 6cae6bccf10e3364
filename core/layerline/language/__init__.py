"""Text to `Architecture`, and back."""
