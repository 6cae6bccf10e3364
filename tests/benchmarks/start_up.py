"""Time and peak memory of a whole `core transcribe` of one sentence, with an empty cache and with a filled one.

python tests/benchmarks/start_up.py [MODEL ...] [--rounds 7]
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import SHARED, heading, print_table, use_threads
from scaling import CORE, cost

MODELS = "hf:facebook/wav2vec2-base-960h", "hf:nvidia/parakeet-ctc-0.6b"


def measured(model, precision, rounds, cache):
    os.environ["LAYERLINE_CACHE"] = cache
    sentence = SHARED / "sentences" / (SHARED / "sentences" / "en.lst").read_text().split()[1]
    command = *CORE, "transcribe", model, sentence, f"--precision={precision}"
    first = cost(*command)[2]
    pairs = [(cost(*command), cost(sys.executable, "-c", "import torch")) for _ in range(rounds)]
    ours, torch = (statistics.median(own[2] for own in column) for column in zip(*pairs, strict=True))
    # The other entry is the voice detector.
    weights = max(path.stat().st_size for path in Path(cache).glob("*/*/weights")) / 2**20
    peak = max(own[1] for own, _ in pairs)
    return model, precision, f"{first:.1f}", f"{ours:.2f}", f"{ours / torch:.2f}", f"{peak:.0f}", f"{weights:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    use_threads(2)
    print(f"{heading(2)}\n")
    rows = []
    for model in options.models:
        for precision in "fp32", "int8":
            with tempfile.TemporaryDirectory() as cache:
                rows.append(measured(model, precision, options.rounds, cache))
    header = "first run, s", "later runs, s", "times `import torch`", "peak, MiB", "cached weights, MiB"
    print_table(("model", "precision", *header), rows)


if __name__ == "__main__":
    main()
