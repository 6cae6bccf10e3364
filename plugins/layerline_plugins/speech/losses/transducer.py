"""The losses of transducers: RNN-T (Graves, 2012), and the token-and-duration transducer (Xu et al., 2023)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from layerline import Error, Hypotheses, Model

from ...search import PREDICTED, GreedyLabels, Transducer
from ...training import Loss
from ..emissions.transducer_info import JOINER, PREDICTOR, JoinerSettings
from .lattice import IMPOSSIBLE, total_scores
from .transducer_parts import kept_parts, new_parts

_SCORES_AT_ONCE = 2**23


class RNNT(Loss):
    """The joiner runs on some pairs of a frame and a label at a time, and again in the backward pass.

    Only the scores of each pair's blank, next label and durations are kept.
    """

    has_blank = has_decoder = True
    merges_repeats = False
    usual_durations: ClassVar[tuple[int, ...]] = ()
    predictor: Model
    joiner: Model
    settings: JoinerSettings

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__(classes, flags)
        self._blank = classes - 1

    @classmethod
    def classes_of(cls, model: Model) -> int:
        return JoinerSettings.of(model).classes_of(model.parts[JOINER])

    def move_blank(self, index: int) -> None:
        self._blank = index

    def start_on(self, model: Model, earlier: Model | None, shared: Mapping[int, int]) -> None:
        if earlier and JOINER in earlier.parts:
            model.parts.update(kept_parts(earlier, self.classes, shared))
        else:
            model.parts.update(new_parts(model, self.classes, self.usual_durations))
        self.adapt_to(model)

    def adapt_to(self, model: Model) -> None:
        self.settings = JoinerSettings.of(model)
        self.predictor, self.joiner = model.parts[PREDICTOR], model.parts[JOINER]
        if bool(self.settings.durations) != bool(self.usual_durations):
            scored, name = ("durations", "tdt") if self.settings.durations else ("no durations", "rnnt")
            raise Error(f"the model's joiner scores {scored}, so its criterion is {name}")

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        predicted = self.predictor.encode(F.pad(targets, (1, 0), value=self._blank), target_lengths + 1)[0]
        is_frame = torch.arange(emissions.shape[1], device=lengths.device) < lengths[:, None]
        is_place = torch.arange(predicted.shape[1], device=lengths.device) <= target_lengths[:, None]
        is_pair = is_frame[:, :, None] & is_place[:, None]
        following = F.pad(targets, (0, 1))
        widest = max(self.joiner.report.output.frame_size, emissions.shape[2], predicted.shape[2])
        parts = [
            checkpoint(self._move_scores, emissions, predicted, following, pairs, use_reentrant=False)
            for pairs in is_pair.nonzero().split(max(1, _SCORES_AT_ONCE // widest))
        ]
        scores = emissions.new_full((*is_pair.shape, len(self._moves)), IMPOSSIBLE)
        scores = scores.masked_scatter(is_pair[..., None], torch.cat(parts))
        return -total_scores(scores, self._moves, lengths, target_lengths)

    def frames_needed(self, target: Sequence[int]) -> int:
        durations = self.settings.durations or (0, 1)
        return min(durations) * len(target) + min(filter(None, durations))

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        """The tokens that greedy decoding gives."""
        predictor, joiner, settings = Hypotheses(self.predictor), Hypotheses(self.joiner), self.settings
        transducer = Transducer(predictor, joiner, self._blank, settings.durations, settings.most_symbols)
        return [label.token for label in GreedyLabels(transducer).push([emissions])[0]]

    @property
    def _moves(self) -> list[tuple[int, int]]:
        """The frames and the labels that each move takes. A blank takes at least one frame."""
        durations = self.settings.durations
        return [(n, 0) for n in durations if n] + [(n, 1) for n in durations] if durations else [(1, 0), (0, 1)]

    def _move_scores(
        self, frames: torch.Tensor, predicted: torch.Tensor, following: torch.Tensor, pairs: torch.Tensor
    ) -> torch.Tensor:
        """The log-probability of each move, for each of the `pairs`: a row, a frame and a number of labels."""
        rows, times, places = pairs.T
        scores = self.joiner.encode(frames[rows, times][None], inputs={PREDICTED: predicted[rows, places][None]})[0][0]
        classes, durations = scores[:, : self.classes], scores[:, self.classes :].log_softmax(dim=1)
        wanted = F.pad(following[rows, places][:, None], (1, 0), value=self._blank)
        chosen = classes.gather(1, wanted) - classes.logsumexp(dim=1, keepdim=True)
        if not self.settings.durations:
            return chosen
        lasting = [index for index, duration in enumerate(self.settings.durations) if duration]
        return torch.cat([chosen[:, :1] + durations[:, lasting], chosen[:, 1:] + durations], dim=1)


class TDT(RNNT):
    """Each token and each blank also says how many frames it takes."""

    usual_durations = (0, 1, 2, 3, 4)
