"""The entry point of the plugin `flags`: `core train`, and the settings of every model that keeps Flashlight's flags.

It is apart from the plugin `flashlight`, so that switching the importer off leaves trained models working.
"""

from typing import TYPE_CHECKING, Any

from layerline import Entry, hookimpl

if TYPE_CHECKING:
    from layerline import Model

    from ...speech import SpeechSettings


@hookimpl
def layerline_commands() -> list[Entry]:
    return [Entry("train", f"{__package__}.command:train", "Train or fine-tune a model from Flashlight's flags.")]


@hookimpl
def layerline_install_hint(registry: str, name: str) -> str | None:
    if registry == "losses" and name in ("seq2seq", "transformer"):
        return f"the model was trained with the criterion {name}, whose attention decoder is not supported"
    return None


@hookimpl(optionalhook=True)
def layerline_speech_settings(model: "Model") -> "SpeechSettings | None":
    from .speech_settings import model_speech_settings

    return None if model.settings.get("flags") is None else model_speech_settings(model)


@hookimpl(optionalhook=True)
def layerline_decoding_options(path: str) -> dict[str, Any]:
    from .decoding import decoding_options

    return decoding_options(path)
