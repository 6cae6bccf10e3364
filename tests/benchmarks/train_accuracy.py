"""Trains recipes on the spoken digits with several seeds, and gives the word error of each last model on test.lst.

    python tests/benchmarks/train_accuracy.py [RECIPE ...] [--seeds 1 2 3] [--threads N]

It exits with 1 if a median misses its target. Needs ../shared.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
EXAMPLE = ROOT / "docs" / "examples" / "digits"
EXAMPLE_FILES = {"flagsfile": "train.cfg", "arch": "network.arch", "tokens": "tokens.txt", "lexicon": "lexicon.txt"}
RECIPES = {
    "glu_asg": (4, ["--flagsfile=../trained/glu_asg/train.cfg"]),
    "conformer_ctc": (4, ["--flagsfile=../trained/conformer_ctc/train.cfg"]),
    "tds_ctc": (18, ["--flagsfile=../trained/tds_ctc/train.cfg"]),
    "example": (1, [f"--{flag}={EXAMPLE / name}" for flag, name in EXAMPLE_FILES.items()]),
}


def core(*arguments, threads):
    command = [sys.executable, "-m", "layerline", *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    result = subprocess.run(command, cwd=SHARED / "digits", env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def error_rate(name, seed, threads):
    with tempfile.TemporaryDirectory() as folder:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        core("train", *RECIPES[name][1], f"--rundir={folder}", f"--seed={seed}", "--noplot", threads=threads)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        wer = json.loads(core("test", f"{folder}/last", "test.lst", "--json", threads=threads))["wer"]
    print(f"{name:14} seed {seed}: {wer:5.2f}% greedy, after {seconds:.0f} s of processor time", flush=True)
    return wer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(RECIPES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    missed = False
    for name in options.recipes:
        median = statistics.median(error_rate(name, seed, options.threads) for seed in options.seeds)
        print(f"{name:14} median: {median:5.2f}%, and the target is {RECIPES[name][0]}%", flush=True)
        missed |= median > RECIPES[name][0]
    sys.exit(missed)


if __name__ == "__main__":
    main()
