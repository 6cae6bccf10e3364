"""Speech as a training task."""
