"""Flashlight's transformer block."""
