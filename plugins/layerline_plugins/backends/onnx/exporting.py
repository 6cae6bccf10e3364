"""A model to an ONNX file that has been compared with PyTorch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import torch

import layerline
from layerline import Error, Model, Program, Shape
from layerline.files import StrPath, writing_file

from ..onnxruntime_backend import OnnxRuntimeBackend
from ..session import Session
from .comparing import Reference, Trial, largest_difference, relative_error, trials
from .graph import Array, Graph, Port
from .lowering import unrounded
from .operations.table import Entry
from .rounding import MOST_ERROR, rounded
from .session import GraphSession

# Protocol buffers end at 2 GiB. The rest is for the nodes and the metadata.
MOST_INLINE_BYTES = 2_000_000_000


@attrs.frozen
class ExportResult:
    """`difference` is the largest in float32, and the relative error at a lower precision.

    `float_share` is the share of the products, by size, that compute in float32 although their weights are int8.
    """

    files: dict[str, int]
    ports: tuple[Port, ...]
    lengths: int
    difference: float
    float_share: float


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


@contextmanager
def exported(
    model: Model,
    path: StrPath,
    metadata: dict[str, str],
    *,
    precision: str,
    most_error: float | None,
    features: bool,
    overwrite: bool,
) -> Iterator[ExportResult]:
    """Write and check the file. It takes the name `path` only if the block ends well."""
    operations = OnnxRuntimeBackend.with_plugins(model.architecture.plugins).operations
    program, reference, length_for = (_capture_with_front_end if features else _capture_network)(model, operations)
    graph, float_share = unrounded(program, operations, precision), 0.0
    tried = trials(program, model, reference, length_for, torch.clone if features else _rescaler(model))
    if precision != "fp32":
        checked_error(GraphSession(graph).outputs, tried, path, "fp32", None)
        graph, float_share = rounded(graph, precision, tried, most_error)
    ports, staging = (*graph.inputs, *graph.outputs), staged_graph(graph, path, metadata, overwrite)
    del graph
    with staging as (session, files):
        difference = checked_error(session.outputs, tried, path, precision, most_error)
        del session
        yield ExportResult(files, ports, len(tried), difference, float_share)


@contextmanager
def staged_graph(
    graph: Graph, path: StrPath, metadata: dict[str, str], overwrite: bool
) -> Iterator[tuple[Session, dict[str, int]]]:
    """Gives a session on the written graph, and the size of each file. They get their names if the block ends well."""
    with ExitStack() as stack:
        staged = stack.enter_context(writing_file(path, overwrite=overwrite))
        files, weights = {str(path): staged}, staged.with_name(f"{staged.name}.data")
        if sum(array.nbytes for array in graph.constants.values()) > MOST_INLINE_BYTES:
            # This is entered last, so the weights have their name before the file that refers to them.
            beside = Path(path).resolve().with_name(weights.name)
            staged_weights = stack.enter_context(writing_file(beside, overwrite=overwrite))
            files[str(beside)] = weights
        graph.write(staged, weights if len(files) > 1 else None, metadata)
        del graph
        yield Session(staged), {shown: file.stat().st_size for shown, file in files.items()}
        if len(files) > 1:
            weights.replace(staged_weights)


def checked_error(
    run: Callable[..., list[Array]], tried: list[Trial], path: StrPath, precision: str, most_error: float | None
) -> float:
    """The largest difference from PyTorch or, at a lower precision, the relative error. Too much is an `Error`."""
    if precision == "fp32":
        try:
            return largest_difference(run, tried)
        except Error as error:
            raise Error(
                f"nothing was written, since the exported graph is wrong: {error}",
                place=path,
                help="a layer's forward must not branch on a length, since one graph has to serve them all",
            ) from None
    if not (difference := relative_error(run, tried)) <= (limit := most_error or MOST_ERROR):
        raise Error(
            f"nothing was written, since at {precision} the results differ from PyTorch's by {difference:.1%}, "
            f"and the limit is {100 * limit:g}%",
            place=path,
            help="use --precision bf16, or leave it out" if precision == "int8" else "leave out --precision",
        )
    return difference


def _rescaler(model: Model) -> Callable[[torch.Tensor], torch.Tensor]:
    """Gives standard normal values the mean and the deviation that the model expects, if it standardises its input."""
    statistics = dict(model.scaling.input.named_buffers()) if model.scaling else {}
    return (lambda x: x * statistics["deviation"] + statistics["mean"]) if statistics else torch.clone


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
        attrs.evolve(program, input_name="samples"),
        _reference(model, front),
        lambda frames: features.samples(frames) + 7 * frames % features.hop,
    )
