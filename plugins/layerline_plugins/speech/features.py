"""Flashlight's features. Nothing here branches on a length, so the module exports with time and batch free."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F

from .settings import FeatureSettings

_FULL_SCALE = 32768
_PRE_EMPHASIS = 0.97
_LIFTER = 22


class Features(torch.nn.Module):
    """Samples `(B, N)` between -1 and 1 to normalised frames `(B, T, NFEAT)`. The rows of a batch are not padded."""

    basis: torch.Tensor
    filters: torch.Tensor
    cepstra: torch.Tensor

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        self.settings = settings
        if settings.kind != "raw":
            self.register_buffer("basis", _fourier_basis(settings).float(), persistent=False)
        if settings.filters:
            self.register_buffer("filters", _mel_filters(settings).float(), persistent=False)
        if settings.coefficients:
            self.register_buffer("cepstra", _liftered_cosines(settings).float(), persistent=False)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        return self.normalised(self.with_deltas(self.spectra(samples)))

    def of(self, samples: object) -> torch.Tensor:
        """One utterance, an array or tensor `(N,)`, to `(T, NFEAT)`. One shorter than a frame gives no frames."""
        row = torch.as_tensor(samples, dtype=torch.float32)
        return self(row[None])[0] if self.settings.frames(len(row)) else row.new_zeros(0, self.settings.nfeat)

    def spectra(self, samples: torch.Tensor) -> torch.Tensor:
        """The steps that read one frame at a time."""
        if self.settings.kind == "raw":
            return samples[:, :, None]
        parts = F.conv1d(samples[:, None], self.basis, stride=self.settings.hop).transpose(1, 2)
        real, imaginary = (parts * parts).chunk(2, dim=2)
        x = (real + imaginary).sqrt()
        if self.settings.filters:
            x = F.linear(x, self.filters).clamp(min=self.settings.floor).log()
        return F.linear(x, self.cepstra) if self.settings.coefficients else x

    def with_deltas(self, x: torch.Tensor) -> torch.Tensor:
        if not self.settings.delta_window:
            return x
        deltas = _slopes(x, self.settings.delta_window)
        return torch.cat([x, deltas, _slopes(deltas, self.settings.delta_window)], dim=2)

    def normalised(self, x: torch.Tensor) -> torch.Tensor:
        # A variance from running sums is the difference of large numbers, so the sums are in double precision.
        frame_mean = x.mean(dim=2, keepdim=True)
        spread = ((x - frame_mean) * (x - frame_mean)).mean(dim=2, keepdim=True).double()
        level = frame_mean.double()
        moments = torch.cat([level, spread + level * level, torch.ones_like(level)], dim=2)
        sums = self._window_sums(moments) if self.settings.local else moments.sum(dim=1, keepdim=True)
        total, squares, count = sums.chunk(3, dim=2)
        mean, power = total / count, squares / count
        variance = power - mean * mean
        # What is left of a constant signal is rounding, which counts as no deviation.
        deviation = torch.where(variance > power * 1e-11, variance, torch.ones_like(variance)).sqrt()
        return (x - mean.to(x.dtype)) / deviation.to(x.dtype)

    def _window_sums(self, x: torch.Tensor) -> torch.Tensor:
        width = self.settings.left + 1 + self.settings.right
        running = F.pad(x, (0, 0, self.settings.left + 1, self.settings.right)).cumsum(dim=1)
        return running[:, width:] - running[:, :-width]


class FeatureStream:
    """`Features` with local normalisation, for samples that come in blocks of any size, in bounded memory."""

    def __init__(self, features: Features) -> None:
        assert features.settings.local
        self._features = features
        self._samples = torch.zeros(0)
        self._skip = 0
        settings = features.settings
        self._stages = [
            _Overlapped(features.with_deltas, 2 * settings.delta_window, 2 * settings.delta_window),
            _Overlapped(features.normalised, settings.left, settings.right),
        ]

    def push(self, samples: object, *, last: bool = False) -> torch.Tensor:
        """The frames `(t, NFEAT)` that these samples complete, and with `last` all that remain."""
        settings = self._features.settings
        block = torch.cat([self._samples, torch.as_tensor(samples, dtype=torch.float32)])
        # Where the hop is longer than a frame, the next frame may start beyond the samples at hand.
        frames = settings.frames(len(block) - self._skip)
        x = self._features.spectra(block[None, self._skip :]) if frames else None
        used = self._skip + frames * settings.hop
        self._samples, self._skip = block[used:], max(0, used - len(block))
        for stage in self._stages:
            x = stage.push(x, last)
        return torch.zeros(0, settings.nfeat) if x is None else x[0]


class _Overlapped:
    """Runs a function that reads `before` and `after` each frame on blocks, by keeping that much of its input."""

    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor], before: int, after: int) -> None:
        self._function, self._before, self._after = function, before, after
        self._held: torch.Tensor | None = None
        self._done = 0

    def push(self, x: torch.Tensor | None, last: bool) -> torch.Tensor | None:
        if x is not None:
            self._held = x if self._held is None else torch.cat([self._held, x], dim=1)
        if self._held is None or (ready := self._held.shape[1] - (0 if last else self._after)) <= self._done:
            return None
        y = self._function(self._held)[:, self._done : ready]
        dropped = max(0, ready - self._before)
        self._held, self._done = self._held[:, dropped:], ready - dropped
        return y


def _slopes(x: torch.Tensor, reach: int) -> torch.Tensor:
    padded = torch.cat([x[:, :1].expand(-1, reach, -1), x, x[:, -1:].expand(-1, reach, -1)], dim=1)
    steps = range(1, reach + 1)
    rises = [d * (padded.narrow(1, reach + d, x.shape[1]) - padded.narrow(1, reach - d, x.shape[1])) for d in steps]
    return sum(rises[1:], rises[0]) / (2 * sum(d * d for d in steps))


def _fourier_basis(settings: FeatureSettings) -> torch.Tensor:
    """Scaling, pre-emphasis, the window and the transform are all linear, so they make one convolution."""
    bins, places = (torch.arange(n, dtype=torch.float64) for n in (settings.fft_size // 2 + 1, settings.window))
    angles = 2 * math.pi / settings.fft_size * bins[:, None] * places
    waves = torch.cat([angles.cos(), angles.sin()]) * torch.hamming_window(settings.window, False, dtype=torch.float64)
    basis = waves - _PRE_EMPHASIS * F.pad(waves[:, 1:], (0, 1))
    basis[:, 0] -= _PRE_EMPHASIS * waves[:, 0]
    return _FULL_SCALE * basis[:, None]


def _mel_filters(settings: FeatureSettings) -> torch.Tensor:
    low, high = (2595 * math.log10(1 + hertz / 700) for hertz in (settings.low, settings.high))
    mels = torch.linspace(low, high, settings.filters + 2, dtype=torch.float64)
    corners = (700 * (10 ** (mels / 2595) - 1) * settings.fft_size / settings.rate)[:, None]
    bins = torch.arange(settings.fft_size // 2 + 1)
    rising = (bins - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - bins) / (corners[2:] - corners[1:-1])
    return torch.minimum(rising, falling).clamp(min=0)


def _liftered_cosines(settings: FeatureSettings) -> torch.Tensor:
    orders = torch.arange(settings.coefficients, dtype=torch.float64)[:, None]
    cosines = (math.pi * orders * (torch.arange(settings.filters) + 0.5) / settings.filters).cos()
    return math.sqrt(2 / settings.filters) * cosines * (1 + _LIFTER / 2 * (math.pi * orders / _LIFTER).sin())
