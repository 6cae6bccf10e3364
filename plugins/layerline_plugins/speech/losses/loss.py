"""What a loss is: a score for each utterance, and the way back from emissions to a path."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import torch

from layerline import Registry, default_plugins

from ..flags import FlagValues


class PathSearch(Protocol):
    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[int]:
        """Take the next frames `(t, NLABEL)`, and give the classes of those whose best class is now certain."""
        ...


class Loss(torch.nn.Module):
    """A criterion. A subclass writes `unscaled`, and `best_path` unless each frame's best class is the best path.

    Its parameters are trained at the rate `lrcrit`, and kept in `model.extras` under their own names.
    """

    has_blank: ClassVar[bool] = False
    """Whether the network has one more class, the last, that spells nothing."""
    merges_repeats: ClassVar[bool] = True
    """Whether a class that lasts several frames counts once."""
    spells: ClassVar[bool] = True
    """Whether the classes spell words. Otherwise each line of the tokens is a label, which may hold spaces."""

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__()
        values = FlagValues(flags)
        self.classes = classes
        self._divisor = values.choice("onorm", ("none", "target", "input"), "none")
        self._root = values.boolean("sqnorm")

    def forward(self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Each utterance's loss `(B,)`, scaled as `onorm` says. `targets` is `(B, L)`, padded with -1."""
        lengths, targets = lengths.to(emissions.device), targets.to(emissions.device)
        target_lengths = (targets >= 0).sum(dim=1)
        precise = emissions.to(torch.promote_types(emissions.dtype, torch.float32))
        with torch.autocast(emissions.device.type, enabled=False):
            losses = self.unscaled(precise, lengths, targets.clamp(min=0), target_lengths)
        if self._divisor == "none":
            return losses
        divisors = (target_lengths if self._divisor == "target" else lengths).clamp(min=1)
        return losses / (divisors.sqrt() if self._root else divisors)

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        """`(B, T, NLABEL)`, `(B,)`, `(B, L)` padded with 0, and `(B,)` to each utterance's loss."""
        raise NotImplementedError

    def frames_needed(self, target: Sequence[int]) -> int:
        """The fewest output frames with which the loss of `target` is finite."""
        return len(target)

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        """The class of each frame of one utterance `(T, NLABEL)`."""
        return emissions.argmax(dim=1).tolist()

    def search(self) -> PathSearch:
        """`best_path` for a stream. Where a loss has its own, this waits for the end unless it is overridden too."""
        return _Buffered(self, each_frame=type(self).best_path is Loss.best_path)


class _Buffered:
    def __init__(self, loss: Loss, *, each_frame: bool) -> None:
        self._loss, self._each_frame = loss, each_frame
        self._held: list[torch.Tensor] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[int]:
        self._held.append(emissions)
        if not (last or self._each_frame):
            return []
        emissions, self._held = torch.cat(self._held), []
        return self._loss.best_path(emissions) if len(emissions) else []


losses: Registry[type[Loss]] = Registry("losses", default_plugins)
