"""Which examples are trained on: those that pass the filters, and whose targets fit the network's output."""

import math
import warnings
from collections.abc import Sequence

from layerline import Model, Size
from layerline.text import counted

from ...readers.tables import is_list
from ..losses.loss import Loss
from .examples import Example
from .findings import Findings
from .flagsfile import Flags
from .labels import Labels

_NEARLY_ALL = 0.9
_FILTERS = {"minisz": "ms", "maxisz": "ms", "mintsz": "tokens", "maxtsz": "tokens"}


def check_durations(examples: Sequence[Example], findings: Findings) -> None:
    """Nothing here relies on the durations in a list, but Flashlight did, and a wrong one may mean the wrong file."""
    lists = {file for file in {example.row.file for example in examples} if is_list(file)}
    for example in examples:
        if example.seconds is None or example.row.file not in lists:
            continue
        written, true = example.row["duration"], example.seconds * 1000
        if abs(written - true) <= 0.1 * true + 20:
            continue
        in_seconds = abs(written * 1000 - true) <= 0.1 * true + 20
        reading = "is in seconds, not milliseconds" if in_seconds else "is not the audio's length in milliseconds"
        message = f"the duration {written:g} {reading}: the audio lasts {true:.0f} ms"
        advice = "the lengths of the sound files are used instead, also for --minisz and --maxisz"
        findings.add(f"duration {in_seconds}", example.row, message, advice, fatal=False)


def filtered(examples: Sequence[Example], flags: Flags, findings: Findings) -> list[Example]:
    limits = {name: flags.number(name, 0, 0) for name in _FILTERS if flags.text(name)}
    kept, dropped = [], []
    for example in examples:
        for name, limit in limits.items():
            size = len(example.target) if _FILTERS[name] == "tokens" else 1000 * (example.seconds or math.nan)
            if size < limit if name.startswith("min") else size > limit:
                dropped.append((example, f"--{name}={limit:g} drops this row of {size:.0f} {_FILTERS[name]}"))
                break
        else:
            kept.append(example)
    if len(dropped) > _NEARLY_ALL * len(examples):
        advice = (
            f"the filters drop {len(dropped):,} of {counted(len(examples), 'row')}; "
            "--minisz and --maxisz count milliseconds, and --mintsz and --maxtsz count tokens"
        )
        for example, message in dropped:
            findings.add("filters", example.row, message, advice, fatal=True)
    elif dropped:
        warnings.warn(f"the filters drop {len(dropped):,} of {counted(len(examples), 'row')}", stacklevel=1)
    return kept


def fitting(examples: Sequence[Example], model: Model, labels: Labels, loss: Loss, findings: Findings) -> list[Example]:
    """Those whose loss can be finite. Where that is less than half, the network does not suit the data."""
    reasons = [
        unrunnable(example, model) or labels.misfit(example.target, output_frames(model, example.frames), loss)
        for example in examples
    ]
    kept = [example for example, reason in zip(examples, reasons, strict=True) if not reason]
    fatal = 2 * len(kept) < len(examples)
    stride = f"; the network's stride is {model.report.stride}" * ((model.report.stride or 1) > 1)
    advice = f"this holds for most rows{stride}" if fatal else f"such rows are left out{stride}"
    for example, reason in zip(examples, reasons, strict=True):
        if reason:
            findings.add(reason.split()[1], example.row, reason, advice, fatal=fatal)
    return kept


def runnable(examples: Sequence[Example], model: Model, findings: Findings) -> list[Example]:
    """The examples of a validation set that the network takes. One whose target does not fit still counts as errors."""
    for example in examples:
        if reason := unrunnable(example, model):
            findings.add("validation", example.row, reason, "such rows are left out of validation", fatal=False)
    return [example for example in examples if not unrunnable(example, model)]


def unrunnable(example: Example, model: Model) -> str | None:
    shortest, longest = model.report.timing.shortest or 1, model.report.timing.longest or math.inf
    if model.report.input.time is None:
        shortest = longest = math.prod(model.report.input.at(1, 1)) // (model.architecture.nfeat or 1)
    if shortest <= example.frames <= longest:
        return None
    limit = f"at least {shortest}" if example.frames < shortest else f"at most {longest}"
    return f"the input has {counted(example.frames, 'frame')}, and the network takes {limit}"


def output_frames(model: Model, frames: int) -> int:
    output = model.report.output
    size = 1 if output.time is None else output[output.time]
    return size.at(frames) if isinstance(size, Size) else size
