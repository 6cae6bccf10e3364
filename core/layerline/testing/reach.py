"""Measures which input frames each output frame reads, and compares that with what the layer states."""

import torch

from ..analysis.spans import Span
from .trial import Failure, Skipped, Trial

_ATTEMPTS = 6
_MOST_FRAMES = 48


def works_along_time(trial: Trial) -> bool:
    """Whether some output frame reads another input frame than the one at its own place."""
    span = trial.walk.span
    return span is None or trial.report.stride != 1 or bool(_offsets(trial, span) - {0})


def is_said_to_work_along_time(trial: Trial) -> bool:
    """Whether the stated reach goes beyond a frame's own place."""
    span = trial.walk.span
    is_unbounded = any(step.reach.kind in ("past", "utterance") for step in trial.walk.leaves)
    return span is not None and span.stride == 1 and (is_unbounded or span != Span())


def check_reach(trial: Trial) -> None:
    walk = trial.walk
    kinds = {step.reach.kind for step in walk.leaves}
    if "unknown" in kinds or walk.span is None:
        raise Skipped("no reach is stated, so batches run one utterance at a time and the layer cannot stream")
    if walk.output.time is None:
        if "utterance" not in kinds:
            raise Failure("the output has no axis of time, so return Reach.utterance(...) from reach")
        return
    span, stride = walk.span, trial.report.stride
    if stride != float(span.stride):
        raise Failure(
            f"the output has one frame for every {stride} of the input, and reach states a stride of {span.stride}; "
            "return x.reach_along({axis: window}) with the axis and the window that the shape rule uses"
        )
    offsets = _offsets(trial, span)
    if not offsets:
        raise Skipped("the output does not change with the input")
    first, last = min(offsets), max(offsets)
    measured = f"an output frame reads the input frames from {first:+} to {last:+}"
    if "utterance" in kinds:
        if first == last == 0:
            raise Failure("reach states the whole utterance, but each frame reads only itself; return Reach.frame()")
    elif "past" in kinds:
        if last > span.after:
            raise Failure(
                f"reach states only the past, but {measured}; mask the future, or return Reach.utterance(...)"
            )
        if first == 0:
            raise Failure("reach states the past, but each frame reads only itself; return Reach.frame()")
    else:
        # Where the padding depends on the length, only the window's width is the same for all lengths.
        steady = not trial.report.timing.obstacles
        if (first, last) != (-span.before, span.after) if steady else last - first != span.before + span.after:
            advice = _suggested_reach(trial, first, last)
            raise Failure(f"reach states {-span.before:+} to {span.after:+}, but {measured}; {advice}")


def _offsets(trial: Trial, span: Span) -> set[int]:
    if trial.offsets is None:
        trial.offsets = _measure_offsets(trial, span)
    return trial.offsets


def _measure_offsets(trial: Trial, span: Span) -> set[int]:
    """Each `i - j * stride` for which changing input frame `i` changes output frame `j`."""
    offsets = set()
    frames = {round(k * (trial.length - 1) / (_MOST_FRAMES - 1)) for k in range(_MOST_FRAMES)}
    frames |= set(range(trial.length // 2, min(trial.length, trial.length // 2 + span.advance)))
    for _ in range(_ATTEMPTS):
        rows = trial.rows(trial.length)
        before = trial.output_rows(rows)[0].double()
        for frame in sorted(frames):
            changed, other = rows.clone(), trial.rows(1)[0, 0]
            changed[0, frame] = 4 * other if other.is_floating_point() else other
            after = trial.output_rows(changed)[0].double()
            moved = ~torch.isclose(after, before, rtol=1e-5, atol=1e-5, equal_nan=True).all(1)
            offsets |= {frame - span.start_of(output) for output in moved.nonzero()[:, 0].tolist()}
    return offsets


def _suggested_reach(trial: Trial, first: int, last: int) -> str:
    """A reach that is right for this axis of time, and stays right where time is on another."""
    axis = trial.walk.input.time
    if first == last == 0 and trial.period == 1:
        return "return Reach.frame()"
    if last >= trial.length // 2:
        return f"return x.reach_across([{axis}], reason), with any other axis that it reads"
    if -first >= trial.length // 2:
        return f"return Reach.past(reason) if x.time == {axis} else x.reach_across([{axis}], reason)"
    return f"return x.reach_along({{{axis}: Window({last - first + 1}, {trial.period}, pad=({-first}, ...))}})"
