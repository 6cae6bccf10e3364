"""`core train`: from flags, through checked data, to model folders."""
