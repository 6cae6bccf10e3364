"""Layerline turns a text file with one layer a line into a checked PyTorch model."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import files, text
from .analysis.report import Report
from .analysis.steps import Step
from .analysis.timing import Timing
from .api import build, check, check_text, load, parse, read, rebuild, register
from .contract.arguments import Axis, Lines, Many, NameIn, NonNegative, Padding, Positive, Probability, Range, Stride
from .contract.faults import LayerError, LayerWarning
from .contract.join import Join
from .contract.layer import Layer, Pointwise
from .contract.names import Reference
from .contract.reach import Reach, Window
from .contract.shape import CHANNELS, FEATURES, TIME, WIDTH, Shape
from .contract.sizes import Size
from .contract.wiring import Wire, part_name
from .cpus import cpu_count
from .diagnostics import Diagnostic, Edit, Place
from .errors import (
    ArchitectureError,
    ArchitectureWarning,
    Error,
    InputError,
    PluginError,
    UnknownNameError,
    describe,
    warn,
)
from .extras import import_extra
from .language.architecture import Architecture
from .language.definitions import keywords_from
from .model.block import Block
from .model.changes import Changes, RebuildNote
from .model.dependencies import depend_on
from .model.saved import Importer, ImportNote, Saved
from .registry.entry import Entry
from .registry.hooks import hookimpl, hookspec, require_interface
from .registry.plugins import Plugins, default_plugins
from .registry.registry import Registry

if TYPE_CHECKING:
    import torch

    from . import checks
    from .arrays.backend import ArrayBackend
    from .caching.model_cache import ModelCache
    from .caching.stored import StoredProgram
    from .capturing.capture import capture
    from .capturing.formulas import Formula
    from .capturing.program import Node, Program
    from .data.reader import ReaderSpec
    from .model.evaluation import Evaluation, evaluating
    from .model.frames import Frames
    from .model.model import Model, device_of
    from .model.profiling import Profile, profile
    from .model.rebuilding import carry_weights
    from .model.scaling import Scaling
    from .model.weights_file import read_weights
    from .runner.backend import Backend
    from .runner.compiling import Runner, compile
    from .streaming.hypotheses import Hypotheses
    from .streaming.stream import Stream, stream
    from .streaming.streams import Streams, streams

layers: Registry[type[Layer]] = Registry("layers", default_plugins)
activations: "Registry[Callable[..., torch.nn.Module]]" = Registry("activations", default_plugins)
readers: Registry[Any] = Registry("readers", default_plugins)
backends: Registry[Any] = Registry("backends", default_plugins)

# These names need torch or NumPy, so they are imported on first use.
_LAZY = {
    "ArrayBackend": ".arrays.backend",
    "ModelCache": ".caching.model_cache",
    "StoredProgram": ".caching.stored",
    "Program": ".capturing.program",
    "Node": ".capturing.program",
    "Formula": ".capturing.formulas",
    "Runner": ".runner.compiling",
    "capture": ".capturing.capture",
    "evaluating": ".model.evaluation",
    "Evaluation": ".model.evaluation",
    "device_of": ".model.model",
    "Hypotheses": ".streaming.hypotheses",
    "read_weights": ".model.weights_file",
    "Backend": ".runner.backend",
    "ReaderSpec": ".data.reader",
    "Stream": ".streaming.stream",
    "compile": ".runner.compiling",
    "stream": ".streaming.stream",
    "Streams": ".streaming.streams",
    "streams": ".streaming.streams",
    "Frames": ".model.frames",
    "Model": ".model.model",
    "Profile": ".model.profiling",
    "profile": ".model.profiling",
    "Scaling": ".model.scaling",
    "carry_weights": ".model.rebuilding",
}
_LAZY_MODULES = ("checks",)

__all__ = [
    "CHANNELS",
    "FEATURES",
    "TIME",
    "WIDTH",
    "Architecture",
    "ArchitectureError",
    "ArchitectureWarning",
    "ArrayBackend",
    "Axis",
    "Backend",
    "Block",
    "Changes",
    "Diagnostic",
    "Edit",
    "Entry",
    "Error",
    "Evaluation",
    "Formula",
    "Frames",
    "Hypotheses",
    "ImportNote",
    "Importer",
    "InputError",
    "Join",
    "Layer",
    "LayerError",
    "LayerWarning",
    "Lines",
    "Many",
    "Model",
    "ModelCache",
    "NameIn",
    "Node",
    "NonNegative",
    "Padding",
    "Place",
    "PluginError",
    "Plugins",
    "Pointwise",
    "Positive",
    "Probability",
    "Profile",
    "Program",
    "Range",
    "Reach",
    "ReaderSpec",
    "RebuildNote",
    "Reference",
    "Registry",
    "Report",
    "Runner",
    "Saved",
    "Scaling",
    "Shape",
    "Size",
    "Step",
    "StoredProgram",
    "Stream",
    "Streams",
    "Stride",
    "Timing",
    "UnknownNameError",
    "Window",
    "Wire",
    "activations",
    "backends",
    "build",
    "capture",
    "carry_weights",
    "check",
    "check_text",
    "checks",
    "compile",
    "cpu_count",
    "default_plugins",
    "depend_on",
    "describe",
    "device_of",
    "evaluating",
    "files",
    "hookimpl",
    "hookspec",
    "import_extra",
    "keywords_from",
    "layers",
    "load",
    "parse",
    "part_name",
    "profile",
    "read",
    "read_weights",
    "readers",
    "rebuild",
    "register",
    "require_interface",
    "stream",
    "streams",
    "text",
    "warn",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
