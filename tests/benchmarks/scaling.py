"""How time and memory grow with ten times the work, and how quickly the commands that need no model start.

    python tests/benchmarks/scaling.py [--parts start bombs lines frames audio rows]

Each figure is for a whole process. Growth is taken over a third run with next to no work, so 10 is linear.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import SHARED, heading, megabytes, networks, print_table, use_threads

CORE = (sys.executable, "-m", "layerline")
DIGITS = SHARED / "digits"
TRAINED = (SHARED / "trained" / "tds_ctc" / "001_model_last.bin", "--tokens", DIGITS / "tokens.txt")
COMPILE = """
import sys, numpy, layerline
path, backend, nfeat, nlabel, frames = *sys.argv[1:3], *map(int, sys.argv[3:])
layerline.compile(layerline.build(path, nfeat=nfeat, nlabel=nlabel), backend).rows(numpy.ones((frames, nfeat), "f"))
"""
AUDIO = """
import sys, numpy, soundfile
soundfile.write(sys.argv[1], numpy.random.default_rng(0).uniform(-0.1, 0.1, int(sys.argv[2]) * 8000), 8000)
"""


def cost(*command):
    """Processor seconds, peak megabytes and seconds on the clock."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return usage.ru_utime + usage.ru_stime, megabytes(usage), time.perf_counter() - start


def growth(title, sizes, command_for):
    least, once, tenfold = (cost(*command_for(size)) for size in sizes)
    cells = [
        f"{once[i]:.{digits}f} to {tenfold[i]:.{digits}f} ({(tenfold[i] - least[i]) / (once[i] - least[i]):.1f}x)"
        if once[i] > 1.1 * least[i]
        else f"{once[i]:.{digits}f} to {tenfold[i]:.{digits}f}"
        for i, digits in ((0, 1), (1, 0))
    ]
    print(f"measured {title}", file=sys.stderr)
    return title, f"{sizes[1]:,} to {sizes[2]:,}", *cells


def lines(folder):
    def written(count):
        (folder / "deep.arch").write_text("V -1 1 NFEAT 0\n" + "C 8 8 3 1 -1\nR\nLN 2\nDO 0.1\n" * (count // 4))
        return folder / "deep.arch"

    yield growth("lines: core check", (4, 1000, 10_000), lambda n: (*CORE, "check", written(n), "--nfeat", 8))
    for backend in ("torch", "auto"):
        yield growth(
            f"lines: build and run, {backend}",
            (4, 400, 4000),
            lambda n, backend=backend: (sys.executable, "-c", COMPILE, written(n), backend, 8, 8, 100),
        )


def frames(folder):
    entry = networks()["conv_glu"]
    for backend in ("torch", "auto"):
        command = sys.executable, "-c", COMPILE, entry["arch"], backend, entry["nfeat"], entry["nlabel"]
        yield growth(f"frames: conv_glu, {backend}", (16, 2000, 20_000), lambda n, command=command: (*command, n))


def audio(folder):
    def command(seconds):
        cost(sys.executable, "-c", AUDIO, folder / "long.wav", seconds)
        return *CORE, "transcribe", *TRAINED, folder / "long.wav"

    yield growth("seconds of audio: core transcribe", (1, 180, 1800), command)


def rows(folder):
    known = [line.split(maxsplit=2)[1:] for line in (DIGITS / "test.lst").read_text().splitlines()]

    def command(count):
        chosen = (known[row % len(known)] for row in range(count))
        (folder / "rows.lst").write_text("".join(f"{i} {DIGITS / own[0]} {own[1]}\n" for i, own in enumerate(chosen)))
        return *CORE, "test", *TRAINED, folder / "rows.lst"

    yield growth("list rows: core test", (1, 300, 3000), command)


def start():
    entry = networks()["tds"]
    commands = {
        'python -c "import torch"': (sys.executable, "-c", "import torch"),
        "core list-layers": (*CORE, "list-layers"),
        "core check, on tds": (*CORE, "check", entry["arch"], "--nfeat", entry["nfeat"], "--nlabel", entry["nlabel"]),
    }
    rounds = [[cost(*command)[2] for command in commands.values()] for _ in range(9)]
    medians = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
    table = [
        (name, f"{own * 1000:.0f}", f"{own / medians[0]:.2f}") for name, own in zip(commands, medians, strict=True)
    ]
    print_table(("command", "ms", "share (target: under 0.25)"), table)


def bombs():
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from core.test_directives import BOMBS

    code = "import sys, layerline; sys.exit(layerline.check_text(open(sys.argv[1]).read(), input='8,T,B,1').ok)"
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder, "bomb.arch"), []
        for name, text in BOMBS.items():
            path.write_text(text)
            table.append((name, f"{cost(sys.executable, '-c', code, path)[2]:.2f}"))
    print_table(("expansion bomb", "seconds to refuse it (target: under 1)"), table)


def main():
    parts = {part.__name__: part for part in (lines, frames, audio, rows)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=["start", "bombs", *parts], default=["start", "bombs", *parts])
    chosen = parser.parse_args().parts
    use_threads(1)
    print(f"{heading(1)}\n")
    if "start" in chosen:
        start()
    if "bombs" in chosen:
        bombs()
    with tempfile.TemporaryDirectory() as folder:
        table = [row for name, part in parts.items() if name in chosen for row in part(Path(folder))]
    if table:
        print_table(("work", "size", "processor seconds", "peak, MB"), table)


if __name__ == "__main__":
    main()
