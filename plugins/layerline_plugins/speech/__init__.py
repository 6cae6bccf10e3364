"""Speech: audio to text, and the losses that plugins may add to. Each name is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
