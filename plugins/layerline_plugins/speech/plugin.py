"""The entry point of the speech plugin: its commands, and the registry of losses that it opens to other plugins."""

from layerline import Entry, hookimpl, hookspec

_PACKAGE = "layerline_plugins.speech"


class Hooks:
    @hookspec
    def layerline_losses(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.speech.Loss`. Each is a `--criterion`."""
        raise NotImplementedError


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_commands() -> list[Entry]:
    return [
        Entry("transcribe", f"{_PACKAGE}.commands:transcribe", "Turn audio into text."),
        Entry("test", f"{_PACKAGE}.commands:test", "Measure a model's error rates on a list."),
        Entry("train", f"{_PACKAGE}.training.command:train", "Train or fine-tune a model from Flashlight's flags."),
    ]


@hookimpl
def layerline_losses() -> list[Entry]:
    return [
        Entry("ctc", f"{_PACKAGE}.losses.ctc:CTC", "Connectionist temporal classification, with the blank last."),
        Entry("asg", f"{_PACKAGE}.losses.asg:ASG", "Auto segmentation, with learned transitions and no blank."),
        Entry("ce", f"{_PACKAGE}.losses.ce:CrossEntropy", "Cross entropy, for a label per utterance or per frame."),
    ]
