"""Compares an exported graph with PyTorch, on the lengths at which an export goes wrong if it does."""

import itertools
import math
from collections.abc import Callable, Iterator

import attrs
import numpy as np
import torch

from layerline import Error, Formula, Program, Report, Size

from .graph import Array

TOLERANCE = 1e-4
_MOST_NOISE = 0.5
_USUAL_LENGTH = 40
_LONGEST_SCANNED = 8192
_MOST_EXCEPTIONS = 8


@attrs.frozen
class Trial:
    frames: int
    x: Array
    expected: Array
    reference: Callable[[torch.Tensor], torch.Tensor]

    def difference(self, y: Array) -> float:
        """The largest error in `y`, relative to the largest expected value or to 1."""
        expected, errors = self._errors(y)
        return float(errors.max(initial=0) / np.abs(expected).max(initial=1))

    def resembles(self, y: Array) -> bool:
        expected, errors = self._errors(y)
        return bool(np.linalg.norm(errors) <= _MOST_NOISE * np.linalg.norm(expected))

    def rounding(self) -> float:
        """How far PyTorch's own result is from that in float64. A norm over equal values, for one, magnifies it."""
        try:
            with torch.no_grad():
                return self.difference(self.reference(torch.from_numpy(self.x).double()).numpy())
        except (Error, RuntimeError):
            return 0

    def _errors(self, y: Array) -> tuple[Array, Array]:
        finite = np.isfinite(self.expected)
        expected = self.expected[finite].astype(np.float64)
        return expected, np.abs(y[finite] - expected)


def trials(
    program: Program,
    report: Report,
    reference: Callable[[torch.Tensor], torch.Tensor],
    length_for: Callable[[int], int],
) -> list[Trial]:
    """Random inputs with PyTorch's results. `length_for` gives the input's length for a number of frames."""

    def shape(frames: int, rows: int) -> tuple[int, ...]:
        return tuple(
            size if not isinstance(size, Formula) else rows if dim == program.batch else length_for(frames)
            for dim, size in enumerate(program.input.shape)
        )

    lengths = _lengths_to_try(report, lambda frames: program.suits(shape(frames, 1)))
    generator, found, refusal = torch.Generator().manual_seed(0), [], None
    for frames, rows in zip(lengths, itertools.chain((1, 3, 2), itertools.repeat(1)), strict=False):
        try:
            found.append(
                _first_usable_trial(
                    frames, _candidate_inputs(shape(frames, rows), program.input.dtype, generator), reference
                )
            )
        except Error as error:
            # Some networks take only certain lengths, such as the even ones.
            refusal = error
    if refusal and not found:
        raise refusal
    return found


def _lengths_to_try(report: Report, suits: Callable[[int], bool]) -> list[int]:
    """Every remainder of the stride, the shortest input, and where an assumption of the exporter stops holding."""
    shortest, longest = report.timing.shortest or 1, report.timing.longest or math.inf
    slopes = [size.slope for step in report.layers for size in step.shape if isinstance(size, Size) and size.slope]
    stride = max(4, math.ceil(report.stride or 1), math.lcm(*(slope.denominator for slope in slopes)))
    start = int(max(shortest, min(max(_USUAL_LENGTH, shortest + stride), longest - stride + 1)))
    runs = itertools.groupby(range(shortest, int(min(longest, _LONGEST_SCANNED)) + 1), suits)
    exceptions = itertools.islice((next(run) for suited, run in runs if not suited), _MOST_EXCEPTIONS)
    lengths = [*range(start, start + stride), shortest, *exceptions, 3 * start + 1]
    return [length for length in dict.fromkeys(lengths) if length <= longest]


def _candidate_inputs(
    shape: tuple[int, ...], dtype: torch.dtype | None, generator: torch.Generator
) -> Iterator[torch.Tensor]:
    """Inputs to try in turn, each safer: positive values for a logarithm, smaller ids for a small vocabulary."""
    if dtype == torch.int64:
        yield from (torch.randint(2**bits, shape, generator=generator) for bits in range(20, -1, -1))
    else:
        yield torch.randn(shape, generator=generator)
        yield torch.rand(shape, generator=generator) + 0.1


def _first_usable_trial(
    frames: int, inputs: Iterator[torch.Tensor], reference: Callable[[torch.Tensor], torch.Tensor]
) -> Trial:
    trial, failure = None, None
    for x in inputs:
        try:
            with torch.no_grad():
                trial = Trial(frames, x.numpy(), reference(x.clone()).numpy(), reference)
        except (Error, IndexError) as error:
            failure = error
            continue
        if not np.isnan(trial.expected).any():
            break
    if trial is None:
        raise Error(str(failure))
    return trial


def largest_difference(run: Callable[[Array], Array], trials: list[Trial], *, exact: bool) -> float:
    """The largest difference from PyTorch in any trial. Raises `Error` if it is too large.

    At a lower precision, where `exact` is false, only results that are mostly noise are refused.
    """
    largest = 0.0
    for trial in trials:
        at = f"on {trial.frames} frames"
        try:
            y = run(trial.x)
        except Error as error:
            raise Error(f"{at} it fails: {error}") from None
        if y.shape != trial.expected.shape:
            raise Error(f"{at} it gives the shape {y.shape}, and PyTorch {trial.expected.shape}")
        difference = trial.difference(y)
        if not (difference <= TOLERANCE or (difference <= 4 * trial.rounding() if exact else trial.resembles(y))):
            raise Error(f"{at} it differs from PyTorch by {difference:.1e} of the largest value")
        largest = max(largest, difference)
    return largest
