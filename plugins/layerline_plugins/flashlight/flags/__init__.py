"""Flashlight's flags: reading them, and translating them into the typed settings of training and speech."""
