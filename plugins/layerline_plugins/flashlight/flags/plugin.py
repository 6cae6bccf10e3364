"""The entry point of the plugin `flags`: Flashlight's flags, as the arguments of `core train` and in models.

It is apart from the plugin `flashlight`, so that switching the importer off leaves trained models working.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from layerline import Entry, hookimpl

if TYPE_CHECKING:
    from layerline import Model

    from ...speech import SpeechSettings

_CRITERIA = {
    "s2srnn": ("RNNCriterion", "A recurrent decoder with attention."),
    "s2stransformer": ("TransformerCriterion", "A transformer decoder with attention."),
    "seq2seq": ("OldRNNCriterion", "s2srnn as in wav2letter 0.2, without a padding class."),
    "transformer": ("OldTransformerCriterion", "s2stransformer as in wav2letter 0.2, without a padding class."),
}


@hookimpl(optionalhook=True, trylast=True)
def layerline_training_run(arguments: Sequence[str]) -> object:
    from .command import run_from

    return partial(run_from, arguments)


@hookimpl(optionalhook=True)
def layerline_command_help(command: str) -> str | None:
    from .command import HELP

    return HELP if command == "train" else None


@hookimpl(optionalhook=True)
def layerline_losses() -> list[Entry]:
    return [
        Entry(name, f"{__package__}.criteria:{target}", summary, gives_way=True)
        for name, (target, summary) in _CRITERIA.items()
    ]


@hookimpl(optionalhook=True)
def layerline_speech_settings(model: "Model") -> "SpeechSettings | None":
    from .translating.speech_settings import model_speech_settings

    return None if model.settings.get("flags") is None else model_speech_settings(model)


@hookimpl(optionalhook=True)
def layerline_decoding_options(path: str) -> dict[str, Any]:
    from .decoding import decoding_options

    return decoding_options(path)
