"""Padded rows of frames on their way into a network, and out of it again."""

from collections.abc import Mapping, Sequence
from typing import TypeGuard

import attrs
import torch

from .. import checks
from ..analysis.walk import Walk
from ..contract.names import MAIN
from ..contract.shape import Shape
from ..contract.sizes import S
from ..errors import InputError
from .frames import integers_on
from .padded import PaddedBatch
from .rows import to_rows
from .validator import described, refuse_wrong_values

Lengths = torch.Tensor | Sequence[int] | None
Rows = torch.Tensor | tuple[torch.Tensor, Lengths]
"""`(batch, time, features)`, alone or with each row's number of real frames."""


@attrs.frozen
class BatchLayout:
    """How rows of frames enter a network: laid out as `input`, and `together` or one at a time."""

    input: Shape
    walk: Walk
    together: bool


@attrs.frozen
class Batch:
    """The calls that `encode` makes: one for all rows, or one for each. `device` is where the new lengths go."""

    calls: list[tuple[torch.Tensor, dict[str, torch.Tensor]]]
    plan: PaddedBatch | None
    walk: Walk
    together: bool
    device: torch.device | None

    def collect(self, path: str, outputs: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows and lengths of one output, from what each call gave for it."""
        shape = self.walk.output if path == MAIN else self.walk.shapes[path]
        if self.together:
            rows = to_rows(outputs[0], shape)
            if self.plan and self.device == rows.device:
                return rows, self.plan.counts(shape)
            lengths = self.plan.lengths(shape) if self.plan else [rows.shape[1]] * len(rows)
        else:
            alone = [to_rows(y, shape).flatten(0, 1) for y in outputs]
            if len({y.shape[1] for y in alone}) > 1:
                raise InputError(
                    f"the output is {shape}, so its frames differ in size from row to row; encode one row at a time. "
                    "A transducer's joiner takes pairs of frames instead, with the length T on both inputs"
                )
            rows, lengths = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True), [len(y) for y in alone]
        return rows, integers_on(self.device, lengths)


def checked_lengths(lengths: Lengths, features: torch.Tensor) -> list[int]:
    rows, frames = features.shape[:2]
    if lengths is None:
        return [frames] * rows
    is_plain = isinstance(lengths, list | tuple) and len(lengths) == rows and all(type(n) is int for n in lengths)
    counts: list[int] = list(lengths) if is_plain else _read(torch.as_tensor(lengths), rows, frames)
    for row, length in enumerate(counts):
        if not 1 <= length <= frames:
            raise InputError(f"row {row} has the length {length}, and the batch holds from 1 to {frames} frames")
    return counts


def are_unreadable(lengths: Lengths) -> TypeGuard[torch.Tensor]:
    return isinstance(lengths, torch.Tensor) and not checks.can_read(lengths)


def _read(given: torch.Tensor, rows: int, frames: int) -> list[int]:
    """Lengths that cannot be read count as the greatest that they may be."""
    if given.shape != (rows,) or given.is_floating_point():
        raise InputError(
            f"lengths must be {rows} integers, one for each row, and is {given.dtype} of {tuple(given.shape)}"
        )
    return [frames] * rows if are_unreadable(given) else given.tolist()


def further_rows(
    inputs: Mapping[str, Rows], shapes: Mapping[str, Shape], lengths: list[int]
) -> tuple[dict[str, tuple[torch.Tensor, list[int]]], list[int] | None]:
    """Each further input as `(batch, time, features)` with its lengths, and the rows' values of S if one has that."""
    checked, seconds = {}, None
    for name, given in inputs.items():
        shape, (rows, stated) = shapes[name], given if isinstance(given, tuple | list) else (given, None)
        if isinstance(rows, torch.Tensor) and rows.dim() == 2:
            rows = rows[:, None] if shape.time is None else rows[:, :, None]
        if not isinstance(rows, torch.Tensor) or rows.shape[::2] != (len(lengths), shape.frame_size) or rows.dim() != 3:
            frames = 1 if shape.time is None else shape[shape.time]
            raise InputError(
                f"the input {name} must be ({len(lengths)}, {frames}, {shape.frame_size}), and has {described(rows)}"
            )
        refuse_wrong_values(name, rows, shape)
        counts = checked_lengths(lengths if stated is None and shape.follows_input else stated, rows)
        seconds = seconds or (counts if S in shape.sizes else None)
        wanted = seconds if S in shape.sizes else lengths if shape.follows_input else [1] * len(lengths)
        if counts != wanted:
            raise InputError(f"the input {name} is {shape}, so its rows must have the lengths {wanted}, not {counts}")
        checked[name] = rows, counts
    return checked, seconds
