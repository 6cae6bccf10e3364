"""The front ends of the published speech models. Nothing here branches on a length, so they export with free sizes."""

import math

import torch
import torch.nn.functional as F

from layerline import Error

from ..speech import FeatureSettings, FrontEnd

NOT_SAVED = "not_saved"
"""The option of a model whose folder has no feature extractor. Its network runs, and it cannot take audio."""
_LARGEST_FFT = 8192
_MOST_SAMPLES = 2**24


class Waveform(FrontEnd):
    """The samples, with a mean of 0 and a variance of 1 over the utterance."""

    nfeat = 1

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        _require_saved(settings)
        self.window = self.hop = 1

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        if not self.settings.normalise:
            return samples[:, :, None]
        wide = samples.double()
        centred = wide - wide.mean(dim=1, keepdim=True)
        return (centred / ((centred * centred).mean(dim=1, keepdim=True) + 1e-7).sqrt()).to(samples.dtype)[:, :, None]


class LogMel(FrontEnd):
    """The log of Slaney's mel filters over the power spectrum, each with a mean of 0 and a deviation of 1.

    A Hann window is centred on the start of each whole hop. The options are `fft_size` and `preemphasis`.
    """

    basis: torch.Tensor
    filters: torch.Tensor

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        _require_saved(settings)
        size = settings.options.get("fft_size", 1 << (self.window - 1).bit_length())
        emphasis = settings.options.get("preemphasis", 0.97)
        if not (isinstance(size, int) and 2 * self.hop <= self.window <= size <= _LARGEST_FFT and settings.filters):
            raise Error(f"the front end needs filters, and a window from two hops to the size of the FFT: {settings}")
        if not isinstance(emphasis, int | float):
            raise Error("the front end's preemphasis must be a number")
        self.nfeat, self._emphasis, self._before = settings.filters, emphasis, size // 2 - (size - self.window) // 2
        window = torch.hann_window(self.window, periodic=False, dtype=torch.float64)
        self.register_buffer("basis", fourier_basis(window, size), persistent=False)
        self.register_buffer("filters", slaney_filters(settings.filters, size, self.rate), persistent=False)

    def frames(self, samples: int) -> int:
        return samples // self.hop

    def samples(self, frames: int) -> int:
        return frames * self.hop

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        emphasised = samples - self._emphasis * F.pad(samples, (1, 0))[:, :-1]
        padded = F.pad(emphasised, (self._before, self.window - self._before - self.hop))
        x = (F.linear(power_spectra(padded, self.basis, self.hop), self.filters) + 2**-24).log()
        centred, count = x - x.mean(dim=1, keepdim=True), torch.ones_like(x).sum(dim=1, keepdim=True)
        variance = (centred * centred).sum(dim=1, keepdim=True) / (count - 1).clamp(min=1)
        return centred / (variance.sqrt() + 1e-5)


class WhisperLogMel(FrontEnd):
    """The log of Slaney's mel filters, within eight decades of their largest. Audio is padded to `frames` hops."""

    basis: torch.Tensor
    filters: torch.Tensor

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        frames = settings.options.get("frames", 3000)
        if not (
            isinstance(frames, int)
            and 2 * self.hop <= self.window < frames * self.hop <= _MOST_SAMPLES
            and settings.filters
        ):
            raise Error(f"the front end needs filters, and a window from two hops to the whole length: {settings}")
        self.nfeat, self._frames, self.padded_to = settings.filters, frames, frames * self.hop
        window = torch.hann_window(self.window, dtype=torch.float64)
        self.register_buffer("basis", fourier_basis(window, self.window), persistent=False)
        self.register_buffer("filters", slaney_filters(settings.filters, self.window, self.rate), persistent=False)

    def frames(self, samples: int) -> int:
        return self._frames if samples else 0

    def samples(self, frames: int) -> int:
        return frames * self.hop

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        length, half = self._frames * self.hop, self.window // 2
        whole = F.pad(samples, (0, length))[:, None, :length]
        padded = F.pad(whole, (half, self.window - half - self.hop), "reflect")[:, 0]
        x = F.linear(power_spectra(padded, self.basis, self.hop), self.filters).clamp(min=1e-10).log() / math.log(10)
        return (torch.maximum(x, x.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4


def _require_saved(settings: FeatureSettings) -> None:
    if settings.options.get(NOT_SAVED):
        raise Error(
            "the model was saved without a preprocessor_config.json, so it is not known how to prepare its audio",
            help="save its processor or feature extractor into the folder of transformers, with save_pretrained",
        )


def fourier_basis(window: torch.Tensor, size: int) -> torch.Tensor:
    """The kernels of a convolution that gives the real parts of a windowed transform, and then the imaginary ones."""
    bins, places = (torch.arange(n, dtype=torch.float64) for n in (size // 2 + 1, len(window)))
    angles = 2 * math.pi / size * bins[:, None] * places
    return (torch.cat([angles.cos(), angles.sin()]) * window).float()[:, None]


def power_spectra(samples: torch.Tensor, basis: torch.Tensor, hop: int) -> torch.Tensor:
    """`(B, N)` to `(B, T, bins)`."""
    parts = F.conv1d(samples[:, None], basis, stride=hop).transpose(1, 2)
    real, imaginary = (parts * parts).chunk(2, dim=2)
    return real + imaginary


def slaney_filters(count: int, size: int, rate: int) -> torch.Tensor:
    """Triangles of equal area, on a scale that is linear up to 1 kHz and logarithmic above."""
    step, top = math.log(6.4) / 27, rate / 2000
    mels = torch.linspace(0, 15 + math.log(top) / step if top > 1 else 15 * top, count + 2, dtype=torch.float64)
    corners = 1000 * torch.where(mels < 15, mels / 15, (step * (mels - 15)).exp())[:, None]
    hertz = torch.linspace(0, rate // 2, size // 2 + 1, dtype=torch.float64)
    below, peak, above = corners[:-2], corners[1:-1], corners[2:]
    triangles = torch.minimum((hertz - below) / (peak - below), (above - hertz) / (above - peak)).clamp(min=0)
    return (2 * triangles / (above - below)).float()
