"""The way back: a model as a folder that transformers opens."""
