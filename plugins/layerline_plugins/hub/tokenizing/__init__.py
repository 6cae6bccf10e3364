"""A model's tokens, its tokenizer, and its settings for generating text."""
