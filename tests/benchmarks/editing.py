"""The time from a change in an editor to its diagnostics, for the largest published architectures.

PYTHONPATH=tests python tests/benchmarks/editing.py
"""

import statistics
import tempfile
import time
from pathlib import Path

from measuring import SHARED, heading, print_table

from editor import Editor

CHANGES = 30


def main():
    paths = list((SHARED / "published").rglob("*.arch"))
    largest = sorted(paths, key=lambda path: len(path.read_text().splitlines()))[-3:]
    rows = []
    for path in reversed(largest):
        text, row = path.read_text(), [path.name, len(path.read_text().splitlines())]
        for settings in {"nfeat": 80, "nlabel": 10_000}, None:
            with tempfile.TemporaryDirectory() as folder, Editor(Path(folder), settings=settings) as editor:
                editor.open(text)
                times = []
                for number in range(CHANGES):
                    start = time.perf_counter()
                    editor.change(f"DO 0.{number}\n{text}")
                    times.append(1000 * (time.perf_counter() - start))
            row.append(f"{statistics.median(times):.0f} ({max(times):.0f})")
        rows.append(row)
    print(f"{heading(1)}\n")
    print_table(("median (most), ms", "lines", "sizes known", "unknown"), rows)


if __name__ == "__main__":
    main()
