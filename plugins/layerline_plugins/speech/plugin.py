"""The entry point of the speech plugin, which opens the registries of segmenters, front ends and decoders."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerline import Entry, hookimpl, hookspec

if TYPE_CHECKING:
    from layerline import Model

    from .features.front_end import FrontEnd
    from .settings import SpeechSettings

_FEATURES = {
    "raw": "The samples themselves.",
    "pow": "The magnitude spectrum.",
    "mfsc": "The logarithm of mel filters.",
    "mfcc": "Mel cepstral coefficients.",
}


class Hooks:
    @hookspec
    def layerline_front_ends(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.speech.FrontEnd`."""
        raise NotImplementedError

    @hookspec
    def layerline_segmenters(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.speech.Segmenter`."""
        raise NotImplementedError

    @hookspec
    def layerline_decoders(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.speech.Decoder`."""
        raise NotImplementedError

    @hookspec
    def layerline_speech_settings(self, model: "Model") -> "SpeechSettings | None":
        """Return the model's settings if `model.settings` is in a form that the plugin knows, or else None."""

    @hookspec
    def layerline_decoding_options(self, path: str) -> dict[str, Any] | None:
        """Return the fields of `Beam`, and `tokens`, that the file of `--flagsfile` sets, or None.

        A value may be an `Error`, which is raised unless the command line replaces it.
        """


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_commands() -> list[Entry]:
    return [
        Entry("transcribe", f"{__package__}.commands.transcribe:transcribe", "Turn audio into text."),
        Entry("test", f"{__package__}.commands.transcribe:test", "Measure a model's error rates on a list."),
        Entry("align", f"{__package__}.commands.align:align", "Time each word of a known text.", gives_way=True),
    ]


@hookimpl(trylast=True)
def layerline_speech_settings(model: "Model") -> "SpeechSettings | None":
    from .settings import SpeechSettings

    return SpeechSettings.stored_in(model)


@hookimpl
def layerline_front_ends() -> list[Entry]:
    return [Entry(name, f"{__package__}.features.spectral:Features", summary) for name, summary in _FEATURES.items()]


@hookimpl
def layerline_segmenters() -> list[Entry]:
    package = f"{__package__}.segmenting"
    return [
        Entry("voice", f"{package}.voice:VoiceSegmenter", "The speech that Silero's voice detector finds."),
        Entry("pauses", f"{package}.pauses:PauseSegmenter", "Sound of any kind, which is cut where it is quiet."),
        Entry("none", f"{package}.pauses:NoSegmenter", "The recording as a whole."),
    ]


@hookimpl
def layerline_importers() -> list[Entry]:
    target = f"{__package__}.segmenting.silero:SileroImporter"
    return [Entry("silero", target, "The weights of Silero's voice detector", gives_way=True)]


@hookimpl
def layerline_decoders() -> list[Entry]:
    return [
        Entry("greedy", f"{__package__}.decoding.decoder:GreedyDecoder", "The single best path."),
        Entry("beam", f"{__package__}.decoding.beam:BeamDecoder", "Beam search, with a lexicon or a language model."),
    ]


@hookimpl(optionalhook=True)
def layerline_losses() -> list[Entry]:
    return [
        Entry("ctc", f"{__package__}.losses.ctc:CTC", "Connectionist temporal classification."),
        Entry("asg", f"{__package__}.losses.asg:ASG", "Auto segmentation, with learned transitions and no blank."),
        Entry("attention", f"{__package__}.losses.attention:DecoderLoss", "The model's own decoder.", gives_way=True),
        Entry("rnnt", f"{__package__}.losses.transducer:RNNT", "A transducer.", gives_way=True),
        Entry("tdt", f"{__package__}.losses.transducer:TDT", "A token-and-duration transducer.", gives_way=True),
    ]


@hookimpl(optionalhook=True)
def layerline_export_metadata(model: "Model", tokens: str | None) -> dict[str, object]:
    from .exporting import metadata_of

    return metadata_of(model, tokens)


@hookimpl(optionalhook=True)
def layerline_export_front_end(model: "Model") -> "FrontEnd | None":
    from .features.front_end import audio_front_end
    from .settings import find_speech_settings

    settings = find_speech_settings(model)
    return audio_front_end(settings) if settings else None


@hookimpl(optionalhook=True)
def layerline_predictions(model: "Model", name: str, table: Path, target: Mapping[str, str]) -> object:
    from .commands.tables import predictions
    from .settings import find_speech_settings

    settings = find_speech_settings(model)
    return predictions(model, settings, name, table, target) if settings else None


@hookimpl
def layerline_importing(model: "Model", tokens: str | None) -> dict[str, Path]:
    from .importing import completed

    return completed(model, tokens)


@hookimpl
def layerline_conformance_checks(kind: str, entry: Entry) -> dict[str, Callable[[], None]] | None:
    if kind not in ("front_ends", "segmenters"):
        return None

    from . import conformance

    return conformance.checks_for(kind, entry)
