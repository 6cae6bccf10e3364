"""What a layer states about itself: its arguments, shape, reach in time and wiring. Nothing here needs torch."""
