"""Reads the weights of Silero's voice detector into its architecture."""

from pathlib import Path

import importlib_metadata

from layerline import Error, Importer, Plugins, Saved

_ARCHITECTURE = Path(__file__).with_name("silero.arch")


def installed_weights() -> Path:
    """The file in the package silero-vad. That is never imported, since it would set PyTorch to one thread."""
    try:
        package = importlib_metadata.distribution("silero-vad")
    except importlib_metadata.PackageNotFoundError:
        raise Error("the voice detector needs its weights", help='pip install "silero-vad==6.3.*"') from None
    return Path(str(package.locate_file("silero_vad/data/silero_vad_16k.safetensors")))


class SileroImporter(Importer):
    def recognises(self, head: bytes) -> bool:
        return head[8:10] == b'{"' and b'"stft_conv.weight"' in head and b'"lstm_cell.weight_hh"' in head

    def files(self, path: Path) -> dict[str, Path]:
        return {"weights": path, "architecture": _ARCHITECTURE}

    def read(self, path: Path, dialect: str | None, plugins: Plugins) -> Saved:
        from layerline import read_weights

        weights = {}
        for name, tensor in read_weights(path).items():
            layer, _, part = name.partition(".")
            if layer == "lstm_cell":
                weights[f"layers.lstm.rnn.{part}_l0"] = tensor
            elif layer == "final_conv":
                weights[f"layers.head.{part}"] = tensor.flatten(1) if part == "weight" else tensor
            elif layer != "stft_conv":  # That one is a Fourier transform, which the front end does.
                weights[f"layers.{layer}.conv.{part}"] = tensor[..., None] if part == "weight" else tensor
        # Its words mean Layerline's own layers, whatever else is installed.
        providers = {("layers", word): "layerline" for word in ("v", "c2", "r", "ro", "lstm", "l")}
        return Saved(text=_ARCHITECTURE.read_text("utf-8"), dialect="flashlight", weights=weights, providers=providers)
