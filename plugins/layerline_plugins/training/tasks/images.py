"""Pictures as the input of a network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import attrs
import numpy as np
import torch

from layerline import Error, Model, Range
from layerline.typed_json import from_json, to_json

from ...readers import ImageReader, Row
from ...readers.tables.rows import cell_error
from .columns import Column
from .inputs import Inputs
from .task import CLASSIFY, Task, TaskBuilder

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SETTING = "image"
_MOST_PIXELS = 2**27

Side = Annotated[int, Range(1, 8192)]


@attrs.frozen(kw_only=True)
class ImageSettings:
    """A picture is stretched to `size`, or scaled until its shorter side is `shortest_edge`, and then cropped.

    Sizes are a height and a width. Its bytes are then multiplied by `scale`, and standardised channel by channel.
    `resampling` is the number of one of Pillow's filters.
    """

    size: Sequence[Side] | None = None
    shortest_edge: Side | None = None
    crop: Sequence[Side] | None = None
    channels: Annotated[int, Range(1, 3)] = 3
    resampling: Annotated[int, Range(0, 5)] = 2
    scale: float = 1 / 255
    mean: Sequence[float] = (0.5,)
    deviation: Sequence[Annotated[float, Range(1e-12)]] = (0.5,)

    @classmethod
    def of(cls, model: Model) -> "ImageSettings | None":
        if (stored := model.settings.get(IMAGE_SETTING)) is None:
            return None
        settings = from_json(cls, stored, f'the setting "{IMAGE_SETTING}"')
        has_pairs = all(sides is None or len(sides) == 2 for sides in (settings.size, settings.crop))
        if not has_pairs or not {len(settings.mean), len(settings.deviation)} <= {1, settings.channels}:
            raise Error(f'the setting "{IMAGE_SETTING}" is damaged: a list in it has the wrong length')
        return settings

    @property
    def height(self) -> int | None:
        """That of every prepared picture, if it is fixed."""
        return sides[0] if (sides := self.crop or self.size) else None

    def as_model_settings(self) -> dict[str, Any]:
        return {IMAGE_SETTING: to_json(self)}

    def prepared(self, picture: "Image") -> torch.Tensor:
        """The picture as `(channels, height, width)`."""
        picture, size = picture if self.channels == 3 else picture.convert("L"), self.size
        if edge := self.shortest_edge:
            size = [int(edge * side / min(picture.size)) for side in (picture.height, picture.width)]
        if size and size[0] * size[1] > _MOST_PIXELS:
            raise cell_error(None, f"a picture of {picture.width} x {picture.height} is too narrow to be scaled")
        picture = picture.resize((size[1], size[0]), self.resampling) if size else picture
        if self.crop:
            left, top = (picture.width - self.crop[1]) // 2, (picture.height - self.crop[0]) // 2
            picture = picture.crop((left, top, left + self.crop[1], top + self.crop[0]))
        pixels = torch.from_numpy((np.atleast_3d(np.asarray(picture)) * np.float64(self.scale)).astype(np.float32))
        return ((pixels - torch.tensor(self.mean)) / torch.tensor(self.deviation)).permute(2, 0, 1)


class ImageInputs(Inputs):
    """A column of pictures, for a network whose input is (width, height, channels, batch). A frame is a column."""

    def __init__(self, column: Column, settings: ImageSettings) -> None:
        reader = column.new_reader()
        assert isinstance(reader, ImageReader)
        self.columns, self._settings, self._reader = [column], settings, reader

    def load(self, row: Row) -> torch.Tensor:
        return self._settings.prepared(self._reader.picture(row)).flatten(0, 1).T.contiguous()

    def arrange_for(self, model: Model, width: int, first: Row) -> None:
        sizes = self._settings.prepared(self._reader.picture(first)).shape[::-1]
        if model.report.input.sizes[1:3] != sizes[1:]:
            message = f"the network's input is {model.report.input}, and a picture is {tuple(sizes)}"
            advice = f"start the network with .input T,{sizes[1]},{sizes[2]},B, which is width, height and channels"
            raise Error(message, place=first.place, help=advice)


def image_task(
    builder: TaskBuilder,
    columns: Sequence[Column],
    rows: Sequence[Row],
    held_out: Sequence[Row],
    lines: list[str] | None,
    earlier: Model | None,
) -> Task | None:
    """A model to start from says how to prepare the pictures. Otherwise they get the column's `size`."""
    if len(columns) != 2:
        return None
    (image, target), settings = columns, ImageSettings.of(earlier) if earlier else None
    if earlier and settings is None:
        advice = "save a processor of ViT or ConvNeXT into its folder, and import it again"
        raise Error("the model does not say how to prepare a picture", help=advice)
    side = image.options.get("size")
    settings = settings or ImageSettings(size=[side, side] if side else None)
    labels = builder.labels(target, [*rows, *held_out], lines)
    return Task(columns, ImageInputs(image, settings), labels, {CLASSIFY: 1}, settings.as_model_settings())
