"""Model folders and checkpoints. Only `folder`, `loading` and `weights_file` import torch."""
