"""The time, operations and memory of each line, on PyTorch."""

import statistics
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import attrs
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from ..analysis.messages.table import Table, table_of
from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.shape import Shape
from ..errors import Error
from ..text import counted
from .evaluation import Evaluation
from .model import Model, device_of

_USUAL_FRAMES = 1000
_MOST_INPUT_VALUES = 2**30


@attrs.frozen
class Cost:
    seconds: float
    operations: int
    memory: int


@attrs.frozen(eq=False)
class Profile:
    """What one evaluation of an input of `shape` costs. `str()` and a notebook show it beside the report's table.

    `seconds` is the median of the runs. `operations` counts those of matrix products, convolutions and attention, with
    a multiplication and an addition as two. `memory` is the most bytes that new tensors hold at once.
    """

    report: Report = attrs.field(repr=False)
    shape: tuple[int, ...]
    seconds: float
    operations: int
    memory: int
    _costs: Mapping[str, Cost] = attrs.field(repr=False)

    def table(self, *, expand: bool = False) -> str:
        """As `Report.table`, with three more columns. A row for several rounds has their sum, and their peak."""
        return str(self._table(expand))

    def as_json(self) -> dict[str, Any]:
        """`Report.as_json` with `seconds`, `operations` and `memory`, in all and for each layer."""
        data = self.report.as_json()
        for row, step in zip(data["layers"], self.report.layers, strict=True):
            row |= attrs.asdict(self._cost_of([step]))
        return data | {"profiled": self.shape, **attrs.asdict(Cost(self.seconds, self.operations, self.memory))}

    def __str__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self._table(False).html()

    def _cost_of(self, steps: Sequence[Step]) -> Cost:
        costs = [self._costs[own.module] for own in steps if own.module in self._costs]
        memory = max((own.memory for own in costs), default=0)
        return Cost(sum(own.seconds for own in costs), sum(own.operations for own in costs), memory)

    def _table(self, expand: bool) -> Table:
        def column(field: str, unit: float, form: str) -> Callable[[Sequence[Step]], str]:
            return lambda steps: format(own / unit, form) if (own := getattr(self._cost_of(steps), field)) else ""

        more = {
            "ms": column("seconds", 1e-3, ",.2f"),
            "time": column("seconds", self.seconds, ".0%"),
            "MFLOP": column("operations", 1e6, ",.1f"),
            "MiB": column("memory", 2**20, ",.2f"),
        }
        table = table_of(self.report.walk, self.report.timing, self.report.architecture, expand=expand, more=more)
        totals = [
            f"profiled input   {self.shape}, on {counted(torch.get_num_threads(), 'thread')}",
            f"time             {self.seconds * 1e3:,.2f} ms",
            f"operations       {self.operations / 1e6:,.1f} MFLOP",
            f"peak memory      {self.memory / 2**20:,.2f} MiB, beside the weights and the input",
        ]
        return Table(table.rows, [*table.footer, "", *totals])


def profile(model: Model, frames: int | None = None, batch: int = 1, *, runs: int = 5) -> Profile:
    """Measure each line on random input, in evaluation mode. `frames` defaults to 1,000, or to what suits the model."""
    report, timing = model.report, model.report.timing
    if not report.input.known:
        raise Error("the input's shape is unknown; pass --input with all four sizes", place=report.architecture.name)
    if min(batch, runs, 1 if frames is None else frames) < 1:
        raise Error("frames, batch and runs must be at least 1")
    usual = max(_USUAL_FRAMES, timing.shortest or 1, 100 * round(timing.stride or 1))
    frames, device = frames or min(usual, timing.longest or usual), device_of(model)
    x = _random(report.input, frames, batch, device)
    further = {name: _random(shape, frames, batch, device) for name, shape in report.inputs.items()}
    evaluation = Evaluation(model)
    model = evaluation.module
    modules = {step.module: model.layers.get_submodule(step.module) for step in _steps(report.layers)} | {"": model}

    def clock() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    def changes(read: Callable[[], float]) -> dict[str, float]:
        """How much a growing quantity gains in each module, in one run."""
        gains = dict.fromkeys(modules, 0.0)
        with _watching(modules, lambda key, sign: gains.update({key: gains[key] + sign * read()})):
            model(x, inputs=further)
        return gains

    with torch.no_grad(), evaluation:
        with _Memory() as memory, _watching(modules, memory.note):
            model(x, inputs=further)
        # The counter does not know the fused kernels of attention and recurrence.
        plain = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
        with plain, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            operations = changes(counter.get_total_flops)
        times = [changes(clock) for _ in range(runs)]
    costs = {
        key: Cost(statistics.median(own[key] for own in times), int(operations[key]), memory.peaks.get(key, 0))
        for key in modules
    }
    whole = costs[""]
    return Profile(report, tuple(x.shape)[::-1], whole.seconds, whole.operations, whole.memory, costs)


def _random(shape: Shape, frames: int, batch: int, device: torch.device) -> torch.Tensor:
    sizes = torch.Size(shape.at(frames, batch)[::-1])
    if sizes.numel() > _MOST_INPUT_VALUES:
        raise Error(f"the input would have {sizes.numel():,} values, and the limit is {_MOST_INPUT_VALUES:,}")
    if shape.values == "integers":
        return torch.zeros(sizes, dtype=torch.long, device=device)
    return torch.randn(sizes, generator=torch.Generator().manual_seed(0)).to(device)


def _steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _steps(step.children.values())


@contextmanager
def _watching(modules: Mapping[str, torch.nn.Module], note: Callable[[str, int], None]) -> Iterator[None]:
    """Calls `note` with a module's key and -1 before it runs, and with 1 after."""
    with ExitStack() as hooks:
        for key, module in modules.items():
            hooks.enter_context(module.register_forward_pre_hook(lambda *_, key=key: note(key, -1)))
            hooks.enter_context(module.register_forward_hook(lambda *_, key=key: note(key, 1)))
        yield


class _Memory(TorchDispatchMode):
    """Follows the bytes in new tensors. `peaks` has how far above its start they rose while each module ran."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peaks: dict[str, int] = {}
        self._held, self._starts = 0, dict[str, int]()

    def note(self, key: str, sign: int) -> None:
        if sign < 0:
            self._starts[key] = self._held
        else:
            del self._starts[key]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = _storages((args, kwargs))
        for address, storage in _storages(result).items():
            if address not in given:
                self._held += storage.nbytes()
                weakref.finalize(storage, self._free, storage.nbytes())
        for key, start in self._starts.items():
            self.peaks[key] = max(self.peaks.get(key, 0), self._held - start)
        return result

    def _free(self, size: int) -> None:
        self._held -= size


def _storages(tree: object) -> dict[int, torch.UntypedStorage]:
    tensors = (own for own in tree_leaves(tree) if isinstance(own, torch.Tensor) and own.layout == torch.strided)
    return {own.untyped_storage().data_ptr(): own.untyped_storage() for own in tensors}
