"""What `core import` adds to a speech model: its tokens, and its lexicon."""

import os
import warnings
from pathlib import Path

from layerline import Error, Model
from layerline.text import counted

from .settings import SpeechSettings, TargetSettings, find_speech_settings
from .spelling.tokens import Tokens, read_tokens, without_bare_replabels


def completed(model: Model, tokens_file: str | None) -> dict[str, Path]:
    """Give the model the tokens in that file. The result has the files to copy into its folder."""
    try:
        settings, is_usable = find_speech_settings(model), True
    except Error:
        settings, is_usable = None, False
    if tokens_file:
        lines = read_tokens(tokens_file)
        model.tokens = _fitting(lines, model, settings, tokens_file) if is_usable else lines
    elif model.tokens is None and settings and settings.tokens_file:
        warnings.warn(f"to transcribe, import it with --tokens; the run used {settings.tokens_file}", stacklevel=1)
    # The folder does not keep the lexicon's absolute path, so it gets the lexicon.
    lexicon = Path(os.path.expanduser(settings.lexicon_file if settings else ""))  # noqa: PTH111
    return {"lexicon.txt": lexicon} if lexicon.is_absolute() and os.path.isfile(lexicon) else {}  # noqa: PTH113


def _fitting(lines: list[str], model: Model, settings: SpeechSettings | None, file: str) -> list[str]:
    """The lines, unless they cannot be the model's tokens. A bare network may have a blank or not."""
    classes, criterion = (model.decoder or model).report.output[0], settings.criterion.name if settings else ""
    if not isinstance(classes, int) or not (model.decoder or criterion in ("ctc", "asg", "")):
        return lines
    ends = settings.criterion.loss_class.end_tokens if settings and model.decoder else ()
    targets = settings.targets if settings else TargetSettings()
    lines = without_bare_replabels(lines, targets.replabel, classes, (criterion == "ctc") + len(ends))
    tokens = Tokens(lines, replabel=targets.replabel, ends=ends, blank=criterion == "ctc", blank_token=targets.blank)
    if len(tokens) == classes or (not criterion and len(tokens) + 1 == classes):
        return lines
    new = [index for index in range(len(tokens.lines), len(tokens)) if tokens.names[index] not in lines]
    repeats = sum(index in tokens.repeats for index in new)
    added = [
        *([counted(repeats, "replabel")] if repeats else []),
        *(["the blank"] if tokens.blank in new else []),
        *ends,
    ]
    total = f", which with {' and '.join(added)} make {len(tokens):,} classes" if added else ""
    message = f"the file has {counted(len(lines), 'token')}{total}, and the network has {counted(classes, 'output')}"
    raise Error(message, place=file, help="give the tokens file that the model was trained with")
