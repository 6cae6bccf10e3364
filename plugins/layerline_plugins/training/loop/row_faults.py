"""What a run does about rows that fail after the check of the data: they cannot be read, or do not fit in memory."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import attrs
import torch

from layerline import Error
from layerline.text import counted

from ..data.batches import Batch, Batches
from ..settings import SettingNames
from .display import Display
from .processes import Processes

_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|bad_alloc|could not create a (memory|primitive)")


class RowFaults:
    """With `skip`, a row that cannot be read is reported once, and left out for as long as that lasts."""

    def __init__(self, processes: Processes, names: SettingNames | None = None, *, skip: bool = False) -> None:
        self._processes, self._names, self._skip = processes, names, skip
        self._reported: set[str] = set()

    def checked(self, batches: Batches, some: Iterable[Batch], *, training: bool) -> Iterator[Batch]:
        """`some` of the `batches`, each after its unreadable rows have been reported or refused in every process."""
        if batches.in_memory:
            yield from some
            return
        waiting = iter(some)
        while True:
            with self._processes.failing_together():
                if (batch := next(waiting, None)) is not None:
                    self._report(batch)
                if training and 2 * len(batches.unreadable) > len(batches.examples):
                    lost = f"{len(batches.unreadable):,} of {counted(len(batches.examples), 'row')}"
                    raise Error(f"training stops, since {lost} cannot be read any more")
            if batch is None:
                return
            yield batch

    def _report(self, batch: Batch) -> None:
        for failure in batch.failures:
            if not self._skip:
                advice = f"mend it, or leave such rows out with {self._names['skip_bad_rows']}" if self._names else None
                raise Error(attrs.evolve(failure.diagnostic, help=advice))
            if str(failure) not in self._reported:
                self._reported.add(str(failure))
                # Each process names its own rows, and the run's display is silent on most.
                warning = attrs.evolve(failure.diagnostic, severity="warning", help="this row is left out")
                Display(silent=False).say(str(warning))

    @contextmanager
    def within_memory(self, batch: Batch, *, training: bool) -> Iterator[None]:
        """Turn a failed allocation into an error that names the batch's longest row."""
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY.search(str(error))):
                raise
            longest, others = max(batch.examples, key=lambda example: example.frames), len(batch.examples) - 1
            remedies = ["cut it into shorter rows"]
            if self._names and training and longest.seconds:
                remedies.append(f"drop long rows with {self._names['longest_input']}, in milliseconds")
            if self._names and others:
                remedies.append(f"lower {self._names['batch_size' if training else 'validation_batch_size']}")
            raise Error(
                f"the {'GPU' if self._processes.device.type == 'cuda' else 'machine'} has too little memory for this "
                f"row of {longest.size}" + (f", with {counted(others, 'other row')} padded to it" if others else ""),
                place=longest.row.place,
                help=", or ".join(remedies),
            ) from None
