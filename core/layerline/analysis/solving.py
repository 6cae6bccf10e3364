"""Finds the value of each `_` on a line: the one that the checker would suggest in place of a wrong one."""

import math
from collections.abc import Sequence

from ..contract.faults import LayerError, NotStated, SizeMismatch
from ..contract.layer import Layer
from ..contract.shape import Shape
from ..contract.wiring import Wired
from ..language.expansion.deferred import Deferred
from ..limits import MAX_INTEGER

_MANY_DIVISORS = 5040


def solved(line: Deferred, inputs: Sequence[Shape]) -> Layer:
    """The layer for these inputs. Raises `LayerError` if they do not decide an argument."""
    holes, x = line.holes(), inputs[0]
    # A wrong value must pass the layer's own checks, such as that its groups divide it, to reach its shape rule.
    divisible = math.lcm(*(number for number in line.numbers() if number > 0)) * _MANY_DIVISORS
    trials = [divisible, *(2 * size for size in x if isinstance(size, int)), 2 * x.frame_size]
    found: dict[int, int] = {}
    for trial in dict.fromkeys(trial for trial in trials if trial <= MAX_INTEGER):
        while len(found) < len(holes) and (answer := _next_answer(line, inputs, found, trial)):
            found[answer[0]] = answer[1]
    for index, (owner, field) in enumerate(holes):
        if index not in found:
            cause = "the input does not decide" if _states_shape(owner) else f"{owner.token} states no shape to decide"
            message = f"{cause} {field.strip('_')}, so it cannot be _"
            raise LayerError(message, argument=field, layer=owner, help="write its value")
    return line.filled(found[index] for index in range(len(holes)))


def _states_shape(line: Deferred) -> bool:
    return line.kind.output is not Layer.output


def _next_answer(line: Deferred, inputs: Sequence[Shape], found: dict[int, int], trial: int) -> tuple[int, int] | None:
    """An open hole and its value, from the complaint of the layer with `trial` in all open holes."""
    fields = [field for _, field in line.holes()]
    try:
        layer = line.filled(found.get(index, trial) for index in range(len(fields)))
    except LayerError:
        return None
    try:
        if isinstance(layer, Wired):
            layer.expect(inputs[0])
        layer.output(*inputs)
    except LayerError as fault:
        open_holes = [index for index in range(len(fields)) if index not in found]
        named = [index for index in open_holes if fields[index] == fault.argument]
        if isinstance(fault, SizeMismatch) and (named or fault.size % trial == 0):
            return [*named, *open_holes][0], max(1, _arriving(inputs[0], fault) * trial // fault.size)
        if named and isinstance(fault.suggest, int):
            return named[0], fault.suggest
    except NotStated:
        pass
    return None


def _arriving(x: Shape, fault: SizeMismatch) -> int:
    """The size on the axis that the layer reads. If that is not fixed, the line will get the usual error."""
    size = x[fault.wanted_axis]
    return size if isinstance(size, int) and type(fault) is SizeMismatch else x.frame_size
