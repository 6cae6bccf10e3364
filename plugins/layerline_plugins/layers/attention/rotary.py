"""Rotary positions, and the ways of stretching them over a longer context."""

import math

import torch

from ..weighted.modules import like


class Rotary(torch.nn.Module):
    """Turns feature `i` of each head with feature `i` + half the head's size, by an angle that grows with the position.

    A `scaling` divides the frequencies by `factor`: all of them if it is "linear", and otherwise those that turn fewer
    than `slow` times in `context` frames. Those that turn more than `fast` times stay, and the others are blended.
    """

    frequency_bits: torch.Tensor

    def __init__(
        self,
        head_size: int,
        base: float,
        *,
        scaling: str = "none",
        factor: float = 1,
        context: int = 1,
        slow: float = 1,
        fast: float = 4,
        amplitude: float = 1,
    ) -> None:
        super().__init__()
        self.amplitude = amplitude
        frequencies = 1 / base ** (torch.arange(0, head_size, 2, dtype=torch.float32) / head_size)
        if scaling == "llama3":
            scaled_share = (fast - frequencies * context / math.tau) / (fast - slow)
        elif scaling == "yarn":
            first, last = (head_size / 2 * math.log(context / (turns * math.tau), base) for turns in (fast, slow))
            first, last = max(math.floor(first), 0), min(math.ceil(last), head_size - 1)
            scaled_share = (torch.arange(head_size // 2, dtype=torch.float32) - first) / (last - first or 0.001)
        else:
            scaled_share = torch.full_like(frequencies, scaling == "linear")
        frequencies = torch.lerp(frequencies, frequencies / factor, scaled_share.clamp(0, 1))
        # Kept as integers, since `model.bfloat16()` would round floats, and late positions would turn by wrong angles.
        self.register_buffer("frequency_bits", frequencies.view(torch.int32), persistent=False)

    def forward(self, x: torch.Tensor, start: int | torch.Tensor) -> torch.Tensor:
        """`x` is `(batch, heads, time, head size)`, and `start` is 0 or each row's first position, `(batch, 1)`."""
        positions = torch.arange(x.shape[2], device=x.device) + start
        angles = positions.float()[..., None, :, None] * self.frequency_bits.view(torch.float32)
        cosines, sines = like(angles.cos(), x), like(angles.sin(), x)
        if self.amplitude != 1:
            cosines, sines = cosines * self.amplitude, sines * self.amplitude
        first, second = x.chunk(2, 3)
        return torch.cat([first * cosines - second * sines, first * sines + second * cosines], 3)
