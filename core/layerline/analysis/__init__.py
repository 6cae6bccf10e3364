"""`Architecture` to `Report`: shapes, parameter counts, reach in time, and what is wrong."""
