"""Ways to run a model other than calling it: as a stream, or on another backend."""
