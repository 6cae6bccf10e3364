"""Speech: features, losses, decoding and training."""
