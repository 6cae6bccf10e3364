"""How the time and memory of `core train` grow with the rows of its list. Needs ../shared.

    python tests/benchmarks/train_scale.py

Each run checks its data and makes one update. What a list of 100 rows takes is subtracted.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DIGITS = Path(__file__).resolve().parents[3] / "shared" / "digits"
SIZES = (25_200, 252_000)


def cost(rows, folder):
    lines = itertools.cycle((DIGITS / "train.lst").read_text().splitlines(keepends=True))
    (folder / "rows.lst").write_text("".join(itertools.islice(lines, rows)))
    flags = [f"--train={folder}/rows.lst", f"--rundir={folder}/{rows}", "--iter=1", "--cachemb=0", "--noplot"]
    command = [sys.executable, "-m", "layerline", "train", "--flagsfile=../trained/tds_ctc/train.cfg", *flags]
    process = subprocess.Popen(command, cwd=DIGITS, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"core train failed on {rows} rows")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        fixed_seconds, fixed_memory = cost(100, Path(folder))
        for rows in SIZES:
            seconds, memory = cost(rows, Path(folder))
            print(
                f"{rows:7,} rows: {seconds - fixed_seconds:5.1f} s of processor time, {memory - fixed_memory:4.0f} MiB"
            )


if __name__ == "__main__":
    main()
