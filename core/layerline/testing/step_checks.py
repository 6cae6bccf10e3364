"""The checks on a layer's steps. Each takes a `Trial`, and raises `Failure` or `Skipped` unless it passes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..model.frames import accepts
from ..streaming.hypotheses import Hypotheses
from ..streaming.stream import stream
from ..streaming.streams import streams
from .trial import Failure, Skipped, Trial, difference

_ROWS_APART = "keep all state in slots with the batch first, and take each row's position from the state"


def check_state(trial: Trial) -> None:
    for step in trial.walk.leaves if trial.report.streamable else ():
        if step.reach.kind != "window" and not accepts(trial.model.layers.get_submodule(step.module), "state"):
            raise Failure(
                "it reads its position or its past and has no state, so each step would run it on all frames so far; "
                "give forward a parameter state, and keep what it needs in a layerline.Carried or Growing"
            )


def check_streaming(trial: Trial, backend: str = "torch") -> None:
    with _stepping(trial):
        running = stream(trial.model, backend=backend)
    for length, size in zip(trial.lengths(), (1, 7, 2) if backend == "torch" else (1, 7), strict=False):
        rows = trial.rows(length)
        chunks = [running.push(chunk) for chunk in rows[0].split(size)] + [running.finish()]
        if gap := difference(torch.cat(chunks), trial.output_rows(rows)[0]):
            raise Failure(
                f"chunks of {size} do not give what the whole gives: {gap}; if a frame's output depends on its "
                "position or its past, return Reach.position() or Reach.past(reason), and keep that in its state"
            )


def check_step_on_backend(trial: Trial, backend: str) -> None:
    """A step without state is the module's own program, which has been checked."""
    if trial.report.streamable and any(step.reach.kind != "window" for step in trial.walk.leaves):
        check_streaming(trial, backend)


def check_callers(trial: Trial) -> None:
    """Two callers share their passes, though one is some frames ahead."""
    with _stepping(trial):
        calls, (first, second) = streams(trial.model), trial.rows(trial.length, 2)
    ahead = min(3, trial.length - 1)
    pushes = [{0: first[:ahead]}, {0: first[ahead : ahead + 1], 1: second[:1]}]
    pushes += [{0: first[n + ahead : n + ahead + 2], 1: second[n : n + 2]} for n in range(1, trial.length, 2)]
    outputs = list(map(calls.push, pushes))
    for key, rows in enumerate((first, second)):
        y = torch.cat([*(pushed[key] for pushed in outputs if key in pushed), calls.finish(key)])
        if gap := difference(y, trial.output_rows(rows[None])[0]):
            raise Failure(f"two streams in one pass do not give what each gives alone: {gap}; {_ROWS_APART}")


def check_reordering(trial: Trial) -> None:
    report, half = trial.report, trial.length // 2
    with _stepping(trial):
        if report.lookahead or report.stride != 1 or not trial.walk.separable or not half:
            return
        hypotheses = Hypotheses(trial.model)
    start, rest, order = trial.rows(half, 3), trial.rows(trial.length - half, 4), [2, 0, 0, 1]
    given = sum(y.shape[1] for y in hypotheses.push(start).values())
    hypotheses.select(order)
    y = hypotheses.push(rest)[""]
    whole = trial.output_rows(torch.cat([start[order], rest], 1))
    if gap := difference(y, whole[:, given:][:, : y.shape[1]]):
        raise Failure(f"rows that a search has reordered do not go on as they would alone: {gap}; {_ROWS_APART}")


@contextmanager
def _stepping(trial: Trial) -> Iterator[None]:
    if not trial.report.streamable:
        raise Skipped("by its reach, the layer does not stream")
    # `check_state` reports a layer that has none.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*declares no state")
        yield
