"""Text as the input of a network: its tokens, and the tasks of learning from it."""
