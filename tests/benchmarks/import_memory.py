"""Peak memory and time of importing a checkpoint of 300 million parameters, and of loading its folder.

    python tests/benchmarks/import_memory.py [--millions 300]

Each figure comes from a process of its own, and is counted over that process's memory after importing torch.
It needs twice the weights in free disk space. Linux only.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from checkpoint_writer import Module, linear, pack, plain, save, sequential

TARGET = 1.5
MEASURE = """
import json, re, sys, time
from pathlib import Path
import torch, layerline, layerline.model.saving.loading
from layerline.cli.main import core

def memory(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

checkpoint, folder = sys.argv[1:]
before, start = memory("VmRSS"), time.perf_counter()
{statement}
print(json.dumps([memory("VmHWM") - before, time.perf_counter() - start]))
"""
STATEMENTS = {
    "layerline.load(checkpoint)": "layerline.load(checkpoint)",
    "core import": "core(['import', checkpoint, '-o', folder, '--overwrite'], standalone_mode=False)",
    "layerline.load(folder)": "layerline.load(folder)",
    "layerline.build, for scale": "layerline.build(Path(folder, 'network.arch'))",
}


def constant(*shape):
    return np.broadcast_to(np.float32(0.01), shape)


def networks(parameters):
    size = round(math.sqrt(parameters / 72))
    yield "72 linear maps", [linear(size, size, weight=constant(size, size)) for _ in range(72)]
    size = round(math.sqrt(parameters))
    yield "one linear map", [linear(size, size, weight=constant(size, size)), plain("ReLU")]
    size = round(math.sqrt(parameters / 24))
    wrapped = [linear(size, size, bias=False, weight=constant(0, 1)) for _ in range(24)]
    fields = [(lambda writer, own=own: writer.pointer(own), pack("iQ", 0, 0)) for own in wrapped]
    yield (
        "24 under weight norm",
        [Module("fl::WeightNorm", own, (constant(size, size), constant(size)), bases=()) for own in fields],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--millions", type=int, default=300)
    parameters = parser.parse_args().millions * 10**6
    missed = False
    print(f"{'network':22}{'step':30}{'peak / weights':>15}{'seconds':>9}")
    for name, modules in networks(parameters):
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = save(Path(scratch, "net.bin"), sequential(*modules))
            for step, statement in STATEMENTS.items():
                command = [sys.executable, "-W", "ignore", "-c", MEASURE.format(statement=statement)]
                output = subprocess.check_output([*command, checkpoint, Path(scratch, "model")], text=True)
                peak, seconds = json.loads(output.splitlines()[-1])
                missed |= peak > TARGET * 4 * parameters
                print(f"{name:22}{step:30}{peak / (4 * parameters):15.2f}{seconds:9.2f}", flush=True)
    sys.exit(f"a peak is above {TARGET} times the weights" if missed else 0)


if __name__ == "__main__":
    main()
