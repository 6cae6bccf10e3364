"""The contract of readers, which turn the rows of a data file into values."""
