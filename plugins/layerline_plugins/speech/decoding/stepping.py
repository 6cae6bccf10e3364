"""Runs a model's decoder: on whole targets for training, and a step at a time for a search."""

from collections.abc import Mapping, Sequence

import attrs
import torch

from layerline import Error, Hypotheses, Model

MEMORY, WINDOW, FED = "memory", "window", "fed"

_LONGEST, _FLASHLIGHTS_DEFAULT = 100_000, 200
_WINDOWS = {
    "diagonal": ("deviation",),
    "soft": ("deviation", "rate", "offset"),
    "step": ("first", "end", "slowest", "fastest"),
}


@attrs.frozen
class DecoderSettings:
    """What `decoder.settings` must hold: the ids that `start` and `end` a sentence, and the `longest` one."""

    start: int
    end: int
    longest: int

    @property
    def is_limit_chosen(self) -> bool:
        """Whether somebody chose `longest`. Flashlight saves its default as it would a choice."""
        return self.longest != _FLASHLIGHTS_DEFAULT

    @classmethod
    def of(cls, decoder: Model) -> "DecoderSettings":
        values = {name: decoder.settings.get(name) for name in attrs.fields_dict(cls)}
        for name, value in values.items():
            most = _LONGEST if name == "longest" else decoder.report.output.frame_size - (name == "end")
            if type(value) is not int or not 0 <= value <= most:
                raise Error(f'the setting "{name}" of the decoder must be a whole number from 0 to {most:,}')
        if MEMORY not in decoder.report.inputs or decoder.report.inputs.keys() - {MEMORY, WINDOW, FED}:
            raise Error(f"a decoder has the input @{MEMORY}, and may have @{WINDOW} and @{FED}")
        if FED in decoder.report.inputs and not decoder.report.outputs:
            raise Error(f"a decoder with the input @{FED} needs a further output to feed")
        return cls(**values)  # type: ignore[arg-type]


def window_at(window: object, steps: torch.Tensor, frames: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """What `ATT` takes as its window, `(B, steps, 4)`, for rows with so many frames and tokens."""
    u, frames, tokens = torch.broadcast_tensors(steps.double(), frames[:, None].double(), tokens[:, None].double())
    centre, sharpness, first, end = 0 * u, 0 * u, 0 * u, frames
    if window is None:
        return torch.stack([centre, sharpness, first, end], dim=2).float()
    names = _WINDOWS.get(str(window.get("kind"))) if isinstance(window, Mapping) else None
    if not (isinstance(window, Mapping) and names and all(type(window.get(name)) in (int, float) for name in names)):
        raise Error('the setting "window" of the decoder is damaged')
    if window["kind"] == "step":
        first = _rounded(torch.minimum(frames - window["fastest"], window["first"] + u * window["slowest"]))
        end = _rounded(window["end"] + u * window["fastest"])
    else:
        sharpness = 1 / (sharpness + 2 * window["deviation"] ** 2)
        centre = u * frames / tokens
    if window["kind"] == "soft":
        centre = _rounded(torch.minimum(window["offset"] + u * window["rate"], frames - window["rate"]))
    return torch.stack([centre, sharpness, first, end], dim=2).float()


def _rounded(x: torch.Tensor) -> torch.Tensor:
    return x.sign() * (x.abs() + 0.5).floor()


def forced_scores(
    decoder: Model,
    memory: torch.Tensor,
    frames: torch.Tensor,
    fed: torch.Tensor,
    lengths: torch.Tensor,
    guessed: torch.Tensor | None = None,
) -> torch.Tensor:
    """The decoder's output `(B, U, NLABEL)` for the ids `fed`. Where `guessed` holds, its own last guess is fed."""
    ports, steps = decoder.report.inputs, fed.shape[1]
    uses_window = not decoder.training or decoder.settings.get("trains_with_window")
    places = torch.arange(steps, device=frames.device)
    window = window_at(decoder.settings.get(WINDOW) if uses_window else None, places, frames, lengths).to(memory.device)
    paths = ["", *decoder.report.outputs][: 1 + (FED in ports)]
    contexts = memory.new_zeros(len(fed), 1, ports[FED].frame_size if FED in ports else 0)

    def run(count: int) -> list[torch.Tensor]:
        moving = {name: own[:, :count] for name, own in ((WINDOW, window), (FED, contexts)) if name in ports}
        found = decoder.taps(fed[:, :count], None, paths, inputs={MEMORY: (memory, frames.tolist()), **moving})
        return [found[path][0] for path in paths]

    # What is fed back cannot be said as an architecture, so each step runs again on all those before it.
    for count in range(1, steps) if FED in ports or guessed is not None else ():
        scores, *context = run(count)
        contexts = torch.cat([contexts, context[0][:, -1:]], dim=1) if context else contexts
        if guessed is not None:
            fed = torch.where(guessed & (places.to(fed.device) == count), scores[:, -1:].argmax(dim=2), fed)
    return run(steps)[0]


class Steps:
    """The hypotheses of one utterance, whose encoder gave `memory`, `(T, features)`."""

    def __init__(self, decoder: Model, hypotheses: Hypotheses, memory: torch.Tensor) -> None:
        self._decoder, self._frames, self._count = decoder, torch.tensor([len(memory)]), 0
        self._hypotheses, self._ports = hypotheses, decoder.report.inputs
        self._taps = list(decoder.report.outputs)[:1] if FED in self._ports else []
        self._context = memory.new_zeros(1, 1, self._ports[FED].frame_size if self._taps else 0)

    def push(self, ids: Sequence[int]) -> torch.Tensor:
        """Each hypothesis's last token to the decoder's output for its next one, `(B, NLABEL)`."""
        inputs = {FED: self._context} if self._taps else {}
        if WINDOW in self._ports:
            window = window_at(
                self._decoder.settings.get(WINDOW), torch.tensor([self._count]), self._frames, self._frames
            )
            inputs[WINDOW] = window.expand(len(ids), -1, -1)
        found = self._hypotheses.push(torch.tensor(ids)[:, None], inputs, self._taps)
        self._count, self._context = self._count + 1, found[self._taps[0]] if self._taps else self._context
        return found[""][:, 0]

    def select(self, rows: Sequence[int]) -> None:
        self._hypotheses.select(rows)
        self._context = self._context[list(rows)] if self._taps else self._context

    def peaks(self) -> list[int] | None:
        """The frame that each hypothesis attended to most at its last step, if the decoder tells."""
        peaks = self._hypotheses.carried("peaks")
        return None if peaks is None else peaks[:, -1].tolist()
