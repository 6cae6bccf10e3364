"""The five benchmark networks on 1,000 frames: the eager module, every installed backend and `auto`, side by side.

    python tests/benchmarks/inference.py [--networks tds conformer] [--runners eager auto auto:int8] [--profile]

Each time is a multiple of what the network's GFLOP take at the rate of a bare 2048 x 2048 product in ONNX Runtime.
Every runner has a process of its own. They take turns, the bare product among them, and the median counts.
"""

import argparse
import collections
import json
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from measuring import Worker, heading, networks, print_table, processor, use_threads

FRAMES = 1000
SIDE = 2048


def bare_product():
    """One factor is a constant, which ONNX Runtime packs beforehand. That is the faster form, and so the stricter."""
    import numpy as np

    from layerline_plugins.backends.onnx.graph import Graph, Port
    from layerline_plugins.backends.onnx.session import GraphSession

    a, b = np.random.default_rng(0).standard_normal((2, SIDE, SIDE), dtype=np.float32)
    graph = Graph([Port("a", a.dtype, a.shape)], ["c"])
    graph.add_output(graph.add("MatMul", "a", graph.constant(b)), Port("c", a.dtype, a.shape))
    session = GraphSession(graph)
    return lambda: session(a)


def saved(entry, folder):
    import torch

    import layerline

    torch.manual_seed(0)
    warnings.simplefilter("ignore", layerline.ArchitectureWarning)
    model = layerline.build(entry["arch"], nfeat=entry["nfeat"], nlabel=entry["nlabel"])
    return lambda: model.save(folder)


def loaded(folder):
    import torch

    import layerline

    model = layerline.load(folder)
    return model, torch.randn(model.report.input.at(FRAMES, 1)[::-1], generator=torch.Generator().manual_seed(0))


def runner(folder, name):
    import torch

    import layerline

    model, x = loaded(folder)
    if name == "eager":
        return torch.inference_mode()(lambda: model(x))
    run, array = layerline.compile(model, *name.split(":")), x.numpy()
    return lambda: run(array)


def profile(folder, precision):
    """Where ONNX Runtime spends its time, by kind of node."""
    import onnxruntime

    import layerline
    from layerline_plugins.backends.onnx.lowering import lowered
    from layerline_plugins.backends.onnx.operations import OPERATIONS
    from layerline_plugins.backends.onnx.session import GraphSession

    model, x = loaded(folder)
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    run = GraphSession(lowered(layerline.capture(model, keep=OPERATIONS), OPERATIONS, precision), options)
    for _ in range(5):
        run(x.numpy())
    times = collections.defaultdict(list)
    for event in json.loads(Path(run.session.end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time"):
            times[event["args"]["op_name"], event["name"]].append(event["dur"] / 1000)
    spent, counts = collections.Counter(), collections.Counter(op for op, _ in times)
    for (op, _), milliseconds in times.items():
        spent[op] += statistics.median(milliseconds)
    rows = [(op, counts[op], f"{ms:.1f}", f"{ms / spent.total():.1%}") for op, ms in spent.most_common(12)]
    print_table((f"node ({precision})", "count", "ms", "share"), rows)
    return lambda: None


def installed_backends():
    listing = subprocess.run([sys.executable, "-m", "layerline", "list-backends", "--json"], capture_output=True)
    names = [entry["name"] for entry in json.loads(listing.stdout) if entry["available"]]
    return sorted(names, key=lambda name: name == "auto")


def measure(name, entry, folder, options):
    bare = Worker(bare_product)
    workers = {own: Worker(runner, folder, own) for own in options.runners}
    for _ in range(options.rounds):
        for worker in (bare, *workers.values()):
            worker.run()
    for worker in (bare, *workers.values()):
        worker.close()

    rate = 2 * SIDE**3 / 1e9 / statistics.median(bare.seconds)
    medians = {own: statistics.median(worker.seconds) for own, worker in workers.items()}
    multiples = {own: seconds * rate / entry["gflop"] for own, seconds in medians.items()}
    print(f"{name}: {entry['gflop']} GFLOP; the bare product runs at {rate:.0f} GFLOP/s\n")
    rows = [
        (
            own,
            f"{multiples[own]:.2f}",
            f"{medians[own] * 1000:.0f}",
            f"{min(worker.seconds) * 1000:.0f} to {max(worker.seconds) * 1000:.0f}",
            f"{worker.first:.1f}",
            f"{worker.peak:.0f}",
        )
        for own, worker in workers.items()
    ]
    print_table(("runner", "multiple", "ms", "range", "first result, s", "peak, MB"), rows)
    return multiples


def summary(name, entry, multiples):
    target, auto = entry.get(processor()[1], {}).get("target"), multiples.get("auto")
    verdict = "" if None in (target, auto) else "met" if auto <= target else "missed"
    gain = f"{auto / multiples['auto:int8']:.2f}" if auto and "auto:int8" in multiples else ""
    return name, *(f"{multiple:.2f}" for multiple in multiples.values()), f"{target or ''} {verdict}", gain


def main():
    entries = networks()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--networks", nargs="+", choices=list(entries), default=list(entries))
    parser.add_argument("--runners", nargs="+", help="eager, or BACKEND[:PRECISION] (default: all, and auto:int8)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--profile", nargs="?", const="fp32", metavar="PRECISION", help="also profile ONNX Runtime")
    options = parser.parse_args()
    options.runners = options.runners or ["eager", *installed_backends(), "auto:int8"]
    use_threads(options.threads)
    print(f"{heading(options.threads)}, {FRAMES:,} frames, median of {options.rounds} interleaved runs\n")

    rows = []
    for name in options.networks:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / name
            Worker(saved, entries[name], folder).close()
            rows.append(summary(name, entries[name], measure(name, entries[name], folder, options)))
            if options.profile:
                Worker(profile, folder, options.profile).close()
    print_table(("network", *options.runners, "target of auto", "gain of int8"), rows)


if __name__ == "__main__":
    main()
