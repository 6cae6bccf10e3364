"""Tokens a second through `layerline.Hypotheses`, for GPT-2 with random weights, after a short and a long prompt.

python tests/benchmarks/steps.py [--rounds 5]
"""

import argparse
import statistics
import time
from pathlib import Path

from measuring import heading, print_table, use_threads

ARCHITECTURE = Path(__file__).parents[2] / "docs" / "examples" / "gallery" / "gpt2.arch"
PROMPTS, TOKENS = (16, 900), 40


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--backends", nargs="+", default=["torch", "onnxruntime"])
    options = parser.parse_args()
    use_threads(options.threads)

    import torch

    import layerline

    model = layerline.build(ARCHITECTURE, nlabel=50257).eval()
    ways = {
        (backend, precision): layerline.Hypotheses(model, backend=backend, precision=precision)
        for backend in options.backends
        for precision in ("fp32", "int8")
    }
    seconds = {(way, prompt): [] for way in ways for prompt in PROMPTS}
    for _ in range(options.rounds):
        for (way, prompt), times in seconds.items():
            rows, token = ways[way].restarted(), torch.ones(1, 1, dtype=torch.long)
            rows.push(token.expand(1, prompt))
            start = time.perf_counter()
            for _ in range(TOKENS):
                rows.push(token)
            times.append(time.perf_counter() - start)
    print(f"{heading(options.threads)}\n")
    table = [(*way, *(f"{TOKENS / statistics.median(seconds[way, n]):.0f}" for n in PROMPTS)) for way in ways]
    print_table(("backend", "precision", *(f"after {n} tokens" for n in PROMPTS)), table)


if __name__ == "__main__":
    main()
