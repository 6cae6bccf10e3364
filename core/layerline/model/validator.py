"""Refuses a wrong input before any layer runs, with the line that rejects it."""

from functools import lru_cache

import torch

from .. import checks
from ..analysis.checker import Checker
from ..analysis.input_spec import InputSpec, refuse_if_wrong
from ..contract.shape import Shape
from ..errors import DtypeError, InputError
from .probe import values_of

ProbedSizes = tuple[tuple[int, ...], ...]


class InputValidator:
    """Compares an input with the network's input spec. One that the spec does not cover is checked once, by itself."""

    def __init__(self, checker: Checker) -> None:
        self.spec = InputSpec.of(checker.report)
        self._checker = checker
        self._check_once = lru_cache(maxsize=4096)(self._check)

    def __reduce__(self) -> tuple[object, ...]:
        return InputValidator, (self._checker,)

    def validate(self, sizes: tuple[int, ...], dtype: torch.dtype) -> ProbedSizes:
        """Raise `InputError` unless the network takes an input of `sizes`, in axis order.

        Gives the true output sizes of the layers that state no shape rule.
        """
        if 0 not in sizes and self.spec.covers(sizes, values_of(dtype)):
            return ()
        return self._check_once(sizes, dtype)

    def _check(self, sizes: tuple[int, ...], dtype: torch.dtype) -> ProbedSizes:
        described = f"an input of {sizes}, which is {sizes[::-1]} in PyTorch's order"
        if 0 in sizes:
            raise InputError(f"the model cannot take {described}: it is empty")
        walk = self._checker.walk(Shape(sizes, values_of(dtype)))
        if step := walk.wrong_values:
            allowed = checks.integer_dtypes if step.layer.takes == "ids" else checks.floating_dtypes
            try:
                checks.assert_same_dtype_in([(torch.empty(0, dtype=dtype), "input")], allowed)
            except DtypeError as error:
                raise DtypeError(f"for {step.token}, {error}", place=step.place) from None
        refuse_if_wrong(self._checker, walk, described)
        return walk.probed_sizes()
