"""The streaming_tds network in chunks of 500 ms, as a multiple of real time.

python tests/benchmarks/streaming.py [--seconds 60]
"""

import argparse
import statistics
import time

from measuring import heading, networks, use_threads

FRAMES_A_SECOND = 100
CHUNK = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    use_threads(options.threads)

    import torch

    import layerline

    entry = networks()["streaming_tds"]
    model = layerline.build(entry["arch"], nfeat=entry["nfeat"], nlabel=entry["nlabel"]).eval()
    stream, seconds = layerline.stream(model), []
    for chunk in [*torch.randn(options.seconds * FRAMES_A_SECOND, entry["nfeat"]).split(CHUNK), None]:
        start = time.perf_counter()
        stream.finish() if chunk is None else stream.push(chunk)
        seconds.append(time.perf_counter() - start)
    print(f"{heading(options.threads)}, {options.seconds} s of audio in chunks of 500 ms")
    print(f"{options.seconds / sum(seconds):.1f} times real time (target: 5)")
    print(
        f"a chunk takes {statistics.median(seconds) * 1000:.0f} ms (median), and {max(seconds) * 1000:.0f} ms at most"
    )


if __name__ == "__main__":
    main()
