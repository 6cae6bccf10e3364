"""`Model` to `Program`: a list of ATen operations that any backend can run."""
