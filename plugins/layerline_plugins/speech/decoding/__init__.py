"""Emissions to words: greedy decoding, beam search and language models."""
