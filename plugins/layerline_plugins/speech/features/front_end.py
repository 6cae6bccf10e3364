"""The base class of front ends, which turn samples into frames of features, and their registry."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch

from layerline import Error, PluginError, Registry, UnknownNameError, default_plugins
from layerline.text import shortened

from ...training import SettingNames
from ..settings import FeatureSettings, SpeechSettings

Function = Callable[[torch.Tensor], torch.Tensor]


class FrontEnd(torch.nn.Module):
    """A subclass sets `nfeat`, and writes `forward`: samples `(B, N)` between -1 and 1 to frames `(B, T, NFEAT)`.

    The rows of a batch are not padded. A frame starts every `hop` samples and reads `window` of them.
    """

    nfeat: int
    framewise: ClassVar[bool] = False
    """Whether each frame depends on its own window alone, so that the front end can stream."""
    padded_to: int | None = None
    """The number of samples to which each utterance is padded, if it is. Long audio is then cut into such pieces."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        self.settings = settings
        self.rate, self.window, self.hop = settings.rate, settings.window, settings.hop

    def frames(self, samples: int) -> int:
        """The number of frames that so many samples give."""
        return max(0, (samples - self.window) // self.hop + 1)

    def samples(self, frames: int) -> int:
        """The fewest samples that give `frames`."""
        return (frames - 1) * self.hop + self.window

    @torch.no_grad()
    def features_of(self, samples: object) -> torch.Tensor:
        """One utterance, an array or tensor `(N,)`, to `(T, NFEAT)`. One shorter than a frame gives no frames."""
        row = torch.as_tensor(samples, dtype=torch.float32)
        features: torch.Tensor = self(row[None]) if self.frames(len(row)) else row.new_zeros(1, 0, self.nfeat)
        if features.dim() != 3 or features.shape[2] != self.nfeat:
            shapes = f"(1, T, {self.nfeat}), and gives {tuple(features.shape)}"
            raise PluginError(f"the front end {self.settings.kind} must give {shapes}")
        return features[0]

    def stream(self) -> "FeatureStream | None":
        """A new stream of this front end, or None if it needs the whole utterance."""
        return FeatureStream(self, self) if self.framewise else None


front_ends: Registry[type[FrontEnd]] = Registry("front_ends", default_plugins)


def front_end_for(settings: FeatureSettings, names: SettingNames) -> FrontEnd:
    try:
        kind: type[FrontEnd] = front_ends.entry(settings.kind, any_case=True).load()
    except UnknownNameError as error:
        raise names.error("front_end", f"cannot be used: {error}") from None
    return kind(settings).eval()


def audio_front_end(settings: SpeechSettings) -> FrontEnd:
    """The front end of a model whose whole input is audio."""
    if settings.features is None or len(settings.columns) > 2:
        columns = shortened(",".join(f"{column.name}:{column.reader}" for column in settings.columns), 80)
        trained = f", since it was trained with {settings.names['columns']}={columns}" if columns else ""
        raise Error(f"the model does not take audio alone{trained}")
    return front_end_for(settings.features, settings.names)


class FeatureStream:
    """A front end for samples that come in blocks of any size, in bounded memory.

    `framewise` turns whole windows into frames, which then go through the `stages`.
    """

    def __init__(self, front_end: FrontEnd, framewise: Function, stages: "Sequence[ContextStage]" = ()) -> None:
        self._front_end, self._framewise, self._stages = front_end, framewise, stages
        self._samples = torch.zeros(0)
        self._skip = 0

    @torch.no_grad()
    def push(self, samples: object, *, last: bool = False) -> torch.Tensor:
        """The frames `(t, NFEAT)` that these samples complete, and with `last` all that remain."""
        new = torch.as_tensor(samples, dtype=torch.float32)
        block = torch.cat([self._samples.to(new.device), new])
        # Where the hop is longer than a frame, the next frame may start beyond the samples at hand.
        frames = self._front_end.frames(len(block) - self._skip)
        x = self._framewise(block[None, self._skip :]) if frames else None
        used = self._skip + frames * self._front_end.hop
        self._samples, self._skip = block[used:], max(0, used - len(block))
        for stage in self._stages:
            x = stage.push(x, last)
        return new.new_zeros(0, self._front_end.nfeat) if x is None else x[0]


class ContextStage:
    """Streams a function that reads `before` frames before each frame and `after` frames after it."""

    def __init__(self, function: Function, before: int, after: int) -> None:
        self._function, self._before, self._after = function, before, after
        self._held: torch.Tensor | None = None
        self._done = 0

    def push(self, x: torch.Tensor | None, last: bool) -> torch.Tensor | None:
        if x is not None:
            self._held = x if self._held is None else torch.cat([self._held, x], dim=1)
        if self._held is None or (ready := self._held.shape[1] - (0 if last else self._after)) <= self._done:
            return None
        y = self._function(self._held)[:, self._done : ready]
        dropped = max(0, ready - self._before)
        self._held, self._done = self._held[:, dropped:], ready - dropped
        return y
