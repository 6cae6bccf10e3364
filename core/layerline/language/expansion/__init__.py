"""A syntax tree to layers: variables, loops, blocks, names and arguments."""
