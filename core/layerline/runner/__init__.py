"""What a backend is, and `compile`, which puts a model on one."""
