"""Modules that move values without changing them."""

import torch

_DTYPES = {
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex64,
    "c64": torch.complex128,
    "b8": torch.bool,
    "u8": torch.uint8,
    "s16": torch.int16,
    "u16": torch.uint16,
    "s32": torch.int32,
    "u32": torch.uint32,
    "s64": torch.int64,
    "u64": torch.uint64,
}


class View(torch.nn.Module):
    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = sizes[::-1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.reshape([size or x.shape[dim] for dim, size in enumerate(self.shape)])

    def extra_repr(self) -> str:
        return f"shape={self.shape}"


class Reorder(torch.nn.Module):
    def __init__(self, order: tuple[int, ...]) -> None:
        super().__init__()
        self.dims = tuple(3 - axis for axis in reversed(order))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(self.dims)

    def extra_repr(self) -> str:
        return f"dims={self.dims}"


class Pad(torch.nn.Module):
    def __init__(self, pads: tuple[int, ...], value: float) -> None:
        super().__init__()
        self.pads = pads
        self.value = value

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(x, self.pads, value=self.value)

    def extra_repr(self) -> str:
        return f"pads={self.pads}, value={self.value}"


class Cast(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.dtype = _DTYPES[name]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.to(self.dtype)

    def extra_repr(self) -> str:
        return str(self.dtype)
