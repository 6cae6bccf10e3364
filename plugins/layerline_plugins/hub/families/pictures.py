"""How an image processor prepares a picture."""

from typing import Any

from ...training.tasks.images import ImageSettings
from ..config import Config

_BILINEAR, _BICUBIC = 2, 3
# From this size on, ConvNeXT's processor stretches a picture, and does not crop it.
_STRETCHED_FROM = 384


def image_settings(values: dict[str, Any], place: str, channels: int, usual_kind: str) -> ImageSettings | None:
    """Those of the processors of ViT and of ConvNeXT, which ResNet uses. Any other gives None."""
    processor = Config(values, place, "the image processor")
    kind = processor.get("image_processor_type", processor.get("feature_extractor_type", usual_kind))
    if not values or channels not in (1, 3) or not kind.startswith(("ViTImage", "ViTFeature", "ConvNext")):
        return None
    if processor.raw("do_pad"):
        return None
    is_convnext = kind.startswith("ConvNext")
    size, edge = _size(processor, "size", 384 if is_convnext else 224, is_edge=is_convnext)
    crop = _size(processor, "crop_size", 224, is_edge=False)[0] if processor.get("do_center_crop", False) else None
    if not processor.get("do_resize", True):
        size, edge = None, None
    elif is_convnext and edge and edge >= _STRETCHED_FROM:
        size, edge = [edge, edge], None
    elif is_convnext and edge:
        crop, edge = crop or [edge, edge], int(edge / (processor.get("crop_pct", 224 / 256) or 1))
    normalises = processor.get("do_normalize", True)
    return ImageSettings(
        size=size,
        shortest_edge=edge,
        crop=crop,
        channels=channels,
        resampling=processor.get("resample", _BICUBIC if is_convnext else _BILINEAR),
        scale=processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1,
        mean=_by_channel(processor, "image_mean") if normalises else [0],
        deviation=_by_channel(processor, "image_std") if normalises else [1],
    )


def _size(processor: Config, key: str, default: int, *, is_edge: bool) -> tuple[list[int] | None, int | None]:
    """A height and a width, or else the length of the shorter side."""
    given = processor.raw(key)
    if isinstance(given, dict):
        sides = processor.section(key)
        sides.require(longest_edge=None, max_height=None, max_width=None)
        if sides.raw("shortest_edge") is not None:
            return None, sides.get("shortest_edge", default)
        return [sides.get("height", default), sides.get("width", default)], None
    if isinstance(given, list):
        return [*processor.get(key, [default]), default][:2], None
    return (None, processor.get(key, default)) if is_edge else ([processor.get(key, default)] * 2, None)


def _by_channel(processor: Config, key: str) -> list[float]:
    return processor.get(key, [0.5]) if isinstance(processor.raw(key, []), list) else [processor.get(key, 0.5)]
