"""The streaming_tds network in chunks of 500 ms: one stream, and sixteen in turn and together.

python tests/benchmarks/streaming.py [--rounds 7]
"""

import argparse
import statistics

from measuring import Worker, heading, networks, print_table, use_threads

FRAMES_A_SECOND, CHUNK, CHUNKS, CALLERS = 100, 50, 10, 16


def pushing(precision, callers, together):
    import torch

    import layerline

    entry = networks()["streaming_tds"]
    model = layerline.build(entry["arch"], nfeat=entry["nfeat"], nlabel=entry["nlabel"]).eval()
    streams, rounds = layerline.streams(model, precision=precision), torch.randn(CHUNKS, callers, CHUNK, entry["nfeat"])
    single = layerline.stream(model, precision=precision)

    def push():
        for chunks in rounds:
            if callers == 1:
                single.push(chunks[0])
            elif together:
                streams.push(dict(enumerate(chunks)))
            else:
                for key, chunk in enumerate(chunks):
                    streams.push({key: chunk})

    return push


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    use_threads(options.threads)
    ways = {"one stream": (1, False), f"{CALLERS} in turn": (CALLERS, False), f"{CALLERS} together": (CALLERS, True)}
    precisions = "fp32", "int8"
    workers = {(name, own): Worker(pushing, own, *way) for name, way in ways.items() for own in precisions}
    for _ in range(options.rounds):
        for worker in workers.values():
            worker.run()

    def speed(name, precision):
        return ways[name][0] * CHUNKS * CHUNK / FRAMES_A_SECOND / statistics.median(workers[name, precision].seconds)

    print(f"{heading(options.threads)}\n")
    rows = [(name, *(f"{speed(name, own):.1f}" for own in precisions)) for name in ways]
    print_table(("seconds of audio a second", *precisions), rows)


if __name__ == "__main__":
    main()
