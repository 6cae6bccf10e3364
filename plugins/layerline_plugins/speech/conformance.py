"""The kit's checks on front ends and segmenters."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from layerline import Entry

from .features.front_end import FrontEnd
from .segmenting.segmenter import SegmenterSettings
from .settings import FeatureSettings

_RATE = 16000


def checks_for(kind: str, entry: Entry) -> dict[str, Callable[[], None]]:
    if kind == "segmenters":
        return {"pieces": partial(_check_pieces, entry)}
    checks = {"frames": _check_frames, "streaming": _check_stream, "device": _check_device, "capture": _check_capture}
    return {name: partial(_on_front_end, check, entry) for name, check in checks.items()}


def _on_front_end(check: Callable[[FrontEnd, torch.Tensor], None], entry: Entry) -> None:
    window, hop = (1, 1) if entry.name == "raw" else (400, 160)
    settings = FeatureSettings(
        kind=entry.name, rate=_RATE, window=window, hop=hop, filters=40, high=8000, coefficients=13, left=50
    )
    with torch.no_grad():
        samples = 0.1 * torch.randn(2, _RATE + 77, generator=torch.Generator().manual_seed(0))
        check(entry.load()(settings).eval(), samples)


def _check_frames(front_end: FrontEnd, samples: torch.Tensor) -> None:
    for length in samples.shape[1], front_end.samples(20), front_end.samples(21) - 1:
        features, stated = front_end(samples[:, :length]), (2, front_end.frames(length), front_end.nfeat)
        _require(features.shape == stated, f"frames and nfeat state {stated}, and it gives {tuple(features.shape)}")
        _require(bool(features.isfinite().all()), "its features of noise are not finite")
        _require(_agree(features[1], front_end.features_of(samples[1, :length])), "it mixes the rows of a batch")


def _check_stream(front_end: FrontEnd, samples: torch.Tensor) -> None:
    if stream := front_end.stream():
        frames = torch.cat([*map(stream.push, samples[0].split(1234)), stream.push(samples[0, :0], last=True)])
        advice = "set framewise only if each frame reads its own window alone"
        _require(
            _agree(frames, front_end.features_of(samples[0])), f"blocks do not give what the whole gives; {advice}"
        )


def _check_device(front_end: FrontEnd, samples: torch.Tensor) -> None:
    """The meta device stands in for a GPU."""
    advice = "keep constant tensors in a register_buffer, and make others with device=samples.device"
    try:
        is_on_device = front_end.to("meta")(samples.to("meta")).is_meta
    except RuntimeError as error:
        raise AssertionError(f"it would fail on a GPU: {error}; {advice}") from None
    _require(is_on_device, f"its features are on the CPU wherever the samples are; {advice}")


def _check_capture(front_end: FrontEnd, samples: torch.Tensor) -> None:
    program = torch.export.export(front_end, (samples,), dynamic_shapes=[{1: torch.export.Dim.AUTO}], strict=False)
    shorter = samples[:, : _RATE // 2]
    _require(_agree(program.module()(shorter), front_end(shorter)), "its captured program is wrong at another length")


def _check_pieces(entry: Entry) -> None:
    seconds, limit = np.arange(40 * _RATE) / _RATE, 10 * _RATE
    sound = np.random.default_rng(0).normal(0, 0.1, len(seconds)).astype(np.float32) * (seconds % 13 < 12)
    settings = SegmenterSettings(rate=_RATE, limit=limit, segment=None, pause=None, may_overlap=False, backend="torch")
    end = 0
    for first, samples in entry.load()(settings).pieces(np.array_split(sound, 7)):
        _require(first >= end, "its pieces overlap or are out of order, though settings.may_overlap is false")
        end = first + len(samples)
        _require(np.array_equal(samples, sound[first:end]), "a piece is not the audio at the index that it states")
        _require(len(samples) <= limit, "a piece is longer than settings.limit")


def _agree(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)
