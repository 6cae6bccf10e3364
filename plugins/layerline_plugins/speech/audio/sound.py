"""A recording's sound as one row of samples, or as a row for each voice where its channels hold different speech."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

import layerline
from layerline import Diagnostic, Place

from ...readers.sound.channels import Mixer
from ..arrays import Samples
from .recordings import Recording
from .voices import ChannelComparison

_BLOCK_SECONDS = 10
_MOST_BYTES_IN_MEMORY = 2**25


class Sound(ExitStack):
    """`channel` is the user's choice, if any. `warnings` gathers what has been said of this recording."""

    def __init__(self, recording: Recording, rate: int, channel: int | None) -> None:
        super().__init__()
        self.recording, self._rate, self._channel = recording, rate, channel
        self.warnings: list[str] = []
        self.comparison: ChannelComparison | None = None
        self._read: Callable[[float], Iterable[Samples]] = lambda seconds: recording.blocks(rate, seconds, self.warn)

    def warn(self, message: str, *, place: Place | None = None, help: str | None = None) -> None:
        """Issue a warning and keep it, once however often the sound is read."""
        place = place or self.recording.place
        if (text := str(Diagnostic("warning", place, message, help=help))) not in self.warnings:
            self.warnings.append(text)
            layerline.warn(message, place=place, help=help)

    def mixed(self, seconds: float = _BLOCK_SECONDS) -> Iterator[Samples]:
        """The chosen channel, or else all of them as one, in blocks of about this length."""
        return map(Mixer(self._channel).mono, self._read(seconds))

    def voices(self) -> Iterator[tuple[int | None, Iterator[Samples]]]:
        """Each voice's first channel and its blocks. The channel is the user's choice or None if there is one voice.

        A second voice may enter at any time, so a recording with several channels is read through once beforehand.
        """
        blocks = iter(self._read(_BLOCK_SECONDS))
        first = next(blocks, np.zeros((0, 1), np.float32))
        blocks = itertools.chain([first], blocks)
        if self._channel is not None or first.shape[1] == 1:
            yield None, map(Mixer(self._channel).mono, blocks)
            return
        self.comparison = ChannelComparison(self._rate, first.shape[1])
        for block in blocks if self.recording.can_be_read_again else self._spooled(blocks):
            self.comparison.add(block)
        groups = self.comparison.voices()
        for group in groups:
            yield (
                group[0] if len(groups) > 1 else None,
                self._mix_of(group, first.shape[1], is_first=group is groups[0]),
            )

    def _mix_of(self, group: Sequence[int], channels: int, *, is_first: bool) -> Iterator[Samples]:
        mixer = Mixer()
        for block in self._read(_BLOCK_SECONDS):
            # Files that were joined may differ in their channels. The first voice then takes such a part whole.
            yield mixer.mono(block[:, group] if block.shape[1] == channels else block * is_first)

    def _spooled(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """The blocks of a pipe, which are kept in a temporary file to be read again."""
        file, shapes = self.enter_context(tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)), []  # noqa: SIM115
        for block in blocks:
            file.write(block.tobytes())
            shapes.append(block.shape)
            yield block

        def read(_: float) -> Iterator[Samples]:
            file.seek(0)
            for rows, channels in shapes:
                yield np.frombuffer(file.read(4 * rows * channels), np.float32).reshape(rows, channels)

        self._read = read
