"""The front end of Silero's voice detector."""

import torch
import torch.nn.functional as F

_STEP, _CONTEXT, _WINDOW, _HOP = 512, 64, 256, 128


class SileroFeatures(torch.nn.Module):
    """Samples `(B, N)` to `(B, N // 512, 4 * 129)`: for each step, the magnitudes of four spectra, bin by bin.

    A step is read with the 64 samples before it, and is extended by the mirror image of its last 64.
    """

    kernels: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        # All of that is linear, so its response to each single sample makes the kernels of one convolution.
        impulses = F.pad(torch.eye(_CONTEXT + _STEP, dtype=torch.float64), (0, _CONTEXT), "reflect")
        window = torch.hann_window(_WINDOW, dtype=torch.float64)
        spectra = torch.stft(impulses, _WINDOW, _HOP, window=window, center=False, return_complex=True).flatten(1).T
        self.register_buffer("kernels", torch.cat([spectra.real, spectra.imag]).float()[:, None], persistent=False)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        parts = F.conv1d(F.pad(samples, (_CONTEXT, 0))[:, None], self.kernels, stride=_STEP).transpose(1, 2)
        real, imaginary = (parts * parts).chunk(2, dim=2)
        return (real + imaginary).sqrt()
