"""The processes that train together under `torchrun`, and the device of this one."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
import torch
import torch.distributed as dist

from layerline import Error

from .flagsfile import Flags


@attrs.frozen
class Processes:
    """A lone process is the first of one."""

    device: torch.device = attrs.field(factory=lambda: torch.device("cpu"))
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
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
    def together(self) -> Iterator[None]:
        """A block that all leave at once. If it raises `Error` anywhere, all stop, and the first to fail says why."""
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
def joined(flags: Flags) -> Iterator[Processes]:
    """Join the other processes, if `torchrun` started this one."""
    device = _device(flags)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ:
        yield Processes(device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


def _device(flags: Flags) -> torch.device:
    wanted = flags.choice("device", ("auto", "cpu", "cuda"), "auto")
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= count:
        raise flags.refusal(
            "device", f"needs a GPU for each process, and PyTorch sees {count}; --device=cpu needs none"
        )
    return torch.device("cuda", index)
