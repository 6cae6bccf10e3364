"""The entry point. It names the backends without importing them."""

from typing import TYPE_CHECKING, Any

from layerline import Entry, hookimpl, hookspec

if TYPE_CHECKING:
    from layerline import Model

_HERE = "layerline_plugins.backends"


class Hooks:
    @hookspec
    def layerline_export_formats(self) -> list[Entry]:
        """Return entries for `core export --format`, whose targets take a model, a path and `overwrite`.

        A target writes the model there, and gives a line that describes what it wrote.
        """
        raise NotImplementedError

    @hookspec
    def layerline_export_metadata(self, model: "Model", tokens: str | None) -> dict[str, object] | None:
        """Return JSON data for the metadata of an exported file. `tokens` is the file that `--tokens` names."""

    @hookspec
    def layerline_export_front_end(self, model: "Model") -> Any:
        """Return the module that turns samples `(B, N)` into the model's frames `(B, T, NFEAT)`, or None.

        It has `nfeat`, `hop`, and `samples(frames)`, the fewest samples that give so many frames.
        """


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_backends() -> list[Entry]:
    return [
        Entry("torch", f"{_HERE}.torch_backend:TorchBackend", "PyTorch: the module itself, with no start-up time."),
        Entry("numpy", f"{_HERE}.numpy_backend:NumpyBackend", "NumPy, one operation at a time."),
        Entry(
            "jax",
            f"{_HERE}.jax_backend:JaxBackend",
            "JAX under jit, compiled once for each shape of input.",
            requires=("jax", "jaxlib"),
            extra="jax",
        ),
        Entry(
            "mindspore",
            f"{_HERE}.mindspore_backend:MindSporeBackend",
            "MindSpore, one operation at a time. It needs NumPy 1.",
            requires=("mindspore",),
            extra="mindspore",
        ),
        Entry(
            "onnxruntime",
            f"{_HERE}.onnxruntime_backend:OnnxRuntimeBackend",
            "ONNX Runtime, on a fused graph.",
            requires=("onnx", "onnxruntime"),
            extra="onnx",
        ),
        Entry("auto", f"{_HERE}.auto:AutoBackend", "The fastest backend that is installed."),
    ]


@hookimpl
def layerline_stored_programs() -> list[Entry]:
    return [Entry("onnxruntime", f"{_HERE}.stored:StoredGraph", requires=("onnx", "onnxruntime"))]


@hookimpl
def layerline_commands() -> list[Entry]:
    return [Entry("export", f"{_HERE}.onnx.command:export", "Write a model for ONNX Runtime or transformers.")]
