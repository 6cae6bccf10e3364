"""Reading a safetensors file into memory of its own."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from ...errors import Error, describe
from ...files import StrPath

_SIZE_BYTES = 8


class WeightsFile:
    """An open and checked safetensors file. It can still be read after another file has taken its name."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        with self._reporting_faults():
            # Mapping checks the file and touches none of its data. Copying from the map would take the memory twice.
            self._tensors = {name: torch.empty_like(x) for name, x in safetensors.torch.load_file(path).items()}
            self._file = Path(path).open("rb")  # noqa: SIM115
            size = int.from_bytes(self._file.read(_SIZE_BYTES), "little")
            self._header, self._start = json.loads(self._file.read(size)), _SIZE_BYTES + size
        self.metadata: dict[str, str] = self._header.get("__metadata__") or {}

    def read(self) -> dict[str, torch.Tensor]:
        with self._reporting_faults():
            for name, tensor in self._tensors.items():
                self._file.seek(self._start + self._header[name]["data_offsets"][0])
                if tensor.numel() and self._file.readinto(_bytes_of(tensor)) != tensor.nbytes:
                    raise ValueError("the file changed while it was read")
        return self._tensors

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError, KeyError, safetensors.SafetensorError) as error:
            raise Error(f"the weights cannot be read: {describe(error)}", place=self._path) from None


def read_weights(path: StrPath) -> dict[str, torch.Tensor]:
    """The tensors of a safetensors file, in memory of their own. Mapped ones would change or crash with the file."""
    with closing(WeightsFile(path)) as file:
        return file.read()


def _bytes_of(tensor: torch.Tensor) -> memoryview:
    return tensor.view(-1).view(torch.uint8).numpy().data
