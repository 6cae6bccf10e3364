"""The tests that every backend is held to, with PyTorch as the oracle."""

import contextlib
import functools
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
import torch

from ..arrays.backend import ArrayBackend
from ..backend import Backend, Function
from ..capturing.exporting import Exporter
from ..capturing.program import MissingOperationError, Owner, Program, needed_for
from ..capturing.program_builder import BATCH, Free, ProgramBuilder
from ..errors import Error, describe
from ..registry.entry import Entry
from ..registry.plugins import default_plugins
from ..runner.target import backend_class
from .layer_cases import FAMILIES, Family
from .operation_cases import CASES, ORACLES, Arguments

_SHAPES = ((3, 4, 9), (1, 4, 12))
_RELATIVE = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


class _Mismatch(Exception):
    pass


def check_backend(entry: Entry, examples: int = 40) -> Iterator[tuple[str, str | None]]:
    """Each check's name, and why it failed or None. Each tensor operation is tried on `examples` seeded calls."""
    try:
        backend = backend_class(entry.load()).with_plugins(default_plugins())
    except Exception as error:
        yield "loads", describe(error)
        return
    yield "loads", None if backend.name == entry.name else f"its class has the name {backend.name}, not {entry.name}"
    if isinstance(backend, ArrayBackend):
        for name in CASES:
            yield name, _failure_of(functools.partial(_check_operation, backend, name, examples))
    if backend.operations:
        for name in FAMILIES:
            yield name, _failure_of(functools.partial(_check_family, backend, name))


def _failure_of(check: Callable[[], None]) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]), torch.no_grad():
            check()
    except Exception as error:
        return str(error) if isinstance(error, _Mismatch) else describe(error)
    return None


def _check_operation(ops: ArrayBackend, name: str, examples: int) -> None:
    draw = random.Random(name)
    for _ in range(examples):
        arguments = CASES[name](draw)
        try:
            _check_call(ops, name, arguments)
        except Exception as error:
            shown = ", ".join(f"{x.dtype}{x.tolist()}" if isinstance(x, np.ndarray) else repr(x) for x in arguments)
            cause = str(error) if isinstance(error, _Mismatch) else f"raises {describe(error)}"
            raise _Mismatch(
                f"{name}({shown if len(shown) < 200 else f'{shown[:100]} ... {shown[-80:]}'}) {cause}"
            ) from None


def _check_call(ops: ArrayBackend, name: str, arguments: Arguments) -> None:
    def given(convert: Callable[[Any], Any]) -> list[Any]:
        return [convert(x.copy()) if isinstance(x, np.ndarray) else x for x in arguments]

    own, operation = given(ops.asarray), getattr(ops, name)
    try:
        expected = ORACLES[name](*given(torch.from_numpy))
    except NotImplementedError:
        return  # PyTorch has no kernel for this dtype, and so no opinion
    except (RuntimeError, TypeError, IndexError, ValueError) as refusal:
        try:
            operation(*own)
        except Error as error:
            if isinstance(refusal, TypeError) and not isinstance(error, TypeError):
                raise _Mismatch("must raise a TypeError") from None
            return
        raise _Mismatch(f"must be refused, as PyTorch refuses it: {describe(refusal)}") from None
    if name == "uniform":
        _check_draws(ops, *own)
    else:
        results = operation(*own)
        pairs = zip(results, expected, strict=True) if isinstance(expected, tuple) else [(results, expected)]
        for ours, theirs in pairs:
            _compare(ops.to_numpy(ours), theirs.numpy(), exactly=name not in ("sigmoid", "linspace"))
    if isinstance(arguments[0], np.ndarray) and ops.to_numpy(own[0]).tobytes() != arguments[0].tobytes():
        raise _Mismatch("changes its input")


def _compare(ours: Any, theirs: Any, *, exactly: bool) -> None:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise _Mismatch(f"gives {ours.dtype} of {ours.shape}, and PyTorch {theirs.dtype} of {theirs.shape}")
    if exactly or not (relative := _RELATIVE.get(ours.dtype.name)):
        agree = np.array_equal(ours, theirs, equal_nan=True)
    else:
        scale = np.abs(np.nan_to_num(theirs)).max(initial=0)
        agree = np.allclose(ours, theirs, relative, relative * scale / 10 + 1e-30, equal_nan=True)
    if not agree:
        raise _Mismatch(f"gives {ours.tolist()}, and PyTorch {theirs.tolist()}")


def _check_draws(ops: ArrayBackend, x: Any, a: float, b: float) -> None:
    first, again, other = (ops.to_numpy(ops.uniform(x, a, b, seed=seed)) for seed in (1, 1, 2))
    like, wide = ops.to_numpy(x), first.astype(np.float64)
    if (first.dtype, first.shape) != (like.dtype, like.shape):
        raise _Mismatch(f"gives {first.dtype} of {first.shape}")
    if wide.min() < a or (wide.max() >= b if a < b else wide.max() > b):
        raise _Mismatch(f"gives values from {wide.min()} to {wide.max()}")
    if not np.array_equal(first, again):
        raise _Mismatch("gives other values for the same seed")
    if (
        first.size > 1000
        and b - a > 0.1
        and (np.array_equal(first, other) or abs(wide.mean() - (a + b) / 2) > (b - a) / 20)
    ):
        raise _Mismatch("does not draw evenly, or ignores its seed")


@functools.lru_cache(maxsize=len(FAMILIES))
def _capture_family(name: str, keep: frozenset[str]) -> tuple[Family, Program]:
    torch.manual_seed(0)
    family = FAMILIES[name]().eval()
    builder, (rows, features, frames) = ProgramBuilder(Exporter(keep)), _SHAPES[0]
    x = builder.add_input("", [Free(BATCH, rows), features, Free("time", frames)], torch.float32)
    return family, builder.finish(builder.apply(family, [x], Owner(f"the test of {name}")))


def _check_family(backend: Backend, name: str) -> None:
    family, program = _capture_family(name, frozenset(backend.operations))
    try:
        parts = [(slice(None), _prepare(backend, program))]
    except MissingOperationError:
        # A table of its own may lack operations, which users are told. It must get right whatever it takes on.
        parts = [] if isinstance(backend, ArrayBackend) else list(_supported_results(backend, program))
        if not parts:
            raise
    for shape in _SHAPES:
        x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        results = list(enumerate(y.float().flatten() for y in family.results(x)))
        for chosen, function in parts:
            _compare_results(torch.from_numpy(function(x.numpy())), results[chosen], f"for an input of {shape}")


def _prepare(backend: Backend, program: Program) -> Function:
    backend.refuse_missing(program)
    return backend.prepare(program, "fp32")


def _supported_results(backend: Backend, program: Program) -> Iterator[tuple[slice, Function]]:
    for index, result in enumerate(program.output.args[0]):
        part = attrs.evolve(program, nodes=needed_for([result], program.nodes), output=result)
        with contextlib.suppress(MissingOperationError):
            yield slice(index, index + 1), _prepare(backend, part)


def _compare_results(joined: torch.Tensor, results: list[tuple[int, torch.Tensor]], case: str) -> None:
    counts = [len(theirs) for _, theirs in results]
    if joined.shape != (sum(counts),):
        raise _Mismatch(f"{case} it gives {tuple(joined.shape)} values, and PyTorch {sum(counts)}")
    for ours, (index, theirs) in zip(joined.split(counts), results, strict=True):
        if not (error := (ours - theirs).abs().max()) <= 1e-4 * theirs.abs().max().clamp(min=1):
            raise _Mismatch(f"{case}, result {index} of this family in {Family.__module__} is off by {error:.2g}")
