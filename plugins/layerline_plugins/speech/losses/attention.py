"""The loss of a model with a decoder: the cross-entropy of each next token, and of the sentence's end."""

import itertools
from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F

from layerline import Error, Hypotheses, Model

from ...training import Loss
from ..decoding.stepping import MEMORY, WINDOW, DecoderSettings, Steps, forced_scores

# Where the length of the audio is not known. The usual encoder gives a frame for each 80 ms.
_TOKENS_A_FRAME = 3


class DecoderLoss(Loss):
    """A subclass gives a new model its `decoder` in `start_on`, and may set these three for training.

    `smoothing` is the share of the loss that is spread over all classes. With the chance `replacing`, a token that is
    fed is replaced by a random one or, under `feeds_guesses`, by the decoder's own guess.
    """

    merges_repeats = False
    has_decoder = True
    decoder: Model
    settings: DecoderSettings

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__(classes, {})
        self.smoothing, self.replacing = 0.0, 0.0
        self.feeds_guesses = False
        self.precision = "fp32"
        """That of the decoder in a search."""
        self._earlier: Hypotheses | None = None

    def adapt_to(self, model: Model) -> None:
        if model.decoder is None:
            criterion = model.settings.get("criterion")
            part = criterion.get("unsupported") if isinstance(criterion, dict) else None
            cause = f", since {part} is not supported" if part else "; import its checkpoint again"
            raise Error(f"the model has its encoder alone{cause}")
        self.decoder, self.settings = model.decoder, DecoderSettings.of(model.decoder)
        given, taken = model.report.output, self.decoder.report.inputs["memory"].frame_size
        if given.known and given.frame_size != taken:
            raise Error(f"the network ends with {given}, and its decoder takes {taken} features a frame")

    def set_early(self, is_early: bool) -> None:
        if not is_early:
            self.decoder.settings[WINDOW] = None

    def hypotheses(self, memory: torch.Tensor) -> Hypotheses:
        """The start of a search on one utterance. At a lower precision, all searches share the packed weights."""
        if self._earlier:
            return self._earlier.restarted({MEMORY: memory})
        hypotheses = Hypotheses(self.decoder, {MEMORY: memory}, precision=self.precision)
        self._earlier = None if self.precision == "fp32" else hypotheses.restarted({MEMORY: memory})
        return hypotheses

    def scores(
        self, memory: torch.Tensor, frames: torch.Tensor, targets: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        """The log-probabilities `(B, L + 1, NLABEL)` of each token of the targets and of the end, with those fed in."""
        fed, guessed = F.pad(targets, (1, 0), value=self.settings.start), None
        if self.training and self.replacing:
            replaced = F.pad(torch.rand(targets.shape, device=fed.device) < self.replacing, (1, 0))
            guessed = replaced if self.feeds_guesses else None
            fed = torch.where(replaced, torch.randint_like(fed, self.classes - 1), fed)
        return forced_scores(self.decoder, memory, frames, fed, lengths + 1, guessed).log_softmax(dim=2)

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        scores, counts = self.scores(emissions, lengths, targets, target_lengths), target_lengths[:, None]
        wanted = F.pad(targets, (0, 1)).scatter(1, counts, self.settings.end)
        terms = -scores.gather(2, wanted[:, :, None])[:, :, 0]
        if self.training and self.smoothing:
            terms = (1 - self.smoothing) * terms - self.smoothing * scores.mean(dim=2)
        return torch.where(torch.arange(terms.shape[1], device=terms.device) <= counts, terms, 0).sum(dim=1)

    def frames_needed(self, target: Sequence[int]) -> int:
        return 1

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        """The tokens that greedy decoding gives, without the end."""
        return self.greedy(emissions, self.token_limit(_TOKENS_A_FRAME * len(emissions)))[0]

    def token_limit(self, plausible: int, chosen: int = 0) -> int:
        """The most tokens of a text: the user's or the model's choice, or else what is `plausible` for its audio."""
        usual = self.settings.longest if self.settings.is_limit_chosen else max(self.settings.longest, plausible)
        return min(chosen or usual, self.decoder.report.timing.longest or chosen or usual)

    def greedy(self, memory: torch.Tensor, longest: int) -> tuple[list[int], list[int]]:
        """At most `longest` tokens, and the frame that each attends to most if the decoder tells."""
        steps, tokens, peaks = Steps(self.decoder, self.hypotheses(memory), memory), [self.settings.start], list[int]()
        for _ in range(longest):
            if (best := int(steps.push(tokens[-1:]).argmax())) == self.settings.end:
                break
            tokens.append(best)
            peaks += steps.peaks() or ()
        padding = range(self.classes - len(self.end_tokens), self.classes)
        kept = list(itertools.dropwhile(padding.__contains__, tokens[:0:-1]))[::-1]
        return kept, peaks[: len(kept)]
