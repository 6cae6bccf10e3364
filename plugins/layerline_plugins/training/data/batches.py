"""Batches of like length. Their order depends only on the seed and the epoch, so a run can resume anywhere."""

import itertools
import random
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import attrs
import numpy as np
import torch

from layerline import Error

from ...readers import RowError
from ..loop.processes import Processes
from ..tasks.task import Task
from .examples import Example

_BYTES_AT_ONCE = 2**22


@attrs.frozen
class Batch:
    """One process's share of a batch. `weight` times the sum of its losses, averaged over processes, is the mean.

    `failures` are the rows that could not be read. If that is all of them, a single process gets no `examples`.
    """

    examples: Sequence[Example]
    x: torch.Tensor
    lengths: torch.Tensor
    targets: torch.Tensor
    weight: float
    failures: Sequence[Error] = ()


class Batches:
    """`size` examples for each process. All processes cut the same large batches, and each takes its share.

    With `seconds`, a share is instead as many examples as last that long with their padding, and at least one.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        task: Task,
        size: int,
        processes: Processes,
        *,
        ids: bool,
        threads: int = 1,
        seconds: float | None = None,
    ) -> None:
        self.examples = examples
        self.size = size * processes.count
        self._task, self._processes, self._threads = task, processes, threads
        self._dtype = torch.int64 if ids else torch.float32
        self._frames = np.array([example.frames for example in examples])
        self._cuts = self._cuts_within(seconds) if seconds else None
        self.in_memory = all(example.x is not None for example in examples)
        self.unreadable: set[int] = set()
        """The indices of the examples that this process could not read when it last tried."""

    def __len__(self) -> int:
        return len(self._cuts) - 1 if self._cuts else -(-len(self.examples) // self.size)

    @property
    def rule(self) -> str:
        """Changes whenever the same examples would be cut into other batches."""
        return f"{zlib.crc32(repr(self._cuts).encode())}" if self._cuts else f"{self.size}"

    def _cuts_within(self, seconds: float) -> list[int]:
        """Where the batches begin among the examples in order of length, and their end."""
        cuts = [0]
        for index, length in enumerate(sorted(example.seconds or 0 for example in self.examples)):
            if index > cuts[-1] and ((index - cuts[-1]) // self._processes.count + 1) * length > seconds:
                cuts.append(index)
        return [*cuts, len(self.examples)]

    def in_order(self) -> Iterator[Batch]:
        return self._load_ahead((group, None) for group in self._group_by_length(np.arange(len(self.examples))))

    def shuffled(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        """An epoch's batches, from the one at `start`."""
        rng = np.random.default_rng([seed, epoch])
        groups = self._group_by_length(rng.permutation(len(self.examples)))
        return self._load_ahead((groups[index], f"{seed} {epoch}") for index in rng.permutation(len(groups))[start:])

    def _group_by_length(self, order: np.ndarray) -> list[list[int]]:
        by_length: list[int] = order[np.argsort(self._frames[order], kind="stable")].tolist()
        if self._cuts:
            return [by_length[start:end] for start, end in itertools.pairwise(self._cuts)]
        groups = [by_length[start : start + self.size] for start in range(0, len(by_length), self.size)]
        # Batch norm cannot learn from one frame, which is all that a batch of one row may have.
        if len(groups) > 1 and len(groups[-1]) == 1 and self.size > 2:
            groups[-1].insert(0, groups[-2].pop())
        return groups

    def _load_ahead(self, groups: Iterable[tuple[list[int], str | None]]) -> Iterator[Batch]:
        if self.in_memory:
            # Padding many small batches in a row is quicker than one between updates, when the caches are cold.
            ready, size = [], 0
            for group in groups:
                ready.append(self._batch(*group))
                if (size := size + ready[-1].x.nbytes) > _BYTES_AT_ONCE:
                    yield from ready
                    ready, size = [], 0
            yield from ready
            return
        if not self._threads:
            yield from itertools.starmap(self._batch, groups)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            ahead: deque[Future[Batch]] = deque()
            for group in groups:
                ahead.append(pool.submit(self._batch, *group))
                if len(ahead) > self._threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _batch(self, group: list[int], seed: str | None) -> Batch:
        share = group[self._processes.rank :: self._processes.count]
        failures: list[Error] = []
        inputs = {index: x for index in share if (x := self._input(index, failures)) is not None}
        weight = self._processes.count / (len(group) - len(failures)) if inputs else 0
        if not inputs and self._processes.count > 1:
            # A process whose share is empty must still take part in the update, so it runs one row with weight 0.
            spares = ((index, self._input(index, [])) for index in itertools.chain(group, range(len(self.examples))))
            inputs = dict(itertools.islice(((index, x) for index, x in spares if x is not None), 1))
            if not inputs:
                raise Error("none of the rows can be read any more", place=self.examples[0].row.file)
        if not (indices := list(inputs)):
            return Batch([], torch.empty(0), torch.empty(0), torch.empty(0), 0, failures)
        examples, labels = [self.examples[index] for index in indices], self._task.labels
        targets = [example.target for example in examples]
        if seed and labels.varies:
            targets = [labels.encode(self.examples[i].row, random.Random(f"{seed} {i}")) for i in indices]
        return Batch(
            examples,
            torch.nn.utils.rnn.pad_sequence(list(inputs.values()), batch_first=True),
            torch.tensor([len(x) for x in inputs.values()]),
            labels.padded([example.row for example in examples], targets),
            weight,
            failures,
        )

    def _input(self, index: int, failures: list[Error]) -> torch.Tensor | None:
        example = self.examples[index]
        try:
            x = self._task.inputs.load(example.row) if example.x is None else example.x
            self._task.labels.prepare(example.row)
        except RowError as error:
            failures.append(Error(error.diagnostic.brief, place=example.row.place))
            self.unreadable.add(index)
            return None
        self.unreadable.discard(index)
        x = x[:, None] if x.dim() == 1 else self._task.inputs.arranged(x)
        return x if x.dtype == self._dtype else x.to(self._dtype)
