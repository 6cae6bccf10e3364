"""Weights keep the type in which they were stored. Those of 16 bits are widened where float32 is asked for."""

from typing import TypeVar

import torch

from .evaluation import shallow_copy

M = TypeVar("M", bound=torch.nn.Module)

_NARROW = (torch.bfloat16, torch.float16)


def widened(module: M) -> M:
    """The module if it has no 16-bit floats, and otherwise a copy with those as float32, which shares all else."""
    copies: dict[int, torch.Tensor] = {}

    def wide(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in copies:
            value = tensor.detach().float()
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            copies[id(tensor)] = torch.nn.Parameter(value, tensor.requires_grad) if is_parameter else value
        return copies[id(tensor)]

    def twin_of(part: M) -> M:
        if not any(tensor.dtype in _NARROW for tensor in (*part.parameters(), *part.buffers())):
            return part
        twin = shallow_copy(part)
        for table in vars(twin)["_parameters"], vars(twin)["_buffers"]:
            table.update({name: wide(x) for name, x in table.items() if x is not None and x.dtype in _NARROW})
        children = vars(twin)["_modules"]
        children.update({name: twin_of(child) for name, child in children.items() if child is not None})
        return twin

    return twin_of(module)
