"""Tables for tokens and positions."""
