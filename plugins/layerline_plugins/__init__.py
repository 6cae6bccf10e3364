"""The plugins that ship with Layerline. They use only what a stranger's plugin may use."""
