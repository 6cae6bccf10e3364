"""Reading a safetensors file into memory of its own."""

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from ..errors import Error, describe
from ..files import StrPath

_SIZE_BYTES = 8


def read_weights(path: StrPath) -> dict[str, torch.Tensor]:
    """The tensors of a safetensors file, in memory of their own. Mapped ones would change or crash with the file."""
    try:
        # Mapping checks the file and touches none of its data. Copying from the map would take the memory twice.
        tensors = {name: torch.empty_like(own) for name, own in safetensors.torch.load_file(path).items()}
        with Path(path).open("rb") as file:
            size = int.from_bytes(file.read(_SIZE_BYTES), "little")
            header = json.loads(file.read(size))
            for name, tensor in tensors.items():
                file.seek(_SIZE_BYTES + size + header[name]["data_offsets"][0])
                if tensor.numel() and file.readinto(tensor.view(-1).view(torch.uint8).numpy().data) != tensor.nbytes:
                    raise ValueError("the file changed while it was read")
    except (OSError, RuntimeError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise Error(f"the weights cannot be read: {describe(error)}", place=path) from None
    return tensors
