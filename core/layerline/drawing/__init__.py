"""`Report` to SVG: an outline of the network, its repeats folded, laid out from top to bottom."""
