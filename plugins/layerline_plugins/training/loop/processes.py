"""The processes that train together under `torchrun`, and the device of this one."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
import torch
import torch.distributed as dist

from layerline import Error
from layerline.runner.target import choose_device

from ..settings import SettingNames


@attrs.frozen
class Processes:
    """The device and rank of this process, and the number of processes. Without torchrun, that is rank 0 of 1."""

    device: torch.device = attrs.field(factory=lambda: torch.device("cpu"))
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is the process that prints and saves."""
        return self.rank == 0

    def summed(self, numbers: Sequence[float]) -> list[float]:
        """Each number added up over all processes."""
        if self.count == 1:
            return list(numbers)
        totals = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        dist.all_reduce(totals)
        return totals.tolist()

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """If the block raises `Error` in any process, all stop, and the one with the lowest rank gives its error."""
        failure = None
        try:
            yield
        except Error as error:
            failure = error
        failed = self.summed([rank == self.rank and failure is not None for rank in range(self.count)])
        if failure and not any(failed[: self.rank]):
            raise failure
        if any(failed):
            sys.exit(1)


@contextmanager
def process_group(wanted_device: str, names: SettingNames) -> Iterator[Processes]:
    """Join the other processes, if `torchrun` started this one."""
    try:
        device = torch.device(choose_device(wanted_device))
    except Error as error:
        raise names.error(
            "device", f"is wrong: {error.diagnostic.message}; {names['device']}=cpu needs no GPU"
        ) from None
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ:
        yield Processes(device)
        return
    # The group must be freed before Python exits, since that joins its threads. One that is still releasing a tensor
    # during the exit is killed as it takes the GIL, which aborts the process. The functions of this module, which the
    # first optimiser imports, would keep the group for ever as a default argument if it existed by then.
    importlib.import_module("torch.distributed.nn")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, dist.get_rank(), dist.get_world_size())
    finally:
        gc.collect()  # DistributedDataParallel holds the group, and is part of a reference cycle.
        dist.destroy_process_group()
