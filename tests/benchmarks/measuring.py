"""What the benchmarks of inference share. It imports nothing heavy, so that a worker's memory is its own."""

import contextlib
import json
import multiprocessing
import os
import platform
import re
import resource
import sys
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"


def networks():
    """The benchmark networks, each with the path of its architecture."""
    index = SHARED / "bench" / "index.json"
    if not index.exists():
        sys.exit(f"this needs {index}, which is not part of the repository")
    return {name: entry | {"arch": SHARED / entry["arch"]} for name, entry in json.loads(index.read_text()).items()}


def use_threads(count):
    """Hold this process and its workers to `count` cores. JAX has no other setting for it."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count)))
    if hasattr(os, "sched_setaffinity") and count > 1:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def processor():
    """Its name, "AVX512", "AVX2" or "other", and whether it has VNNI."""
    path = Path("/proc/cpuinfo")
    text = path.read_text() if path.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    kind = "AVX512" if "avx512f" in text else "AVX2" if "avx2" in text else "other"
    return name[1] if name else platform.processor(), kind, "_vnni" in text


def heading(threads):
    name, kind, vnni = processor()
    return f"{name} ({kind}, {'' if vnni else 'no '}VNNI), {threads} thread{'s' * (threads > 1)}"


def megabytes(usage=None):
    """The peak memory of a finished process, or else of this one."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


class Worker:
    """A process that calls `prepare(*arguments)` once, and then times the function that this gave, on request.

    `first` is the seconds from the call of `prepare` to the first result, with torch and Layerline imported already.
    """

    def __init__(self, prepare, *arguments):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, prepare, arguments), daemon=True)
        self._process.start()
        theirs.close()
        self.seconds = []
        self.first, self.peak = self._pipe.recv()

    def run(self, *arguments):
        """With arguments, the function's result comes back."""
        time.sleep(0.1)  # the threads of the worker before may still be spinning
        self._pipe.send(arguments)
        seconds, self.peak, result = self._pipe.recv()
        self.seconds.append(seconds)
        return result

    def close(self):
        self._pipe.close()
        self._process.join()


def _serve(pipe, prepare, arguments):
    import layerline

    layerline.Model  # noqa: B018
    start = time.perf_counter()
    function = prepare(*arguments)
    function()
    pipe.send((time.perf_counter() - start, megabytes()))
    with contextlib.suppress(EOFError):
        while True:
            given = pipe.recv()
            start = time.perf_counter()
            result = function(*given)
            pipe.send((time.perf_counter() - start, megabytes(), result if given else None))


def print_table(header, rows):
    """As Markdown, which also reads well in a terminal."""
    table = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    for row in table:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
