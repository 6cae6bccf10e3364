"""Speech: audio to text, with segmenters, front ends and decoders from plugins. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .beam_settings import Beam
    from .decoder import Decoder, Search, decoders
    from .features import Features
    from .forced_path import ForcedPath, States
    from .front_end import FrontEnd, front_ends
    from .losses import Loss
    from .losses.attention import DecoderLoss
    from .segmenting.segmenter import Segmenter, SegmenterSettings, segmenters
    from .settings import (
        FeatureSettings,
        SpecAugmentSettings,
        SpeechSettings,
        TargetSettings,
        find_speech_settings,
        speech_settings,
    )
    from .task import SpeechTaskBuilder
    from .tokens import Tokens, read_tokens, without_bare_replabels
    from .transcriber import Transcriber, decode, transcribe
    from .transcript import Transcript, Word
    from .words import Segment

__all__ = [
    "Beam", "Decoder", "DecoderLoss", "FeatureSettings", "Features", "ForcedPath", "FrontEnd", "Loss", "Search",
    "Segment", "Segmenter", "SegmenterSettings", "SpecAugmentSettings", "SpeechSettings", "SpeechTaskBuilder", "States",
    "TargetSettings", "Tokens", "Transcriber", "Transcript", "Word", "decode", "decoders", "find_speech_settings",
    "front_ends", "read_tokens", "segmenters", "speech_settings", "transcribe", "without_bare_replabels",
]  # fmt: skip

_MODULES = {
    "beam_settings": "Beam",
    "decoder": "Decoder Search decoders",
    "features": "Features",
    "front_end": "FrontEnd front_ends",
    "forced_path": "ForcedPath States",
    "losses": "Loss",
    "losses.attention": "DecoderLoss",
    "segmenting.segmenter": "Segmenter SegmenterSettings segmenters",
    "settings": "FeatureSettings SpecAugmentSettings SpeechSettings TargetSettings "
    "find_speech_settings speech_settings",
    "task": "SpeechTaskBuilder",
    "tokens": "Tokens read_tokens without_bare_replabels",
    "transcriber": "Transcriber decode transcribe",
    "transcript": "Transcript Word",
    "words": "Segment",
}

__getattr__ = lazy_names(__package__, _MODULES)
