"""The loss of a model with a decoder: the cross-entropy of each next token, and of the sentence's end."""

from collections.abc import Mapping, Sequence

import attrs
import torch
import torch.nn.functional as F

from layerline import Error, Hypotheses, Model

from ...training import Loss
from ..decoding.stepping import FED, MEMORY, WINDOW, AttentionSteps, DecoderSettings, usual_taps, window_at
from .classes import for_classes

# Where the length of the audio is not known. The usual encoder gives a frame for each 80 ms.
_TOKENS_A_FRAME = 3


class DecoderLoss(Loss):
    """It trains the decoder that the earlier model has. A subclass may build a new one in `start_on`.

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

    def start_on(self, model: Model, earlier: Model | None, shared: Mapping[int, int]) -> None:
        if earlier is None or earlier.decoder is None:
            raise Error("this criterion goes on with a model's own decoder, so it needs a model that has one")
        if DecoderSettings.of(earlier.decoder).is_multilingual is not None:
            message = "Whisper cannot be fine-tuned here, nor any other decoder that starts from a prompt"
            raise Error(message, help="fine-tune wav2vec2 or Parakeet instead")
        if not self.end_tokens and dict(shared) != {index: index for index in range(self.classes)}:
            raise Error("this criterion keeps the model's tokens, and these are others")
        count = earlier.decoder.report.output.frame_size
        decoder = model.parts["decoder"] = for_classes(earlier.decoder, count, self.classes, shared)
        if decoder.report.output.frame_size != self.classes:
            raise Error("the decoder's last line must give NLABEL", place=decoder.architecture.name)
        if self.end_tokens:
            decoder.settings |= {"start": self.classes, "end": self.classes - len(self.end_tokens)}
        self.adapt_to(model)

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
            self.decoder.settings[WINDOW], self.settings = None, attrs.evolve(self.settings, window=None)

    def scores(
        self, memory: torch.Tensor, frames: torch.Tensor, targets: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        """The log-probabilities `(B, L + 1, NLABEL)` of each token of the targets and of the end, with those fed in."""
        fed, guessed = F.pad(targets, (1, 0), value=self.settings.start), None
        if self.training and self.replacing:
            replaced = F.pad(torch.rand(targets.shape, device=fed.device) < self.replacing, (1, 0))
            guessed = replaced if self.feeds_guesses else None
            fed = torch.where(replaced, torch.randint_like(fed, self.classes - 1), fed)
        return self._forced_scores(memory, frames.tolist(), fed, (lengths + 1).tolist(), guessed).log_softmax(dim=2)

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
        hypotheses = Hypotheses(self.decoder, {MEMORY: emissions}, taps=usual_taps(self.decoder))
        limit = self.settings.usual_limit(_TOKENS_A_FRAME * len(emissions))
        padding = range(self.classes - len(self.end_tokens), self.classes)
        steps = AttentionSteps(hypotheses, self.settings, len(emissions))
        return steps.greedy(min(limit, hypotheses.longest or limit), padding)[0]

    def _forced_scores(
        self,
        memory: torch.Tensor,
        frames: list[int],
        fed: torch.Tensor,
        lengths: list[int],
        guessed: torch.Tensor | None,
    ) -> torch.Tensor:
        """The decoder's output `(B, U, NLABEL)` for the ids `fed`. Where `guessed` holds, its own last guess is fed."""
        decoder, steps = self.decoder, fed.shape[1]
        ports, places = decoder.report.inputs, torch.arange(steps, device=fed.device)
        shape = self.settings.window if not decoder.training or self.settings.trains_with_window else None
        window = torch.from_numpy(window_at(shape, range(steps), frames, lengths)).to(memory.device)
        paths = ["", *decoder.report.outputs][: 1 + (FED in ports)]
        contexts = memory.new_zeros(len(fed), 1, ports[FED].frame_size if FED in ports else 0)

        def run(count: int) -> list[torch.Tensor]:
            moving = {name: x[:, :count] for name, x in ((WINDOW, window), (FED, contexts)) if name in ports}
            outputs = decoder.taps(fed[:, :count], None, paths, inputs={MEMORY: (memory, frames), **moving})
            return [outputs[path][0] for path in paths]

        # What is fed back cannot be said as an architecture, so each step runs again on all those before it.
        for count in range(1, steps) if FED in ports or guessed is not None else ():
            scores, *context = run(count)
            contexts = torch.cat([contexts, context[0][:, -1:]], dim=1) if context else contexts
            if guessed is not None:
                fed = torch.where(guessed & (places == count), scores[:, -1:].argmax(dim=2), fed)
        return run(steps)[0]
