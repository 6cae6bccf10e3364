"""A model to an ONNX file that has been compared with PyTorch."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import torch

import layerline
from layerline import Error, Model, Program, Shape
from layerline.files import StrPath, writing_file

from ..session import Session
from .backend import OnnxRuntimeBackend
from .comparing import Reference, largest_difference, trials
from .graph import Port
from .lowering import lowered
from .metadata import metadata_of
from .operations.table import Entry
from .session import GraphSession

# Protocol buffers end at 2 GiB. The rest is for the nodes and the metadata.
MOST_INLINE_BYTES = 2_000_000_000


@attrs.frozen
class ExportResult:
    files: dict[str, int]
    ports: tuple[Port, ...]
    lengths: int
    difference: float


class SamplesToInput(torch.nn.Module):
    """Samples `(B, N)` to the network's input."""

    def __init__(self, features: Any, shape: Shape) -> None:
        super().__init__()
        if shape.time is None or shape.batch is None:
            raise Error(f"--features needs an input with T and B in it, such as T,NFEAT,1,B, and this one is {shape}")
        self.features = features
        self.fixed = [size for size in reversed(shape.sizes) if isinstance(size, int)]
        self.places = 3 - shape.batch, 3 - shape.time
        if self.fixed[0] * self.fixed[1] != features.nfeat:
            raise Error(f"the feature settings give {features.nfeat} features, and the input is {shape}")

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        frames = self.features(samples.float()).to(samples.dtype)
        return torch.unflatten(frames, 2, self.fixed).movedim((0, 1), self.places)


def export_model(
    model: Model, path: StrPath, *, precision: str, features: bool, tokens: str | None, overwrite: bool
) -> ExportResult:
    with ExitStack() as stack:
        staged = stack.enter_context(writing_file(path, overwrite=overwrite))
        metadata = metadata_of(model, tokens, precision)
        operations = OnnxRuntimeBackend.with_plugins(model.architecture.plugins).operations
        program, reference, length_for = (_capture_with_front_end if features else _capture_network)(model, operations)
        name = "samples" if features else "input"
        graph = lowered(program, operations, precision, name)
        files, weights = {str(path): staged}, staged.with_name(f"{staged.name}.data")
        if sum(array.nbytes for array in graph.constants.values()) > MOST_INLINE_BYTES:
            # This is entered last, so the weights have their name before the file that refers to them.
            beside = Path(path).resolve().with_name(weights.name)
            staged_weights = stack.enter_context(writing_file(beside, overwrite=overwrite))
            files[str(beside)] = weights
        graph.write(staged, weights if len(files) > 1 else None, metadata)
        ports = *graph.inputs, *graph.outputs
        del graph

        tried = trials(program, model.report, reference, length_for)
        try:
            if precision != "fp32":
                largest_difference(GraphSession(lowered(program, operations, "fp32", name)).outputs, tried, exact=True)
            difference = largest_difference(Session(staged).outputs, tried, exact=precision == "fp32")
        except Error as error:
            raise Error(
                f"nothing was written, since the exported graph is wrong: {error}",
                place=path,
                help="a layer's forward must not branch on a length, since one graph has to serve them all",
            ) from None
        sizes = {shown: file.stat().st_size for shown, file in files.items()}
        if len(files) > 1:
            weights.replace(staged_weights)
    return ExportResult(sizes, ports, len(tried), difference)


Captured = tuple[Program, Reference, Callable[[int], int]]


def _capture_network(model: Model, operations: Mapping[str, Entry]) -> Captured:
    program = layerline.capture(model, keep=operations, outputs=True)
    return program, _reference(model, torch.nn.Identity()), lambda frames: frames


def _reference(model: Model, front: torch.nn.Module) -> Reference:
    def run(x: torch.Tensor, *further: torch.Tensor) -> list[torch.Tensor]:
        inputs = dict(zip(model.architecture.inputs, further, strict=True))
        return list(model(front(x), inputs=inputs, taps=["", *model.architecture.outputs]).values())

    return run


def _capture_with_front_end(model: Model, operations: Mapping[str, Entry]) -> Captured:
    features = next(iter(model.architecture.plugins.call("export_front_end", model=model)), None)
    if features is None:
        raise Error("the model has no feature settings, so it cannot take audio; leave out --features")
    front, timing = SamplesToInput(features, model.report.input), model.report.timing
    usual = max(200, 4 * (timing.shortest or 1), 8 * round(timing.stride or 1))
    frames = min(usual, (timing.longest or usual + 1) - 1)
    program = layerline.capture(model, (2, features.samples(frames)), keep=operations, front=front, outputs=True)
    return (
        program,
        _reference(model, front),
        lambda frames: features.samples(frames) + 7 * frames % features.hop,
    )
