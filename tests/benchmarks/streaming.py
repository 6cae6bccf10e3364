"""The streaming_tds network in chunks of 500 ms: one stream, and sixteen in turn and together.

python tests/benchmarks/streaming.py [--rounds 7]
"""

import argparse
import statistics

from measuring import Worker, heading, networks, print_table, use_threads

FRAMES_A_SECOND, CHUNK, CHUNKS, CALLERS = 100, 50, 10, 16


def pushing(backend, precision, callers, together):
    import torch

    import layerline

    entry = networks()["streaming_tds"]
    model = layerline.build(entry["arch"], nfeat=entry["nfeat"], nlabel=entry["nlabel"]).eval()
    rounds, target = torch.randn(CHUNKS, callers, CHUNK, entry["nfeat"]), {"backend": backend, "precision": precision}
    streams = (layerline.stream if callers == 1 else layerline.streams)(model, **target)

    def push():
        for chunks in rounds:
            if callers == 1:
                streams.push(chunks[0])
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
    targets = [(backend, precision) for backend in ("torch", "onnxruntime") for precision in ("fp32", "int8")]
    workers = {(name, target): Worker(pushing, *target, *way) for name, way in ways.items() for target in targets}
    for _ in range(options.rounds):
        for worker in workers.values():
            worker.run()

    def speed(name, target):
        audio = ways[name][0] * CHUNKS * CHUNK / FRAMES_A_SECOND
        return f"{audio / statistics.median(workers[name, target].seconds):.1f}"

    print(f"{heading(options.threads)}\n")
    table = [(name, *(speed(name, target) for target in targets)) for name in ways]
    print_table(("seconds of audio a second", *map(", ".join, targets)), table)


if __name__ == "__main__":
    main()
