"""What editors and the commands `fmt`, `check --fix` and `explain` know of a text. Nothing here imports torch."""
