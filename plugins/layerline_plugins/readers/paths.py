"""The readers `audio` and `array`, whose cells name files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from layerline import ReaderSpec
from layerline.files import StrPath
from layerline.text import shortened

from .sound.audio import audio_seconds, read_audio
from .sound.track import AudioError
from .stretches import Stretch, stretch_of
from .tables.lists import file_named_in, find_file
from .tables.rows import Row, SettingError, cell, cell_error, file_error


class FileReader(ReaderSpec):
    def __init__(self, input_key: str, output_key: str | None = None, root: StrPath | None = None) -> None:
        super().__init__(input_key, input_key if output_key is None else output_key)
        self.root = root

    def path(self, row: Mapping[str, Any]) -> Path:
        """The file that this row names: under `root`, or else beside the row's file or in the working folder."""
        written = cell(row, self.input_key)
        if not isinstance(written, str | Path) or not str(written).strip():
            raise cell_error(self.input_key, f"the cell must name a file, and is {shortened(repr(written))}")
        if re.match(r"\w{2,}://", str(written)):
            raise cell_error(self.input_key, f"{shortened(str(written), 80)} is not a local file; download it first")
        if self.root is not None:
            return find_file(str(written), self.root)
        return file_named_in(row.file if isinstance(row, Row) else "", str(written))


class AudioReader(FileReader):
    """A sound file as mono float32 samples, at `sample_rate` or at its own rate.

    Channels are mixed, unless `channel` picks one, counting from 0. A row with an `offset` gives the stretch from
    there for its `duration`, both in seconds, unless `whole` is true.
    """

    def __init__(
        self,
        input_key: str,
        output_key: str | None = None,
        root: StrPath | None = None,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        whole: bool = False,
    ) -> None:
        super().__init__(input_key, output_key, root)
        if sample_rate is not None and not (isinstance(sample_rate, int | np.integer) and sample_rate > 0):
            raise SettingError(f"sample_rate must be a whole number above 0, not {sample_rate!r}")
        if channel is not None and not (isinstance(channel, int | np.integer) and channel >= 0):
            raise SettingError(f"channel must be a whole number from 0, not {channel!r}")
        self.sample_rate, self.channel, self.whole = sample_rate, channel, whole

    def _stretch(self, row: Mapping[str, Any]) -> Stretch | None:
        return None if self.whole else stretch_of(row)

    def seconds(self, row: Mapping[str, Any]) -> float:
        """The length of the row's sound, as `audio_seconds` finds it."""
        path, stretch = self.path(row), self._stretch(row) or Stretch()
        try:
            return max(0, min(audio_seconds(path) - stretch.offset, stretch.duration))
        except AudioError as error:
            raise file_error(self.input_key, error, path) from None

    def __call__(self, row: Mapping[str, Any]) -> dict[Any, Any]:
        path = self.path(row)
        try:
            samples = read_audio(path, self.sample_rate, channel=self.channel, stretch=self._stretch(row), strict=True)
        except AudioError as error:
            raise file_error(self.input_key, error, path) from None
        if not len(samples):
            raise cell_error(self.input_key, f"{path}: it holds no samples")
        return {self.output_key: samples}


class ArrayReader(FileReader):
    """The array in a `.npy` file. One of Python objects is refused, since it would have to be unpickled.

    `layout` names the array's dimensions, such as "CHW", and the array is then given in the order H, W, C. T is H.
    """

    def __init__(
        self, input_key: str, output_key: str | None = None, root: StrPath | None = None, *, layout: str | None = None
    ) -> None:
        super().__init__(input_key, output_key, root)
        self.layout = None if layout is None else str(layout).upper().replace("T", "H")
        if self.layout is not None and sorted(self.layout) not in (["H", "W"], ["C", "H"], ["C", "H", "W"]):
            raise SettingError(f"layout must have H or T, with W, C or both, such as HWC or CHW; it is {layout!r}")

    def __call__(self, row: Mapping[str, Any]) -> dict[Any, Any]:
        path = self.path(row)
        try:
            # Mapping the file checks its size, where reading it would first allocate whatever its header claims.
            array = np.array(np.lib.format.open_memmap(path, mode="r"))
        except OSError as error:
            raise file_error(self.input_key, error, path) from None
        except (ValueError, EOFError, OverflowError) as error:
            raise cell_error(self.input_key, f"{path}: it is not a whole .npy file of numbers: {error}") from None
        if self.layout is None:
            return {self.output_key: array}
        if array.ndim != len(self.layout):
            raise cell_error(self.input_key, f"{path}: its shape {array.shape} does not have the layout {self.layout}")
        order = [self.layout.index(letter) for letter in "HWC" if letter in self.layout]
        return {self.output_key: np.ascontiguousarray(array.transpose(order))}
