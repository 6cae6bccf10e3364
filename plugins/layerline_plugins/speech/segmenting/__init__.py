"""Segmenters, which cut a recording into the utterances that a model hears."""
