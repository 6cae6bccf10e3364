"""The base class of losses."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import torch

from layerline import Error, Model

_DIVISORS = ("none", "target", "input")
_TRUE = ("true", "t", "yes", "y", "1")


class PathSearch(Protocol):
    """Finds the best path through frames that come in blocks."""

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[int]:
        """Take the next frames `(t, NLABEL)`, and give the classes of those whose best class is now certain."""
        ...


class Loss(torch.nn.Module):
    """A criterion. A subclass writes `unscaled`, and `best_path` unless each frame's best class is the best path.

    Its parameters have an optimiser of their own, and are kept in `model.extras` under their names. `flags` holds its
    options as text. This class reads two: `onorm`, the length that divides each loss, and `sqnorm`, for its root.
    """

    has_blank: ClassVar[bool] = False
    """Whether the network has a class that spells nothing. It is the last, unless `move_blank` says otherwise."""
    merges_repeats: ClassVar[bool] = True
    """Whether a class that lasts several frames counts once."""
    spells: ClassVar[bool] = True
    """Whether the classes spell words. Otherwise each line of the tokens is a label, which may hold spaces."""
    classifies: ClassVar[bool] = False
    """Whether a target is one label for the row or one for each frame, and not a sequence to be aligned."""
    regresses: ClassVar[bool] = False
    """Whether a target is numbers, `(frames, NLABEL)`. `forward` then gets `(B, L, NLABEL)`, padded with NaN."""
    has_decoder: ClassVar[bool] = False
    """Whether the network is an encoder, whose output goes to `model.parts`. Those learn with the loss."""
    end_tokens: ClassVar[tuple[str, ...]] = ()
    """The names of classes that follow all others, such as the end of a sentence."""
    most_classes: ClassVar[int | None] = None
    """A new run with more classes is refused, where the cost grows so fast with them that it would seem to hang."""

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__()
        self.classes = classes
        self._divisor = str(flags.get("onorm", "")).strip().casefold() or "none"
        self._root = str(flags.get("sqnorm", "")).strip().casefold() in _TRUE
        if self._divisor not in _DIVISORS:
            raise Error(f"onorm must be none, target or input, not {self._divisor}")

    @classmethod
    def classes_of(cls, model: Model) -> int:
        """The number of classes of a model that learned with this loss."""
        return (model.decoder or model).report.output.frame_size

    @property
    def is_scaled(self) -> bool:
        """Whether each loss is divided by a length."""
        return self._divisor != "none"

    def forward(self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Each utterance's loss `(B,)`, scaled as `onorm` says. `targets` is `(B, L)`, padded with -1."""
        lengths, targets = lengths.to(emissions.device), targets.to(emissions.device)
        target_lengths = (targets >= 0).sum(dim=1)
        precise = emissions.to(torch.promote_types(emissions.dtype, torch.float32))
        with torch.autocast(emissions.device.type, enabled=False):
            losses = self.unscaled(precise, lengths, targets.clamp(min=0), target_lengths)
        if self._divisor == "none":
            return losses
        scored = target_lengths - (targets == self.classes).sum(dim=1)
        divisors = (scored if self._divisor == "target" else lengths).clamp(min=1)
        return losses / (divisors.sqrt() if self._root else divisors)

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        """`(B, T, NLABEL)`, `(B,)`, `(B, L)` padded with 0, and `(B,)` to each utterance's loss."""
        raise NotImplementedError

    def adapt_to(self, model: Model) -> None:
        """Called with the model whose output this loss is about to score."""

    def start_on(self, model: Model, earlier: Model | None, shared: Mapping[int, int]) -> None:
        """Called with a new run's model. `shared` maps the classes that `earlier` has too from new places to old."""

    def set_early(self, is_early: bool) -> None:
        """Called before each update, with whether it is one of the run's early ones."""

    def extras(self) -> dict[str, torch.Tensor]:
        """The weights that the model keeps for this loss."""
        parts = tuple(f"{name}." for name, child in self.named_children() if isinstance(child, Model))
        return {key: x for key, x in self.state_dict().items() if not (self.has_decoder and key.startswith(parts))}

    def frames_needed(self, target: Sequence[int]) -> int:
        """The fewest output frames with which the loss of `target` is finite."""
        return len(target)

    def early_targets(self, targets: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Easier targets for the first updates of a run, if the loss has any."""
        return targets

    def move_blank(self, index: int) -> None:
        """Take the class `index` as the blank. Only a loss that overrides this can have it anywhere but last."""
        if index != self.classes - 1:
            raise Error(f"the loss {type(self).__name__} needs the blank to be the last class, and it is class {index}")

    def transition_scores(self) -> torch.Tensor | None:
        """What a path scores for each step from one class to the next, as `[to, from]`, if it scores anything."""
        return None

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        """The class of each frame of one utterance `(T, NLABEL)`."""
        return emissions.argmax(dim=1).tolist()

    def search(self) -> PathSearch:
        """`best_path` for a stream. Where a loss has its own, this waits for the end unless it is overridden too."""
        return _BufferedSearch(self, each_frame=type(self).best_path is Loss.best_path)


class _BufferedSearch:
    def __init__(self, loss: Loss, *, each_frame: bool) -> None:
        self._loss, self._each_frame = loss, each_frame
        self._held: list[torch.Tensor] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[int]:
        self._held.append(emissions)
        if not (last or self._each_frame):
            return []
        emissions, self._held = torch.cat(self._held), []
        return self._loss.best_path(emissions) if len(emissions) else []
