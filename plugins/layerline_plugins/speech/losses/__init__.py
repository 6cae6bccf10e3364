"""The losses. Plugins add theirs through the hook `layerline_losses`."""
