"""Which examples are trained on: those that pass the filters, and whose targets fit the network's output."""

import math
import statistics
import warnings
from collections.abc import Collection, Sequence

import layerline
from layerline import Model, Shape, Size
from layerline.text import counted

from ..criteria.loss import Loss
from ..settings import RowLimits, SettingNames, Settings
from ..tasks.labels import Labels
from .data_errors import DataErrors
from .examples import Example

_MOST_FRAMES, _MOST_SCORES = 2**12, 2**26
_NEARLY_ALL = 0.9
_FEW_ROWS, _FEW_SHARE = 10, 0.05
_LONG_SECONDS, _OUTLIER_FACTOR = 60, 10


def within_limits(
    examples: Sequence[Example], limits: RowLimits, names: SettingNames, errors: DataErrors
) -> list[Example]:
    kept, dropped = [], []
    for example in examples:
        milliseconds, classes = 1000 * (example.seconds or math.nan), len(example.target)
        for setting, outside, size, unit in (
            ("shortest_input", milliseconds < limits.shortest_input, milliseconds, "ms"),
            ("longest_input", milliseconds > limits.longest_input, milliseconds, "ms"),
            ("shortest_target", classes < limits.shortest_target, classes, "tokens"),
            ("longest_target", classes > limits.longest_target, classes, "tokens"),
        ):
            if outside:
                limit = f"{names[setting]}={getattr(limits, setting):g}"
                dropped.append((example, f"{limit} drops this row of {size:.0f} {unit}"))
                break
        else:
            kept.append(example)
    if len(dropped) > _NEARLY_ALL * len(examples):
        advice = (
            f"the filters drop {len(dropped):,} of {counted(len(examples), 'row')}; "
            f"{names['shortest_input']} and {names['longest_input']} count milliseconds, "
            f"and {names['shortest_target']} and {names['longest_target']} count tokens"
        )
        for example, message in dropped:
            errors.add("filters", example.row, message, advice, fatal=True)
    elif dropped:
        warnings.warn(f"the filters drop {len(dropped):,} of {counted(len(examples), 'row')}", stacklevel=1)
    return kept


def warn_of_outlier(examples: Sequence[Example], names: SettingNames) -> None:
    """The system may kill a run that wants too much memory before any error can name the row, so it is named now."""
    longest = max(examples, key=lambda example: example.frames)
    usual = statistics.median_low(example.frames for example in examples)
    if (longest.seconds or 0) > _LONG_SECONDS and longest.frames > _OUTLIER_FACTOR * usual:
        layerline.warn(
            f"this row has {longest.size}, and the median is {usual:,}, so its batch may not fit in memory",
            place=longest.row.place,
            help=f"cut it into shorter rows, or drop long rows with {names['longest_input']}, in milliseconds",
        )


def learnable(
    examples: Sequence[Example],
    model: Model,
    labels: Labels,
    loss: Loss,
    errors: DataErrors,
    further: Collection[str],
    settings: Settings,
) -> list[Example]:
    """The examples whose loss can be finite, also at the `further` outputs.

    A few rows that do not fit are left out. Many point to a wrong network, so only the user may skip those.
    """
    outputs = {"": model.report.output} | {f"at {path}, ": model.report.outputs[path] for path in further}

    def misfit(example: Example) -> str | None:
        reasons = {at: labels.misfit(example.target, frames_in(y, example.frames), loss) for at, y in outputs.items()}
        return next((at + reason for at, reason in reasons.items() if reason), None)

    kept, dropped = [], []
    for example in examples:
        if reason := length_fault(example, model):
            dropped.append(("input length", example, reason))
        elif reason := misfit(example):
            dropped.append(("target length" if example.target else "empty target", example, reason))
        else:
            kept.append(example)
    is_most = 2 * len(kept) < len(examples)
    fatal = is_most or (not settings.skip_bad_rows and len(dropped) > max(_FEW_ROWS, _FEW_SHARE * len(examples)))
    advice = "this holds for most rows" if is_most else "such rows are left out"
    if fatal and not is_most:
        skip = settings.names["skip_bad_rows"]
        advice = f"{len(dropped):,} of {counted(len(examples), 'row')} do not fit the network; {skip} leaves them out"
    if (model.report.stride or 1) > 1:
        advice += f"; the network's stride is {model.report.stride}"
    for kind, example, reason in dropped:
        errors.add(kind, example.row, reason, advice, fatal=fatal)
    return kept


def runnable(examples: Sequence[Example], model: Model, errors: DataErrors) -> list[Example]:
    """The examples of a validation set that the network takes. One whose target does not fit still counts as errors."""
    kept = []
    for example in examples:
        if reason := length_fault(example, model):
            errors.add("validation", example.row, reason, "such rows are left out of validation", fatal=False)
        else:
            kept.append(example)
    return kept


def length_fault(example: Example, model: Model) -> str | None:
    """Why the network does not take an input of this length, if it does not."""
    shortest, longest = model.report.timing.shortest or 1, model.report.timing.longest or math.inf
    if model.report.input.time is None:
        shortest = longest = math.prod(model.report.input.at(1, 1)) // (
            model.architecture.nfeat or model.report.symbolic_walk.input.frame_size
        )
    if shortest <= example.frames <= longest:
        return None
    limit = f"at least {shortest}" if example.frames < shortest else f"at most {longest}"
    return f"the input has {counted(example.frames, 'frame')}, and the network takes {limit}"


def frames_in(output: Shape, frames: int) -> int:
    size = 1 if output.time is None else output[output.time]
    return size.at(frames) if isinstance(size, Size) else size


def rows_at_once(model: Model, frames: int) -> int:
    """How many rows of this length to run together without gradients. A language model has many scores for a frame."""
    scores = frames_in(model.report.output, frames) * model.report.output.frame_size
    return max(1, min(_MOST_FRAMES // max(1, frames), _MOST_SCORES // max(1, scores)))
