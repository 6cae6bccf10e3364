"""Refuses a wrong input before any layer runs, with the line that rejects it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

import torch

from .. import checks
from ..analysis.checker import Checker
from ..analysis.inputs.input_spec import InputSpec, refuse_if_wrong
from ..contract.shape import Shape
from ..contract.sizes import S
from ..errors import DtypeError, InputError
from ..language.expansion.naming import normalised_path
from ..text import listed, shortened
from .building.probe import values_of

V = TypeVar("V")

ProbedSizes = tuple[tuple[int, ...], ...]


class InputValidator:
    """Compares an input with the network's input spec. One that the spec does not cover is checked once, by itself."""

    def __init__(self, checker: Checker) -> None:
        self.spec = InputSpec.of(checker.report)
        self._checker = checker
        self._check_once = lru_cache(maxsize=4096)(self._check)

    def __reduce__(self) -> tuple[object, ...]:
        return InputValidator, (self._checker,)

    def validate(self, sizes: tuple[int, ...], dtype: torch.dtype, second: int | None = None) -> ProbedSizes:
        """Raise `InputError` unless the network takes an input of `sizes`, in axis order, with `second` as S.

        Gives the true output sizes of the layers that state no shape rule.
        """
        if 0 not in sizes and self.spec.covers(sizes, values_of(dtype), second):
            return ()
        return self._check_once(sizes, dtype, second)

    def validate_all(self, x: torch.Tensor, inputs: Mapping[str, torch.Tensor]) -> None:
        """`validate` for a tensor and the further inputs that go with it, all of four dimensions."""
        sizes, second = tuple(x.shape)[::-1], None
        wanted = self._checker.further_inputs(Shape(sizes)) if inputs and 0 not in sizes else {}
        for name, shape in wanted.items():
            given = inputs[name]
            own = tuple(given.shape)[::-1] if isinstance(given, torch.Tensor) else ()
            second = second or (own[shape.sizes.index(S)] if len(own) == 4 and S in shape.sizes else None)
            if own != shape.at(1, 1, second) or 0 in own:
                expected = shape.sized(shape.sizes.index(S), second) if second and S in shape.sizes else shape
                raise InputError(
                    f"beside an input of {sizes}, the input {name} must be {expected}, which is "
                    f"{expected.permuted((3, 2, 1, 0))} in PyTorch's order, and it has {described(given)}"
                )
            refuse_wrong_values(name, given, shape)
        self.validate(sizes, x.dtype, second)

    def by_name(self, inputs: Mapping[str, V] | None, *, may_lack: bool = False) -> dict[str, V]:
        """The further inputs in the network's order. Raises `InputError` unless they are those that it declares."""
        declared = self._checker.architecture.inputs
        given = {normalised_path(str(name)): value for name, value in (inputs or {}).items()}
        if unknown := [name for name in given if name not in declared]:
            there = f"it has {listed(declared)}" if declared else "it has no .input @name line"
            raise InputError(f"the model has no further input {shortened(unknown[0])}; {there}")
        if not may_lack and (missing := [name for name in declared if name not in given]):
            raise InputError(f"the model also needs the input {listed(missing)}; pass inputs={{'{missing[0]}': ...}}")
        return {name: given[name] for name in declared if name in given}

    def _check(self, sizes: tuple[int, ...], dtype: torch.dtype, second: int | None) -> ProbedSizes:
        given = f"an input of {sizes}, which is {sizes[::-1]} in PyTorch's order"
        given += f", with S at {second}" if second else ""
        if 0 in sizes:
            raise InputError(f"the model cannot take {given}: it is empty")
        x = Shape(sizes, values_of(dtype))
        further = {
            name: Shape(own.at(1, 1, second), own.values) for name, own in self._checker.further_inputs(x).items()
        }
        walk = self._checker.walk(x, further if second else None)
        if step := walk.wrong_values:
            allowed = checks.integer_dtypes if step.layer.takes == "ids" else checks.floating_dtypes
            try:
                checks.assert_same_dtype_in([(torch.empty(0, dtype=dtype), "input")], allowed)
            except DtypeError as error:
                raise DtypeError(f"for {step.token}, {error}", place=step.place) from None
        refuse_if_wrong(self._checker, walk, given)
        return walk.probed_sizes()


def refuse_wrong_values(name: str, given: torch.Tensor, shape: Shape) -> None:
    if values_of(given.dtype) != shape.values:
        raise DtypeError(f"the input {name} must hold {shape.values}, and it is {given.dtype}")


def described(x: object) -> str:
    return f"the shape {tuple(x.shape)}" if isinstance(x, torch.Tensor) else f"a {type(x).__name__}"
