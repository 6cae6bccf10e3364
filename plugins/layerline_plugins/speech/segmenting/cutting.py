"""Cutting long audio into pieces that are like the utterances a network was trained on."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Samples

_STEP_SECONDS = 0.01
_MARGIN_STEPS = 3
_QUIET_STEPS = 20
_NEAR_SECONDS = 0.5
# Silence is both far below the loudest sound and close to the noise, so that a quiet speaker is never dropped.
_BELOW_LOUDEST, _ABOVE_NOISE, _NOISE_PERCENTILE = 1e-3, 4, 5
_INAUDIBLE = 2.0**-32


def pieces(
    blocks: Iterable[Samples], rate: int, longest: int, pause: float | None, overlap: bool = False
) -> Iterator[tuple[int, Samples]]:
    """The sound between silences of at least `pause` seconds, if given, each piece with the place of its first sample.

    Where `longest` samples pass without one, the cut is at the quietest moment between 50% and 90% of them. With
    `overlap`, both pieces then reach past it by a tenth of `longest`.
    """
    step = max(1, min(round(_STEP_SECONDS * rate), longest // 10))
    pause_steps = longest if pause is None else max(2 * _MARGIN_STEPS + 1, round(pause * rate / step))
    held, start = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            energies = _energies(held[: longest - longest % step], step)
            spans = _sound_spans(energies, pause_steps)
            if spans == [(0, len(energies))]:
                cut, beyond = _quietest_step(energies, 0.5, 0.9), len(energies) // 10 if overlap else 0
                used, spans = cut - beyond, [(0, cut + beyond)]
            else:
                # The last sound may go on, and so may a silence that seems too short as yet.
                used = spans.pop()[0] if spans and spans[-1][1] == len(energies) else len(energies) - _MARGIN_STEPS
            yield from cut_out(held, start, step, spans)
            held, start = held[used * step :], start + used * step
    if len(held):
        yield from cut_out(held, start, step, _sound_spans(_energies(held, step), pause_steps))


def halves(samples: Samples, rate: int, near: float | None = None) -> list[tuple[int, Samples]]:
    """Two parts, each with the place of its first sample.

    They meet at the quietest moment in the middle half or, if it is given, `near` so many seconds from the start.
    """
    step, seconds = max(1, round(_STEP_SECONDS * rate)), len(samples) / rate
    shares = (0.25, 0.75)
    if near is not None:
        middle = min(max(near, 2 * _NEAR_SECONDS), seconds - 2 * _NEAR_SECONDS)
        shares = (middle - _NEAR_SECONDS) / seconds, (middle + _NEAR_SECONDS) / seconds
    cut = step * _quietest_step(_energies(samples, step), *shares)
    return [(0, samples[:cut]), (cut, samples[cut:])]


def cut_out(samples: Samples, start: int, step: int, spans: list[tuple[int, int]]) -> Iterator[tuple[int, Samples]]:
    """The samples of each span of steps, without the zeros at its ends, which would skew the normalisation."""
    for first, end in spans:
        sounding = first * step + np.flatnonzero(samples[first * step : end * step])
        if len(sounding):
            yield start + int(sounding[0]), samples[sounding[0] : sounding[-1] + 1]


def _energies(samples: Samples, step: int) -> NDArray[np.float64]:
    return np.pad(samples, (0, -len(samples) % step), "edge").reshape(-1, step).var(axis=1, dtype=np.float64)  # type: ignore[no-any-return]


def _sound_spans(energies: NDArray[np.float64], pause_steps: int) -> list[tuple[int, int]]:
    """The spans of steps between pauses, each with a margin. A shorter silence at either end is kept."""
    noise = float(np.percentile(energies, _NOISE_PERCENTILE))
    sounding = np.flatnonzero(energies > max(_INAUDIBLE, min(energies.max() * _BELOW_LOUDEST, noise * _ABOVE_NOISE)))
    edges = np.concatenate([[-1], sounding, [len(energies)]])
    spans, first = [], 0
    for gap in np.flatnonzero(np.diff(edges) > pause_steps) if len(sounding) else ():
        if gap:
            spans.append((first, int(edges[gap]) + 1 + _MARGIN_STEPS))
        first = int(edges[gap + 1]) - _MARGIN_STEPS
    if len(sounding) and first <= sounding[-1]:
        spans.append((first, len(energies)))
    return spans


def _quietest_step(energies: NDArray[np.float64], earliest: float, latest: float) -> int:
    """The middle of the quietest stretch between these two shares of the steps."""
    first, end = int(len(energies) * earliest), int(len(energies) * latest)
    width = max(1, min(_QUIET_STEPS, len(energies) // 10))
    return first + int(np.convolve(energies[first:end], np.ones(width), "valid").argmin()) + width // 2
