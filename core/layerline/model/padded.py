"""Runs a padded batch so that each row equals that utterance run alone.

Each layer gets the cheapest treatment that its reach allows: nothing, a mask, or groups of rows that it treats alike.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import partial

import torch

from ..analysis.steps import Step
from ..analysis.walk import Walk
from ..contract.shape import Shape
from ..contract.sizes import Size, T
from .frames import Frames, accepts
from .graph import Forward, Graph
from .rows import frames_axis


class PaddedBatch:
    """Runs one batch with these input lengths. `walk` has T and B as symbols."""

    def __init__(self, walk: Walk, lengths: list[int]) -> None:
        self._walk = walk
        self._lengths = lengths
        self._sizes: dict[int | Size, list[int]] = {T: lengths}
        self._frames: dict[tuple[Size, int, int], Frames | None] = {}

    def run(self, graph: Graph, x: torch.Tensor) -> torch.Tensor:
        """The output, with zeros in its padding."""
        x = self._zeroed(x, self._walk.input)
        y = graph(x, partial(self._call, self._walk.steps))
        return self._zeroed(y, self._walk.output)

    def lengths(self, shape: Shape) -> list[int]:
        """Each row's number of frames at a point with this shape."""
        size = 1 if (axis := frames_axis(shape)) is None else shape[axis]
        if size not in self._sizes:
            self._sizes[size] = [size.at(length) if isinstance(size, Size) else size for length in self._lengths]
        return self._sizes[size]

    def _zeroed(self, x: torch.Tensor, shape: Shape) -> torch.Tensor:
        frames = self._frames_of(shape, x.device)
        return frames.filled(x) if frames else x

    def _frames_of(self, shape: Shape, device: torch.device) -> Frames | None:
        """The real frames of a tensor of this shape, or None if no row of it is padded."""
        if shape.time is None or shape.batch is None or not isinstance(size := shape[shape.time], Size):
            return None
        key = size, shape.time, shape.batch
        if key not in self._frames:
            lengths = self.lengths(shape)
            padded = len(set(lengths)) > 1
            self._frames[key] = (
                Frames(torch.tensor(lengths), 3 - shape.time, 3 - shape.batch, device) if padded else None
            )
        return self._frames[key]

    def _call(self, steps: Mapping[str, Step], name: str, module: Forward, inputs: list[torch.Tensor]) -> torch.Tensor:
        step = steps[name]
        if step.wiring:
            return module(*inputs, partial(self._call, step.children))
        reach, window = step.reach, step.reach.window
        if reach.kind == "unknown":
            return self._in_groups(step, module, inputs, range(len(self._lengths)))
        takes_frames = accepts(module, "frames")
        if not takes_frames and reach.kind != "utterance" and window.is_identity:
            return module(*inputs)
        masks = [self._frames_of(shape, x.device) for x, shape in zip(inputs, step.inputs, strict=True)]
        if not any(masks):
            return module(*inputs)
        if takes_frames:
            return module(*inputs, frames=next(filter(None, masks)))
        reads_padding = any(after > 0 for _, after in window.all_pads)
        if reach.kind == "utterance" or (reads_padding and window.fill is None):
            return self._in_groups(step, module, inputs, zip(*map(self.lengths, step.inputs), strict=True))
        if reads_padding and window.fill is not None:
            inputs = [mask.filled(x, window.fill) if mask else x for x, mask in zip(inputs, masks, strict=True)]
        if len(window.all_pads) == 1:
            y = module(*inputs)
        else:
            y = self._in_groups(step, module, inputs, map(window.pads, self.lengths(step.input)))
        # Infinities left in the padding would turn a later layer's gradients into NaN.
        return self._zeroed(y, step.shape) if reads_padding and math.isinf(window.fill or 0) else y

    def _in_groups(
        self, step: Step, module: Forward, inputs: list[torch.Tensor], keys: Iterable[Hashable]
    ) -> torch.Tensor:
        """Run the module once for each group of rows that have the same key. `keys` has one for each row."""
        groups: dict[Hashable, list[int]] = {}
        for row, key in enumerate(keys):
            groups.setdefault(key, []).append(row)
        if len(groups) == 1:
            return module(*inputs)
        outputs = [module(*map(partial(self._select, rows), inputs, step.inputs)) for rows in groups.values()]
        order = torch.tensor([row for rows in groups.values() for row in rows], device=inputs[0].device).argsort()
        assert step.shape.batch is not None
        return _padded(outputs, step.shape.time, step.shape.batch).index_select(3 - step.shape.batch, order)

    def _select(self, rows: list[int], x: torch.Tensor, shape: Shape) -> torch.Tensor:
        """Some rows of `x`, cut to the longest of them."""
        assert shape.batch is not None
        x, lengths = x.index_select(3 - shape.batch, torch.tensor(rows, device=x.device)), self.lengths(shape)
        return x if shape.time is None else x.narrow(3 - shape.time, 0, max(lengths[row] for row in rows)).contiguous()


def _padded(outputs: list[torch.Tensor], time: int | None, batch: int) -> torch.Tensor:
    """Tensors of several lengths as one padded batch. `time` and `batch` are axes."""
    if time is not None:
        longest = max(y.shape[3 - time] for y in outputs)
        outputs = [torch.nn.functional.pad(y, [0, 0] * time + [0, longest - y.shape[3 - time]]) for y in outputs]
    return torch.cat(outputs, 3 - batch)
