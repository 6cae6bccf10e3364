"""The losses that align a transcript with the frames."""

from ...training import Loss

__all__ = ["Loss"]
