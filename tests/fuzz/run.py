"""Feeds damaged files to every parser of ours, under caps on memory and time.

    python tests/fuzz/run.py --seconds 180                        # every target
    python tests/fuzz/run.py checkpoint --first 417 --inputs 1    # one input again

An input must work or raise `layerline.Error`. Anything else is a crash: another exception, a hang, memory past the
cap, or an error that only passes on an exception from our own code. Inputs follow from their number alone.
"""

import argparse
import itertools
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import layerline
from fuzz.targets import TARGETS, hub_files

MEMORY_CAP = 8 * 2**30
SECONDS_PER_INPUT = 10
PASSED_ON = re.compile(r"(rules for \S+ failed|failed to wire|importer of \S+ failed|could not be built).*")


class Hang(BaseException):
    """Not an `Exception`, which the code under test might catch."""


def on_alarm(*_):
    raise Hang(f"more than {SECONDS_PER_INPUT} s of processor time")


def outcome_of(target, number, folder):
    """The word "worked" or "refused", or else the kind of crash."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_INPUT)
    try:
        TARGETS[target](random.Random(f"{target} {number}"), folder)
    except layerline.Error as error:
        passed_on = PASSED_ON.search(str(error))
        return re.sub(r"\d+", "N", passed_on[0]) if passed_on else "refused"
    except SystemExit:
        return "refused"
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "layerline" in frame.filename] or frames
        return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "worked"


def fuzz(target, numbers, seconds, kept):
    """Whether no input crashed. The first input of each kind of crash is kept."""
    counts, end = {"worked": 0, "refused": 0}, time.monotonic() + seconds
    for number in itertools.takewhile(lambda _: time.monotonic() < end, numbers):
        with tempfile.TemporaryDirectory() as folder:
            outcome = outcome_of(target, number, Path(folder))
            if outcome not in counts:
                copy = shutil.copytree(folder, kept / f"{target}-{number}", dirs_exist_ok=True)
                print(f"{target} {number}: {outcome}; the input is in {copy}", flush=True)
        counts[outcome] = counts.get(outcome, 0) + 1
    total, worked, refused = sum(counts.values()), counts["worked"], counts["refused"]
    print(f"{target}: {total} inputs, {worked} worked, {refused} refused, {total - worked - refused} crashed")
    return total == worked + refused


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=180, help="for each target")
    parser.add_argument("--inputs", type=int, default=10**9, help="the most for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "layerline-crashes"))
    options = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    if "hub" in options.targets:
        hub_files("gpt2")  # The import would count against the first input's time.
    signal.signal(signal.SIGPROF, on_alarm)
    warnings.simplefilter("ignore")
    numbers = range(options.first, options.first + options.inputs)
    results = [fuzz(target, numbers, options.seconds, options.keep) for target in options.targets]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
