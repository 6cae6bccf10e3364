"""Words to classes and back: tokens, lexicons, and the error rates between two texts."""
