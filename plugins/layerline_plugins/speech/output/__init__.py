"""Transcripts as text, tables and subtitles."""
