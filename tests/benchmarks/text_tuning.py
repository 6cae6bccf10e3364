"""MiniLM, tuned with default settings, against a network from nothing, on a small set of texts.

The task is to tell from the first paragraph of a docstring which package of Python's standard library it is from.

python tests/benchmarks/text_tuning.py [--rows 30]
"""

import argparse
import ast
import csv
import json
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from measuring import print_table

PACKAGES = "asyncio", "email", "http", "importlib", "logging", "unittest"
TEST_ROWS = 40
MEAN_OF_WORDS = "E 64 NTOKEN\nDO 0.2\nL 64 NLABEL\n"


def summaries(package):
    texts = set()
    for path in Path(sysconfig.get_path("stdlib"), package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and ast.get_docstring(node):
                texts.add(" ".join(ast.get_docstring(node).split("\n\n")[0].split()))
    return sorted(text for text in texts if 4 <= len(text.split()) <= 40)


def write_tables(folder, rows):
    drawn = {package: random.Random(0).sample(summaries(package), TEST_ROWS + rows) for package in PACKAGES}
    for name, part in ("test", slice(TEST_ROWS)), ("train", slice(TEST_ROWS, None)):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            table = [(text, package) for package, texts in drawn.items() for text in texts[part]]
            csv.writer(file).writerows([("text", "label"), *table])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=30, help="training rows for each package")
    starts = {
        "MiniLM": ["--init", "hf:sentence-transformers/all-MiniLM-L6-v2"],
        "from nothing": ["--arch", "words.arch", "--columns", "text:text:unit=words,label:text"],
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:

        def core(*arguments):
            command = [sys.executable, "-m", "layerline", *arguments]
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        write_tables(Path(folder), parser.parse_args().rows)
        Path(folder, "words.arch").write_text(MEAN_OF_WORDS)
        for name, options in starts.items():
            start = time.perf_counter()
            core("train", *options, "--train", "train.csv", "--rundir", name)
            seconds = time.perf_counter() - start
            error = json.loads(core("test", f"{name}/best", "test.csv", "--json"))["error"]
            table.append((name, f"{error:.1f}", f"{seconds:.0f}"))
    print_table(("", "error, %", "training, s"), table)


if __name__ == "__main__":
    main()
