"""The entry point of the plugin that opens models from the Hugging Face Hub, and lets others add families to it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from layerline import Entry, hookimpl, hookspec

if TYPE_CHECKING:
    from layerline import Model

    from ..speech import SpeechSettings

_FAMILIES = {
    "bert": ("bert", "BERT, with a head for texts or for tokens, or with pooling"),
    "distilbert": ("bert", "DistilBERT"),
    "gpt2": ("gpt2", "GPT-2"),
    "hubert": ("wav2vec2", "HuBERT, for CTC or with no head"),
    "llama": ("llama", "Llama, SmolLM and their like"),
    "mistral": ("llama", "Mistral"),
    "parakeet_ctc": ("parakeet", "Parakeet (FastConformer) for CTC"),
    "parakeet_rnnt": ("parakeet_transducer", "Parakeet as a transducer"),
    "parakeet_tdt": ("parakeet_transducer", "Parakeet as a token-and-duration transducer"),
    "qwen2": ("llama", "Qwen2 and Qwen2.5"),
    "qwen3": ("llama", "Qwen3"),
    "resnet": ("resnet", "ResNet"),
    "roberta": ("bert", "RoBERTa"),
    "vit": ("vit", "Vision Transformer"),
    "wav2vec2": ("wav2vec2", "wav2vec 2.0, XLS-R and MMS, for CTC or with no head"),
    "whisper": ("whisper", "Whisper"),
    "xlm-roberta": ("bert", "XLM-RoBERTa"),
}
_FRONT_ENDS = {
    "waveform": ("Waveform", "The samples, normalised as for wav2vec 2.0."),
    "logmel": ("LogMel", "Log mel filters, each normalised by itself, as for Parakeet."),
    "whisper": ("WhisperLogMel", "Log mel filters of 30 seconds, as for Whisper."),
}


class Hooks:
    @hookspec
    def layerline_hub_families(self) -> list[Entry]:
        """Return entries named after a config's `model_type`. A target is a `Family`, or only its `read`."""
        raise NotImplementedError


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_importers() -> list[Entry]:
    return [Entry("hub", f"{__package__}.importer:HubImporter", "Models of transformers", gives_way=True)]


@hookimpl
def layerline_hub_families() -> list[Entry]:
    return [
        Entry(name, f"{__package__}.families.{module}:FAMILY", summary, gives_way=True)
        for name, (module, summary) in _FAMILIES.items()
    ]


@hookimpl(optionalhook=True)
def layerline_export_formats() -> list[Entry]:
    target = f"{__package__}.exporting.exporter:export_to_transformers"
    return [Entry("transformers", target, "A folder that from_pretrained opens.", gives_way=True)]


@hookimpl(optionalhook=True)
def layerline_front_ends() -> list[Entry]:
    return [
        Entry(name, f"{__package__}.front_ends:{target}", summary, gives_way=True)
        for name, (target, summary) in _FRONT_ENDS.items()
    ]


@hookimpl(optionalhook=True)
def layerline_speech_settings(model: "Model") -> "SpeechSettings | None":
    """A published speech model knows only speech, so the voice detector cuts its audio, until it is tuned."""
    from ..speech import SpeechSettings

    if {"criterion", "flags"} & model.settings.keys() or not (stored := SpeechSettings.stored_in(model)):
        return None
    is_published = "pretrained" in model.settings or stored.decoder == "hub:whisper"
    return attrs.evolve(stored, segmenter="voice") if is_published else None


@hookimpl(optionalhook=True)
def layerline_decoders() -> list[Entry]:
    return [Entry("whisper", f"{__package__}.whisper.decoder:WhisperDecoder", "Whisper's own search.", gives_way=True)]


@hookimpl
def layerline_conformance_checks(kind: str, entry: Entry) -> dict[str, Callable[[], None]] | None:
    if kind != "hub_families":
        return None

    from . import conformance

    return {"refusal": lambda: conformance.check_refusal(entry)}
