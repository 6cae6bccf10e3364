"""A list of ONNX nodes that passes can rewrite, with its constants as NumPy arrays beside it."""

import copy
import itertools
import json
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import onnx
from numpy.typing import NDArray

from ..session import IN_PLACE

OPSET = 20
_IR_VERSION = 9
_MOST_INLINE_BYTES = 4096

Array = NDArray[Any]


class Unsupported(Exception):
    """An operation has a form that ONNX cannot express. The message completes "OPERATION ...", as "with a stride"."""


@attrs.define(eq=False)
class OnnxNode:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = attrs.field(factory=dict)
    line: int | None = None
    """The architecture's line. The features in front of a network have none."""

    def as_proto(self) -> onnx.NodeProto:
        name = f"line{self.line}/{self.outputs[0]}" if self.line else self.outputs[0]
        return onnx.helper.make_node(self.op, self.inputs, self.outputs, name, **self.attributes)


@attrs.frozen
class Port:
    """The graph's input or output. A size is a number, or the name of a free one."""

    name: str
    dtype: np.dtype[Any]
    sizes: tuple[int | str, ...]

    def as_proto(self) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(self.name, element_type(self.dtype), self.sizes)


class Graph:
    """Nodes in an order in which they can run. Asking twice for the same node or small constant gives the first."""

    def __init__(self, inputs: Sequence[Port], output_names: Collection[str]) -> None:
        self.inputs = inputs
        self.outputs: list[Port] = []
        self._port_names = {*(port.name for port in inputs), *output_names}
        self.line: int | None = None
        """The line of the nodes that are added next."""
        self.nodes: list[OnnxNode] = []
        self.constants: dict[str, Array] = {}
        self.windows: set[str] = set()
        """The results of `Gather` that hold a convolution's windows, as `(rows, frames, kernel, channels)`."""
        self.in_place: dict[str, str] = {}
        """The outputs that may be given the memory of an input, and that input."""
        self._known: dict[Hashable, list[str]] = {}
        self._numbers = itertools.count()

    def copy(self) -> "Graph":
        """A graph that a pass can rewrite without changing this one. The two share their arrays."""
        graph = copy.copy(self)
        graph.nodes, graph.outputs, graph.constants = list(self.nodes), list(self.outputs), dict(self.constants)
        graph._known = dict(self._known)
        return graph

    def fresh(self, stem: str) -> str:
        return next(name for number in self._numbers if (name := f"{stem}_{number}") not in self._port_names)

    def constant(self, array: Array) -> str:
        # Tied weights are known by their place in memory, which stays theirs while `constants` holds them.
        content = (array.ctypes.data, array.strides) if is_large(array) else array.tobytes()
        stem = "weight" if is_large(array) else "constant"
        [name] = self._known.setdefault((array.dtype, array.shape, content), [self.fresh(stem)])
        self.constants[name] = array
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs."""
        key = op, count, inputs, repr(attributes)
        if key not in self._known:
            self._known[key] = [self.fresh(op) for _ in range(count)]
            self.nodes.append(OnnxNode(op, list(inputs), list(self._known[key]), attributes, self.line))
        return self._known[key]

    def add_output(self, name: str, output: Port) -> None:
        self.outputs.append(output)
        self.nodes.append(OnnxNode("Identity", [name], [output.name]))

    def write_in_place(self, output: str, overwritten: str) -> None:
        """Have the node that computes an output write straight to it, so that binding it to an input copies nothing."""
        copy = next(node for node in self.nodes if node.outputs == [output])
        self.nodes.remove(copy)
        for node in self.nodes:
            for names in node.inputs, node.outputs:
                names[:] = [output if name == copy.inputs[0] else name for name in names]
        self.in_place[output] = overwritten

    def prune(self) -> None:
        """Drop whatever no output needs."""
        needed, kept = {port.name for port in self.outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        self.nodes = kept[::-1]
        self.constants = {name: array for name, array in self.constants.items() if name in needed}
        self._known.clear()

    def producers(self) -> dict[str, OnnxNode]:
        return {name: node for node in self.nodes for name in node.outputs}

    def uses(self) -> Counter[str]:
        return Counter(name for node in self.nodes for name in node.inputs)

    def as_proto(self, weights_file: str | None = None) -> onnx.ModelProto:
        """With `weights_file`, the large constants are only referred to, at the places that `offsets` gives."""
        helper = onnx.helper
        nodes = [node.as_proto() for node in self.nodes]
        inputs, outputs = ([port.as_proto() for port in own] for own in (self.inputs, self.outputs))
        model = helper.make_model(
            helper.make_graph(nodes, "network", inputs, outputs),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="Layerline",
        )
        if self.in_place:
            model.metadata_props.add(key=IN_PLACE, value=json.dumps(self.in_place))
        offsets = self.offsets() if weights_file else {}
        for name, array in self.constants.items():
            tensor = model.graph.initializer.add(name=name, data_type=element_type(array.dtype), dims=array.shape)
            if name in offsets:
                tensor.data_location = onnx.TensorProto.EXTERNAL
                for key, value in (("location", weights_file), ("offset", offsets[name]), ("length", array.nbytes)):
                    tensor.external_data.add(key=key, value=str(value))
            else:
                tensor.raw_data = array.tobytes()
        return model

    def write(self, path: Path, weights: Path | None, metadata: dict[str, str] | None = None) -> None:
        """Write the graph and, if `weights` names a file beside it, the large constants there."""
        proto = self.as_proto(weights.name if weights else None)
        for key, value in (metadata or {}).items():
            proto.metadata_props.add(key=key, value=value)
        path.write_bytes(proto.SerializeToString())
        if weights:
            with weights.open("wb") as file:
                for name, offset in self.offsets().items():
                    file.seek(offset)
                    file.write(self.constants[name].tobytes())

    def offsets(self) -> dict[str, int]:
        """Where each large constant starts in a file of weights: on a page of its own, so that it can be mapped."""
        offsets, end = {}, 0
        for name, array in self.constants.items():
            if is_large(array):
                offsets[name] = end
                end += array.nbytes + -array.nbytes % 4096
        return offsets


def is_large(array: Array) -> bool:
    return array.nbytes > _MOST_INLINE_BYTES


def element_type(dtype: np.dtype[Any]) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(dtype))
