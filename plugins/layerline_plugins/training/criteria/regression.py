"""Squared and absolute error, for networks that give numbers."""

import torch
import torch.nn.functional as F

from layerline import Model

from .loss import Loss


class Regression(Loss):
    """A row's loss is the mean over its values, in units of their deviation if the model has standardised them.

    A target of one frame is scored on the mean of the output's frames. Any other has one for each of them.
    """

    spells = False
    regresses = True
    _deviation: torch.Tensor | None = None

    def penalty(self, errors: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def adapt_to(self, model: Model) -> None:
        deviation = model.scaling.state_dict().get("output.deviation") if model.scaling else None
        self._deviation = None if deviation is None else deviation.flatten()

    def forward(self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        values = emissions.to(torch.promote_types(emissions.dtype, torch.float32))
        lengths, targets = lengths.to(values.device), targets.to(values.device)
        counts, frames = (~targets[:, :, 0].isnan()).sum(dim=1), values.shape[1]
        targets = F.pad(targets.nan_to_num(), (0, 0, 0, frames - targets.shape[1]))
        unit = 1 if self._deviation is None else self._deviation.to(values.device)
        inside = torch.arange(frames, device=values.device) < lengths[:, None]
        pooled = (values * inside[:, :, None]).sum(dim=1) / lengths[:, None]
        whole = self.penalty((pooled - targets[:, 0]) / unit).mean(dim=1)
        by_frame = (self.penalty((values - targets) / unit).mean(dim=2) * inside).sum(dim=1) / lengths
        return torch.where(counts == 1, whole, torch.where(counts == lengths, by_frame, torch.inf))


class SquaredError(Regression):
    def penalty(self, errors: torch.Tensor) -> torch.Tensor:
        return errors.square()


class AbsoluteError(Regression):
    def penalty(self, errors: torch.Tensor) -> torch.Tensor:
        return errors.abs()
