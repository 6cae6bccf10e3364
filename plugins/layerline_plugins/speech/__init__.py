"""Speech: audio to text, and the losses that plugins may add to. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .beam_settings import Beam
    from .losses.loss import Loss
    from .transcriber import Transcriber, transcribe
    from .transcript import Transcript, Word

_MODULES = {
    "Beam": "beam_settings",
    "Loss": "losses.loss",
    "Transcriber": "transcriber",
    "Transcript": "transcript",
    "Word": "transcript",
    "transcribe": "transcriber",
}

__all__ = ["Beam", "Loss", "Transcriber", "Transcript", "Word", "transcribe"]

__getattr__ = lazy_names(__package__, _MODULES)
