"""The reader `image`."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from layerline import Error, describe
from layerline.extras import import_extra
from layerline.files import StrPath

from .paths import FileReader
from .tables.rows import SettingError, cell, file_error

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Pillow knows further formats, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")


class ImageReader(FileReader):
    """A picture file as bytes `(height, width, 3)`, upright. With a `size`, it is stretched to that square."""

    def __init__(
        self, input_key: str, output_key: str | None = None, root: StrPath | None = None, *, size: int | None = None
    ) -> None:
        super().__init__(input_key, output_key, root)
        if size is not None and not (isinstance(size, int) and 0 < size <= 4096):
            raise SettingError(f"size must be a whole number from 1 to 4,096, not {size!r}")
        import_extra("PIL.Image", "hub")
        self.size = size

    def picture(self, row: Mapping[str, Any]) -> "Image":
        """The row's picture in RGB, turned as its camera noted. A cell may also hold one of Pillow's."""
        import PIL.Image

        if isinstance(given := cell(row, self.input_key), PIL.Image.Image):
            return _upright_rgb(given)
        path = self.path(row)
        try:
            with warnings.catch_warnings(action="ignore"), PIL.Image.open(path, formats=_FORMATS) as picture:
                return _upright_rgb(picture)
        except PIL.UnidentifiedImageError:
            raise file_error(self.input_key, Error("it is no picture such as JPEG, PNG or WebP"), path) from None
        except Exception as error:
            cause = error if isinstance(error, OSError) and error.strerror else Error(describe(error))
            raise file_error(self.input_key, cause, path) from None

    def __call__(self, row: Mapping[str, Any]) -> dict[Any, Any]:
        picture = self.picture(row)
        return {self.output_key: np.array(picture.resize((self.size, self.size)) if self.size else picture)}


def _upright_rgb(picture: "Image") -> "Image":
    from PIL import Image, ImageOps

    picture = ImageOps.exif_transpose(picture)
    if picture.mode == "F":
        raise ValueError("its pixels are floats, whose range is not known")
    if picture.mode.startswith("I"):
        # Converting would clip these 16 bits at 255.
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) / 257).round().astype(np.uint8))
    return picture.convert("RGB")
