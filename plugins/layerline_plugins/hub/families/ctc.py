"""What the speech families check on their way back."""

from layerline import Error

from ...speech import SpeechSettings, speech_settings
from ..exporting.lines import Lines


def ctc_settings(lines: Lines) -> SpeechSettings:
    """The model's settings, unless it was tuned in a way that transformers' classes for CTC cannot say."""
    settings = speech_settings(lines.model)
    if "head" in lines and settings.criterion.name.rpartition(":")[2] != "ctc":
        raise Error(f"the model learned with {settings.criterion.name}, and this family has only CTC in transformers")
    if settings.targets.replabel or settings.targets.surround:
        raise Error("the model spells with replabels or a surrounding token, which transformers' tokenizers lack")
    return settings
