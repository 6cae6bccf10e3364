"""The front ends raw, pow, mfsc and mfcc. Nothing here branches on a length, so the module exports with free sizes."""

import math

import torch
import torch.nn.functional as F

from layerline import Error

from ..settings import FeatureSettings
from .front_end import ContextStage, FeatureStream, FrontEnd

_FULL_SCALE = 32768
_PRE_EMPHASIS = 0.97
_LIFTER = 22


class Features(FrontEnd):
    """Samples, their magnitude spectrum, its log mel filters or their cepstrum, as Flashlight computes them."""

    basis: torch.Tensor
    filters: torch.Tensor
    cepstra: torch.Tensor

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        self.nfeat = self.nfeat_for(settings)
        self._has_filters = settings.kind in ("mfsc", "mfcc") and settings.filters > 0
        if not self.nfeat or (self._has_filters and settings.high <= settings.low):
            raise Error(f"the front end {settings.kind} needs its sizes, and the range of its filters: {settings}")
        if settings.kind != "raw":
            self.register_buffer("basis", _fourier_basis(settings).float(), persistent=False)
        if self._has_filters:
            self.register_buffer("filters", _mel_filters(settings).float(), persistent=False)
        if settings.kind == "mfcc":
            self.register_buffer("cepstra", _liftered_cosines(settings).float(), persistent=False)

    @staticmethod
    def nfeat_for(settings: FeatureSettings) -> int:
        """The size of a frame, or 0 if the settings are for another front end."""
        sizes = {"raw": 1, "pow": _fft_size(settings) // 2 + 1, "mfsc": settings.filters, "mfcc": settings.coefficients}
        return sizes.get(settings.kind, 0) * (3 if settings.delta_window else 1)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        x = self.with_deltas(self.spectra(samples))
        return self.normalised(x) if self.settings.normalise else x

    def stream(self) -> FeatureStream | None:
        own = self.settings
        stages = [ContextStage(self.with_deltas, 2 * own.delta_window, 2 * own.delta_window)]
        if own.normalise:
            stages.append(ContextStage(self.normalised, own.left, own.right))
        return FeatureStream(self, self.spectra, stages) if own.left or own.right or not own.normalise else None

    def spectra(self, samples: torch.Tensor) -> torch.Tensor:
        """The steps that read one frame at a time."""
        if self.settings.kind == "raw":
            return samples[:, :, None]
        parts = F.conv1d(samples[:, None], self.basis, stride=self.settings.hop).transpose(1, 2)
        real, imaginary = (parts * parts).chunk(2, dim=2)
        x = (real + imaginary).sqrt()
        if self._has_filters:
            x = F.linear(x, self.filters).clamp(min=self.settings.floor).log()
        return F.linear(x, self.cepstra) if self.settings.kind == "mfcc" else x

    def with_deltas(self, x: torch.Tensor) -> torch.Tensor:
        if not self.settings.delta_window:
            return x
        deltas = _deltas(x, self.settings.delta_window)
        return torch.cat([x, deltas, _deltas(deltas, self.settings.delta_window)], dim=2)

    def normalised(self, x: torch.Tensor) -> torch.Tensor:
        # A variance from running sums is the difference of large numbers, so the sums are in double precision.
        frame_mean = x.mean(dim=2, keepdim=True)
        spread = ((x - frame_mean) * (x - frame_mean)).mean(dim=2, keepdim=True).double()
        level = frame_mean.double()
        moments = torch.cat([level, spread + level * level, torch.ones_like(level)], dim=2)
        local = self.settings.left or self.settings.right
        sums = self._window_sums(moments) if local else moments.sum(dim=1, keepdim=True)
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


def _fft_size(settings: FeatureSettings) -> int:
    return 1 << (settings.window - 1).bit_length()


def _deltas(x: torch.Tensor, reach: int) -> torch.Tensor:
    padded = torch.cat([x[:, :1].expand(-1, reach, -1), x, x[:, -1:].expand(-1, reach, -1)], dim=1)
    steps = range(1, reach + 1)
    rises = [d * (padded.narrow(1, reach + d, x.shape[1]) - padded.narrow(1, reach - d, x.shape[1])) for d in steps]
    return sum(rises[1:], rises[0]) / (2 * sum(d * d for d in steps))


def _fourier_basis(settings: FeatureSettings) -> torch.Tensor:
    """Scaling, pre-emphasis, the window and the transform are all linear, so they make one convolution."""
    bins, places = (torch.arange(n, dtype=torch.float64) for n in (_fft_size(settings) // 2 + 1, settings.window))
    angles = 2 * math.pi / _fft_size(settings) * bins[:, None] * places
    waves = torch.cat([angles.cos(), angles.sin()]) * torch.hamming_window(settings.window, False, dtype=torch.float64)
    basis = waves - _PRE_EMPHASIS * F.pad(waves[:, 1:], (0, 1))
    basis[:, 0] -= _PRE_EMPHASIS * waves[:, 0]
    return _FULL_SCALE * basis[:, None]


def _mel_filters(settings: FeatureSettings) -> torch.Tensor:
    low, high = (2595 * math.log10(1 + hertz / 700) for hertz in (settings.low, settings.high))
    mels = torch.linspace(low, high, settings.filters + 2, dtype=torch.float64)
    corners = (700 * (10 ** (mels / 2595) - 1) * _fft_size(settings) / settings.rate)[:, None]
    bins = torch.arange(_fft_size(settings) // 2 + 1)
    rising = (bins - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - bins) / (corners[2:] - corners[1:-1])
    return torch.minimum(rising, falling).clamp(min=0)


def _liftered_cosines(settings: FeatureSettings) -> torch.Tensor:
    orders = torch.arange(settings.coefficients, dtype=torch.float64)[:, None]
    cosines = (math.pi * orders * (torch.arange(settings.filters) + 0.5) / settings.filters).cos()
    return math.sqrt(2 / settings.filters) * cosines * (1 + _LIFTER / 2 * (math.pi * orders / _LIFTER).sin())
