"""Compares an exported graph with PyTorch, on the lengths at which an export goes wrong if it does."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np
import torch

from layerline import Error, Formula, Model, Program, Report, Size

from .graph import Array

TOLERANCE = 1e-4
_USUAL_LENGTH = 40
_LONGEST_SCANNED = 8192
_MOST_EXCEPTIONS = 8


Reference = Callable[..., list[torch.Tensor]]
"""From all the inputs to all the outputs, in PyTorch."""


@attrs.frozen
class Trial:
    frames: int
    inputs: list[Array]
    expected: list[Array]
    reference: Reference

    def difference(self, outputs: list[Array]) -> float:
        """The largest error in any output, relative to its largest expected value or to 1."""
        gaps = [errors.max(initial=0) / np.abs(expected).max(initial=1) for expected, errors in self.errors(outputs)]
        return float(np.max(gaps))

    def rounding(self) -> float:
        """How far PyTorch's own result is from that in float64. A norm over equal values, for one, magnifies it."""
        wide = [x.double() if x.is_floating_point() else x for x in map(torch.from_numpy, self.inputs)]
        try:
            with torch.no_grad():
                return self.difference([y.numpy() for y in self.reference(*wide)])
        except (Error, RuntimeError):
            return 0

    def errors(self, outputs: list[Array]) -> Iterator[tuple[Array, Array]]:
        """For each output, PyTorch's finite values and how far `outputs` are from them."""
        for y, expected in zip(outputs, self.expected, strict=True):
            finite = np.isfinite(expected)
            yield expected[finite].astype(np.float64), np.abs(y[finite] - expected[finite].astype(np.float64))


def trials(
    program: Program,
    model: Model,
    reference: Reference,
    length_for: Callable[[int], int],
    rescale: Callable[[torch.Tensor], torch.Tensor],
) -> list[Trial]:
    """Random inputs with PyTorch's results.

    `length_for` gives the input's length for a number of frames, and `rescale` gives the main input its usual range.
    """

    def shape(frames: int, rows: int) -> tuple[int, ...]:
        return tuple(
            size if not isinstance(size, Formula) else rows if dim == program.batch else length_for(frames)
            for dim, size in enumerate(program.input.shape)
        )

    def shapes(frames: int, rows: int) -> list[tuple[int, ...]]:
        second = second_length(model.report, frames)
        return [
            shape(frames, rows),
            *(x.at(frames, rows, second)[::-1] for x in model.report.symbolic_walk.inputs.values()),
        ]

    dtypes = [x.dtype for x in (program.input, *program.inputs.values())]
    return trials_of_shapes(model, shapes, dtypes, reference, lambda n: program.suits(sum(shapes(n, 1), ())), rescale)


def trials_of_shapes(
    model: Model,
    shapes: Callable[[int, int], list[tuple[int, ...]]],
    dtypes: Sequence[torch.dtype | None],
    reference: Reference,
    suits: Callable[[int], bool],
    rescale: Callable[[torch.Tensor], torch.Tensor],
) -> list[Trial]:
    """`shapes` gives those of the inputs for a number of frames and of rows. The exporter expected what `suits`."""
    lengths = _lengths_to_try(model.report, suits)
    generator, found, refusal = torch.Generator().manual_seed(0), [], None
    for frames, rows in zip(lengths, itertools.chain((1, 3, 2), itertools.repeat(1)), strict=False):
        try:
            candidates = _candidate_inputs(shapes(frames, rows), dtypes, generator)
            found.append(_first_usable_trial(frames, ([rescale(x), *further] for x, *further in candidates), reference))
        except Error as error:
            # Some networks take only certain lengths, such as the even ones.
            refusal = error
    if refusal and not found:
        raise refusal
    return found


def second_length(report: Report, frames: int) -> int:
    """A value of S that the network takes, which changes with the length and is not equal to it."""
    walk = report.symbolic_walk
    sizes = [size for size in walk.symbolic_sizes() if "S" in size.symbols] if walk.inputs else []
    return max((size.always_reaching(2) for size in sizes), default=2) + frames % 7


def _lengths_to_try(report: Report, suits: Callable[[int], bool]) -> list[int]:
    """Every remainder of the stride, the shortest input, and where an assumption of the exporter stops holding."""
    shortest, longest = report.timing.shortest or 1, report.timing.longest or math.inf
    periods = [size.period for step in report.layers for size in step.shape if isinstance(size, Size)]
    stride = max(4, math.ceil(report.stride or 1), math.lcm(*periods))
    start = int(max(shortest, min(max(_USUAL_LENGTH, shortest + stride), longest - stride + 1)))
    runs = itertools.groupby(range(shortest, int(min(longest, _LONGEST_SCANNED)) + 1), suits)
    exceptions = itertools.islice((next(run) for suited, run in runs if not suited), _MOST_EXCEPTIONS)
    lengths = [*range(start, start + stride), shortest, *exceptions, 3 * start + 1]
    return [length for length in dict.fromkeys(lengths) if length <= longest]


def _candidate_inputs(
    shapes: list[tuple[int, ...]], dtypes: Sequence[torch.dtype | None], generator: torch.Generator
) -> Iterator[list[torch.Tensor]]:
    """Inputs to try in turn, each safer: positive values for a logarithm, smaller ids for a small vocabulary."""

    def drawn(shape: tuple[int, ...], dtype: torch.dtype | None, bits: int, positive: bool) -> torch.Tensor:
        if dtype == torch.int64:
            return torch.randint(2**bits, shape, generator=generator)
        return torch.rand(shape, generator=generator) + 0.1 if positive else torch.randn(shape, generator=generator)

    for bits in range(20, -1, -1) if torch.int64 in dtypes else [0]:
        for positive in (False, True) if set(dtypes) != {torch.int64} else [False]:
            yield [drawn(shape, dtype, bits, positive) for shape, dtype in zip(shapes, dtypes, strict=True)]


def _first_usable_trial(frames: int, candidates: Iterator[list[torch.Tensor]], reference: Reference) -> Trial:
    trial, failure = None, None
    for inputs in candidates:
        try:
            with torch.no_grad():
                expected = [y.numpy() for y in reference(*(x.clone() for x in inputs))]
        except (Error, IndexError) as error:
            failure = error
            continue
        trial = Trial(frames, [x.numpy() for x in inputs], expected, reference)
        if not any(np.isnan(y).any() for y in expected):
            break
    if trial is None:
        raise Error(str(failure))
    return trial


def largest_difference(run: Callable[..., list[Array]], trials: list[Trial]) -> float:
    """The largest difference from PyTorch in any trial. Raises `Error` if it is more than rounding explains."""
    largest = 0.0
    for trial in trials:
        at = f"on {trial.frames} frames"
        try:
            y = run(*trial.inputs)
        except Error as error:
            raise Error(f"{at} it fails: {error}") from None
        for own, expected in zip(y, trial.expected, strict=True):
            if own.shape != expected.shape:
                raise Error(f"{at} it gives the shape {own.shape}, and PyTorch {expected.shape}")
        difference = trial.difference(y)
        if not (difference <= TOLERANCE or difference <= 4 * trial.rounding()):
            raise Error(f"{at} it differs from PyTorch by {difference:.1e} of the largest value")
        largest = max(largest, difference)
    return largest


def relative_error(run: Callable[..., list[Array]], trials: list[Trial]) -> float:
    """The root mean square of the error, as a share of the standard deviation of PyTorch's result.

    It is taken over all the trials, for the output where it is largest. Scores often share a large offset, which would
    hide the error if the share were of their size.
    """
    sums = np.zeros((4, len(trials[0].expected)))
    for trial in trials:
        for index, (expected, errors) in enumerate(trial.errors(run(*trial.inputs))):
            sums[:, index] += expected.size, expected.sum(), np.square(expected).sum(), np.square(errors).sum()
    _, mean, power, error = sums / sums[0].clip(min=1)
    # An output that hardly varies is held to a share of its size instead.
    variance = np.maximum(power - mean**2, TOLERANCE**2 * power + np.finfo(np.float64).tiny)
    return float(np.sqrt(error / variance).max())
