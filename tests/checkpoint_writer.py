"""Writes checkpoints as Flashlight does, for the releases and faults of which no real file is at hand.

Arrays are given with the stored sizes reversed. Containers do not list their children's parameters again.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

NEW = 0x80000000
TYPES = {"float32": 0, "float64": 2, "int32": 5, "float16": 12}


@dataclass(eq=False)
class Module:
    """`fields` write the class's own fields: each is bytes, or a function of the writer."""

    name: str
    fields: tuple = ()
    parameters: tuple = ()
    children: list | None = None
    bases: tuple = ("UnaryModule",)
    version: int = 0


class Writer:
    def __init__(self, file, sizes_as_list=False):
        self.write = file.write
        self.sizes_as_list = sizes_as_list
        self.versions, self.names, self.objects = set(), {}, {}

    def version(self, name, version=0):
        if name not in self.versions:
            self.versions.add(name)
            self.write(pack("I", version))

    def is_new(self, *key):
        new = key not in self.objects
        self.write(pack("I", self.objects.setdefault(key, len(self.objects) + 1) | NEW * new))
        return new

    def array(self, array):
        self.version("array")
        sizes = array.shape[::-1]
        if self.sizes_as_list:
            self.version("Shape")
            self.write(listed("q", sizes))
        else:
            self.write(pack("4q", *sizes, *[1] * (4 - len(sizes))))
        self.write(pack("iQ", TYPES[array.dtype.name], math.prod(sizes) * array.itemsize))
        self.write(array.tobytes())

    def variable(self, array):
        self.version("Variable")
        if self.is_new("data", id(array)):
            self.version("SharedData")
            self.array(array)
        if self.is_new("gradient", id(array)):
            self.version("SharedGrad")
            self.write(b"\x01")

    def pointer(self, module, declared=False):
        if declared:
            self.write(pack("I", 0x40000000))
        elif module.name in self.names:
            self.write(pack("I", self.names[module.name]))
        else:
            self.names[module.name] = len(self.names) + 1
            self.write(pack("I", len(self.names) | NEW) + string(module.name))
        if self.is_new("module", id(module)):
            self.module(module)

    def module(self, module):
        self.version(module.name.rpartition("::")[2], module.version)
        for base in (*module.bases, "Module"):
            self.version(base)
        self.write(pack("Q", len(module.parameters)))
        for array in module.parameters:
            self.variable(array)
        self.write(b"\x00")
        if module.children is not None:
            self.write(pack("Q", len(module.children)))
            for child in module.children:
                self.pointer(child)
            self.write(pack("Q", 0))
        for own in module.fields:
            own(self) if callable(own) else self.write(own)


def pack(layout, *values):
    return struct.pack(f"<{layout}", *values)


def string(text):
    return pack("Q", len(text.encode())) + text.encode()


def listed(layout, items):
    return pack("Q", len(items)) + b"".join(pack(layout, *np.atleast_1d(item)) for item in items)


def save(path, *modules, record=None, version=None, **options):
    """A bare network; with `version` a language model; with `record` a training run, its criterion second."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        if version or record:
            file.write(string(version or "0.1"))
        if record:
            file.write(pack("Q", len(record)) + b"".join(string(key) + string(text) for key, text in record.items()))
        for module in modules:
            writer.pointer(module)
    return path


def run_record(timestamp="2022-01-05, 10:00:00", **flags):
    gflags = "".join(f"--{name}={value}\n" for name, value in flags.items())
    return {"gflags": gflags, "timestamp": timestamp, "hostname": "gpu-17", "username": "jdoe"}


def values(*shape, dtype=np.float32):
    return np.random.default_rng(math.prod(shape)).uniform(-0.5, 0.5, shape).astype(dtype)


def container(name, children, *fields, parameters=(), bases=("Container",), version=0):
    return Module(name, fields, parameters, list(children), bases, version)


def sequential(*children):
    return container("fl::Sequential", children)


def plain(name, layout="", *fields):
    return Module(f"fl::{name}", (pack(layout, *fields),))


def linear(inputs, outputs, bias=True, weight=None):
    weight = values(inputs, outputs) if weight is None else weight
    return Module("fl::Linear", (pack("ii?", inputs, outputs, bias),), (weight, values(outputs))[: 1 + bias])


def convolution(inputs, outputs, kx, ky=1, *, px=0, py=0, groups=1, version=1):
    fields = pack("8i", inputs, outputs, kx, ky, 1, 1, px, py) + pack("2i", 1, 1) * version + pack("?i", True, groups)
    parameters = values(outputs, inputs // groups, ky, kx), values(1, outputs, 1, 1)
    return Module("fl::Conv2D", (fields,), parameters, version=version)


def layer_norm(kept, epsilon=1e-5, size=-1, version=1):
    fields = listed("i", kept) + pack("d?", epsilon, True) + pack("i", size) * version
    return Module("fl::LayerNorm", (fields,), (values(abs(size)), values(abs(size)) + 1), version=version)


def residual(children, skips, scales=None):
    """`skips` maps `(a, b)` to the index of the projection among the children, or -1."""
    ends = sorted({b for _, b in skips})
    arrivals = [pack("i", end - 1) + listed("ii", [(a, i) for (a, b), i in skips.items() if b == end]) for end in ends]
    factors = pack("Q", len(scales or {})) + b"".join(pack("if", b - 1, scale) for b, scale in (scales or {}).items())
    projections = listed("i", [index for index in skips.values() if index != -1])
    return container("fl::Residual", children, pack("Q", len(ends)), *arrivals, factors, projections)


def criterion(name, *fields, parameters=()):
    return container(name, [], *fields, parameters=parameters, bases=("SequenceCriterion", "Container"))


def ctc(namespace="fl::pkg::speech"):
    return criterion(f"{namespace}::ConnectionistTemporalClassificationCriterion", pack("i", 4))
