"""Runs a padded batch so that each row equals that utterance run alone.

Each layer gets the cheapest treatment that its reach allows: nothing, a mask, or groups of rows that it treats alike.
All that depends on the lengths is worked out first, as tensors, so that `torch.compile` can trace the run as one graph.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial

import attrs
import torch

from ..analysis.steps import Step
from ..analysis.walk import Walk
from ..contract.joins import Cropping
from ..contract.names import MAIN, Kept
from ..contract.shape import Shape
from ..contract.sizes import Size, T
from ..diagnostics import Place
from ..errors import InputError
from .frames import Frames, accepts, integers_on
from .graph import Forward, Graph
from .rows import frames_axis


@attrs.frozen
class _Selection:
    """Some rows of one input, cut to the longest of them."""

    rows: torch.Tensor
    batch_dim: int
    time_dim: int | None
    frames: int

    def of(self, x: torch.Tensor) -> torch.Tensor:
        x = x.index_select(self.batch_dim, self.rows)
        return x if self.time_dim is None else x.narrow(self.time_dim, 0, self.frames).contiguous()


@attrs.frozen
class _Groups:
    """Runs a module once for each group of rows. `order` puts the rows back; `time` and `batch` are output axes."""

    selections: Sequence[Sequence[_Selection]]
    order: torch.Tensor
    time: int | None
    batch: int

    def run(self, module: Forward, inputs: list[torch.Tensor]) -> torch.Tensor:
        outputs = [module(*[own.of(x) for own, x in zip(group, inputs, strict=True)]) for group in self.selections]
        if (time := self.time) is not None:
            longest = max([y.shape[3 - time] for y in outputs])
            outputs = [torch.nn.functional.pad(y, [0, 0] * time + [0, longest - y.shape[3 - time]]) for y in outputs]
        return torch.cat(outputs, 3 - self.batch).index_select(3 - self.batch, self.order)


@attrs.frozen
class _Treatment:
    """What one layer needs: its inputs' frames, their padding set to `fill`, groups, or its output zeroed."""

    frames: Frames | None = None
    input_frames: Sequence[Frames | None] = ()
    masks: Sequence[Frames | None] = ()
    fill: float = 0
    groups: _Groups | None = None
    output: Frames | None = None

    def run(self, module: Forward, inputs: list[torch.Tensor]) -> torch.Tensor:
        if self.input_frames:
            return module(*inputs, input_frames=self.input_frames)
        if self.frames is not None:
            return module(*inputs, frames=self.frames)
        if self.masks:
            inputs = [_filled(x, mask, self.fill) for x, mask in zip(inputs, self.masks, strict=True)]
        return _filled(module(*inputs) if self.groups is None else self.groups.run(module, inputs), self.output)


Treatments = Mapping[str, "_Treatment | Treatments"]


class PaddedBatch:
    """Each layer's lengths and masks for one padded batch of `frames` frames. `seconds` are the rows' values of S.

    `walk` has T and B as symbols. `taps` are the paths of the lines whose outputs are wanted too. Lengths that are a
    tensor are never read, so that a CUDA graph serves any others too.
    """

    def __init__(
        self,
        walk: Walk,
        graph: Graph,
        lengths: list[int] | torch.Tensor,
        frames: int,
        device: torch.device,
        seconds: list[int] | None = None,
        taps: Iterable[str] = (),
    ) -> None:
        self._is_known, self._device = isinstance(lengths, list), device
        self._lengths = lengths if isinstance(lengths, list) else [frames] * len(lengths)
        self._counts = integers_on(device, lengths) if isinstance(lengths, list) else lengths.to(device)
        self._seconds = seconds or self._lengths
        self._sizes: dict[int | Size, list[int]] = {T: self._lengths}
        self._frames: dict[tuple[Size, int, int], Frames | None] = {}
        self._input = self._frames_of(walk.input)
        self._named = {path: self._frames_of(walk.shapes[path]) for path in (*walk.inputs, *taps)}
        self._named[MAIN] = self._frames_of(walk.output)
        self._treatments = self._plan(walk.steps, graph)

    def run(self, graph: Graph, x: torch.Tensor, kept: Kept[torch.Tensor]) -> torch.Tensor:
        y: torch.Tensor = graph(_filled(x, self._input), partial(_call, self._treatments), kept)
        return y

    def zeroed(self, path: str, x: torch.Tensor) -> torch.Tensor:
        """A further input, the main output or a tapped line's, with zeros in its padding."""
        return _filled(x, self._named[path])

    def lengths(self, shape: Shape) -> list[int]:
        """Each row's number of frames at a point with this shape."""
        size = 1 if (axis := frames_axis(shape)) is None else shape[axis]
        if size not in self._sizes:
            rows = zip(self._lengths, self._seconds, strict=True)
            self._sizes[size] = [size.at(n, 1, second) if isinstance(size, Size) else size for n, second in rows]
        return self._sizes[size]

    def counts(self, shape: Shape) -> torch.Tensor:
        """`lengths` as a tensor on the batch's device."""
        size = 1 if (axis := frames_axis(shape)) is None else shape[axis]
        if isinstance(size, Size) and size.never_falls and size.symbols == {"T"}:
            return torch.as_tensor(size.of_rows(self._counts))
        return integers_on(self._device, self.lengths(shape))

    def _frames_of(self, shape: Shape) -> Frames | None:
        """The real frames of a tensor of this shape, or None if no row of it is padded."""
        if shape.time is None or shape.batch is None or not isinstance(size := shape[shape.time], Size):
            return None
        key = size, shape.time, shape.batch
        if key not in self._frames:
            lengths = self.lengths(shape)
            known = lengths if self._is_known else None
            dims = 3 - shape.time, 3 - shape.batch
            is_padded = known is None or len(set(known)) > 1
            self._frames[key] = Frames(self.counts(shape), max(lengths), *dims, known) if is_padded else None
        return self._frames[key]

    def _plan(self, steps: Mapping[str, Step], graph: torch.nn.Module) -> Treatments:
        """The treatment of each layer that needs one."""
        plan: dict[str, _Treatment | Treatments] = {}
        for name, step in steps.items():
            module = getattr(graph, name)
            if step.wiring and isinstance(module, Graph):
                plan[name] = self._plan(step.children, module)
            elif treatment := self._treatment(step, module):
                plan[name] = treatment
        return plan

    def _treatment(self, step: Step, module: torch.nn.Module) -> _Treatment | None:
        reach, window = step.reach, step.reach.window
        if reach.kind == "unknown":
            return _Treatment(groups=self._groups(step, range(len(self._lengths))))
        takes_frames, takes_all_frames = accepts(module, "frames"), accepts(module, "input_frames")
        needs_groups = reach.kind == "utterance" or _crops_unevenly(step)
        if not (takes_frames or takes_all_frames or needs_groups) and window.is_identity:
            return None
        masks = [self._frames_of(shape) for shape in step.inputs]
        if not any(masks):
            return None
        if takes_all_frames:
            return _Treatment(input_frames=masks)
        if takes_frames:
            return _Treatment(frames=next(filter(None, masks)))
        reads_padding = any(after > 0 for _, after in window.all_pads)
        if needs_groups or (reads_padding and window.fill is None):
            return _Treatment(groups=self._groups(step, zip(*map(self.lengths, step.inputs), strict=True)))
        fill, pads = window.fill or 0, map(window.pads, self.lengths(step.input))
        return _Treatment(
            masks=masks if reads_padding else (),
            fill=fill,
            groups=self._groups(step, pads) if len(window.all_pads) > 1 else None,
            # Infinities left in the padding would turn a later layer's gradients into NaN.
            output=self._frames_of(step.shape) if reads_padding and math.isinf(fill) else None,
        )

    def _groups(self, step: Step, keys: Iterable[Hashable]) -> _Groups | None:
        """The groups of rows that have the same key, or None if that is all of them. `keys` has one for each row."""
        if not self._is_known:
            raise unreadable_lengths(f"{step.token} treats rows of different lengths apart", step.place)
        groups: dict[Hashable, list[int]] = {}
        for row, key in enumerate(keys):
            groups.setdefault(key, []).append(row)
        if len(groups) == 1:
            return None
        selections = [[self._selection(rows, shape) for shape in step.inputs] for rows in groups.values()]
        places = [row for rows in groups.values() for row in rows]
        order = integers_on(self._device, sorted(range(len(places)), key=places.__getitem__))
        assert step.shape.batch is not None
        return _Groups(selections, order, step.shape.time, step.shape.batch)

    def _selection(self, rows: list[int], shape: Shape) -> _Selection:
        assert shape.batch is not None
        time_dim, lengths = None if shape.time is None else 3 - shape.time, self.lengths(shape)
        longest = max(lengths[row] for row in rows)
        return _Selection(integers_on(self._device, rows), 3 - shape.batch, time_dim, longest)


def unreadable_lengths(reason: str, place: Place | None = None) -> InputError:
    message = f"the lengths cannot be read here, as in a CUDA graph, and {reason}"
    return InputError(message, place=place, help="give the lengths as a list")


def _crops_unevenly(step: Step) -> bool:
    """Whether a join crops branches whose longest rows may be different ones."""
    sizes = (size for shape in step.inputs for size in shape if isinstance(size, Size))
    return isinstance(step.layer, Cropping) and step.layer.crop and not all(size.never_falls for size in sizes)


def _call(plan: Treatments, name: str, module: Forward, inputs: list[torch.Tensor]) -> torch.Tensor:
    if name not in plan:
        return module(*inputs)
    own = plan[name]
    return own.run(module, inputs) if isinstance(own, _Treatment) else module(*inputs, partial(_call, own))


def _filled(x: torch.Tensor, frames: Frames | None, value: float = 0) -> torch.Tensor:
    return x if frames is None else frames.filled(x, value)
