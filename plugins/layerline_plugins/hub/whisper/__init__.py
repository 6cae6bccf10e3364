"""Whisper's decoding: the settings that a folder saves for it, the search, and the timing of words."""
