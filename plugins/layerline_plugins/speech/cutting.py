"""Cutting long audio into pieces that are like the utterances a network was trained on."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

_STEP_SECONDS = 0.01
_MARGIN_STEPS = 3
_QUIET_STEPS = 20
# Silence is both far below the loudest sound and close to the noise, so that a quiet speaker is never dropped.
_BELOW_LOUDEST, _ABOVE_NOISE, _NOISE_PERCENTILE = 1e-3, 4, 5
_INAUDIBLE = 2.0**-32
_STEADY_STEP_SECONDS, _FEWEST_STEADY_STEPS, _STEADY_RANGE = 0.1, 5, 1.5


def pieces(
    blocks: Iterable[Samples], rate: int, longest: int, pause: float, overlap: bool = False
) -> Iterator[tuple[int, Samples]]:
    """The sound between silences of at least `pause` seconds, each piece with the place of its first sample.

    Where `longest` samples pass without one, the cut is at the quietest moment between 50% and 90% of them. With
    `overlap`, both pieces then reach past it by a tenth of `longest`.
    """
    step = max(1, min(round(_STEP_SECONDS * rate), longest // 10))
    pause_steps = max(2 * _MARGIN_STEPS + 1, round(pause * rate / step))
    held, start = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            energies = _energies(held[: longest - longest % step], step)
            spans = _sound_spans(energies, pause_steps)
            if spans == [(0, len(energies))]:
                cut, beyond = _quietest_step(energies), len(energies) // 10 if overlap else 0
                used, spans = cut - beyond, [(0, cut + beyond)]
            else:
                # The last sound may go on, and so may a silence that seems too short as yet.
                used = spans.pop()[0] if spans and spans[-1][1] == len(energies) else len(energies) - _MARGIN_STEPS
            yield from _cut(held, start, step, spans)
            held, start = held[used * step :], start + used * step
    if len(held):
        yield from _cut(held, start, step, _sound_spans(_energies(held, step), pause_steps))


def windows(blocks: Iterable[Samples], rate: int, longest: int, pause: float) -> Iterator[tuple[int, Samples]]:
    """As `pieces`, but each is long: it ends at the longest pause in its later half, if there is one."""
    step = max(1, min(round(_STEP_SECONDS * rate), longest // 10))
    pause_steps = max(2 * _MARGIN_STEPS + 1, round(pause * rate / step))
    held, start = np.zeros(0, np.float32), 0
    for block in itertools.chain(blocks, [None]):
        held = held if block is None else np.concatenate([held, block])
        while len(held) > (0 if block is None else longest):
            energies = _energies(held[: longest - longest % step] if len(held) > longest else held, step)
            spans, count = _sound_spans(energies, pause_steps), len(energies)
            gaps = [(b[0] - a[1], a[1]) for a, b in itertools.pairwise([*spans, (count, count)]) if a[1] < count]
            if not spans or spans[0][0] > pause_steps:
                used = spans[0][0] - pause_steps if spans else count
            else:
                late = [gap for gap in gaps if 2 * sum(gap) > count]
                end = spans[-1][1] if len(held) <= longest else max(late)[1] if late else _quietest_step(energies)
                used = min(count, end + pause_steps // 3)
                yield start, held[: used * step]
            held, start = held[used * step :], start + used * step


def is_steady(samples: Samples, rate: int) -> bool:
    """Whether the sound keeps one level, as silence, hiss and hum do and speech never does."""
    step = max(1, round(_STEADY_STEP_SECONDS * rate))
    # The differences leave out rumble, whose level wanders.
    whole = np.diff(samples)[: (len(samples) - 1) // step * step]
    energies: list[float] = _energies(whole, step).tolist() if len(whole) else []
    audible = [energy for energy in energies if energy > _INAUDIBLE]
    if len(audible) < _FEWEST_STEADY_STEPS:
        return len(energies) > len(audible) == 0 or not samples.any()
    return bool(max(audible) <= _STEADY_RANGE * np.percentile(audible, 2 * _NOISE_PERCENTILE))


def _cut(samples: Samples, start: int, step: int, spans: list[tuple[int, int]]) -> Iterator[tuple[int, Samples]]:
    """The samples of each span, without the zeros at its ends, which would skew the normalisation."""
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


def _quietest_step(energies: NDArray[np.float64]) -> int:
    """The middle of the quietest stretch between 50% and 90% of the steps."""
    first, end = len(energies) // 2, len(energies) * 9 // 10
    width = max(1, min(_QUIET_STEPS, len(energies) // 10))
    return first + int(np.convolve(energies[first:end], np.ones(width), "valid").argmin()) + width // 2
