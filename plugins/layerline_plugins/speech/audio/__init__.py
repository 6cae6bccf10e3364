"""Recordings, and their sound as samples."""
