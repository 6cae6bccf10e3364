"""How many processors this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cpu_count() -> int:
    """The processors that this process may run on, but no more than its container's CPU quota, rounded up."""
    return min([_allowed_cpus(), *map(math.ceil, _quotas())])


def limit_threads_to_quota() -> None:
    """Set the size of the thread pools of PyTorch and NumPy, before they are imported, unless the user has.

    Both count the host's processors. Under a quota, so many threads use it up early in each period, and then all wait.
    """
    if (count := cpu_count()) < _allowed_cpus():
        os.environ.setdefault("OMP_NUM_THREADS", str(count))


def _allowed_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _quotas() -> Iterator[float]:
    """The quota, in processors, of each control group that holds this process. Version 1 has two files for it."""
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            # A container may see its own group as the root, so the path need not exist.
            for path in (relative := PurePosixPath(group.lstrip("/")), *relative.parents):
                folder = _CGROUPS / ("cpu" if controllers else "") / path
                with suppress(OSError, ValueError):
                    quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                    if quota > 0 and period > 0:
                        yield quota / period
