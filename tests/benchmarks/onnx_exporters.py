"""Our own lowering to ONNX beside `torch.onnx.export`, with time and the batch free, in one ONNX Runtime.

    pip install onnxscript
    python tests/benchmarks/onnx_exporters.py [NETWORK ...]

It gives the seconds to export and load, the time for 1,000 frames, and the difference from PyTorch at other sizes.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

from measuring import heading, networks, print_table, use_threads

FRAMES = 1000
OTHER_SIZES = ((333, 1), (334, 3), (335, 2))


def ours(model, x, folder):
    import layerline

    return layerline.compile(model, "onnxruntime")


def pytorchs(model, x, folder):
    import torch

    from layerline_plugins.backends.session import Session

    free = dict.fromkeys((0, 3), torch.export.Dim.AUTO)
    path = folder / "model.onnx"
    torch.onnx.export(model, (torch.cat([x, x]),), path, dynamic_shapes=(free,), opset_version=20, verbose=False)
    return Session(path)


def difference(run, model):
    import torch

    import layerline

    largest = 0
    for frames, rows in OTHER_SIZES:
        x = torch.randn(model.report.input.at(frames, rows)[::-1])
        expected = model(x).detach()
        try:
            y = torch.from_numpy(run(x.numpy()))
        except layerline.Error:
            return f"fails at {frames} frames"
        if y.shape != expected.shape:
            return f"wrong shape at {frames} frames"
        largest = max(largest, float((y - expected).abs().max() / expected.abs().max().clamp(min=1)))
    return f"{largest:.0e}"


def compare(entry, folder, rounds):
    import torch

    import layerline

    torch.manual_seed(0)
    model = layerline.build(entry["arch"], nfeat=entry["nfeat"], nlabel=entry["nlabel"]).eval()
    x, runs, cells = torch.randn(model.report.input.at(FRAMES, 1)[::-1]), {}, {}
    for export in (ours, pytorchs):
        start = time.perf_counter()
        try:
            runs[export] = export(model, x, folder)
        except torch.onnx.OnnxExporterError as error:
            cells[export] = ["fails", type(error).__name__, "-"]
        else:
            cells[export] = [f"{time.perf_counter() - start:.1f}"]
    times = {export: [] for export in runs}
    for _ in range(rounds + 1):
        for export, run in runs.items():
            start = time.perf_counter()
            run(x.numpy())
            times[export].append(time.perf_counter() - start)
    for export, run in runs.items():
        cells[export] += [f"{1000 * statistics.median(times[export][1:]):.0f}", difference(run, model)]
    return [cell for pair in zip(cells[ours], cells[pytorchs], strict=True) for cell in pair]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    use_threads(options.threads)
    warnings.simplefilter("ignore")
    rows = []
    for name in options.names or networks():
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *compare(networks()[name], Path(folder), options.rounds)])
    print(heading(options.threads))
    columns = [f"{what}, {who}" for what in ("export s", "run ms", "difference") for who in ("ours", "PyTorch")]
    print_table(["network", *columns], rows)


if __name__ == "__main__":
    main()
