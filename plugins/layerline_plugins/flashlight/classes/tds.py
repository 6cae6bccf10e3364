"""The time-depth separable block, whose settings are read from its children."""

from typing import TYPE_CHECKING

from ..archive import Archive
from ..arrays import Array
from ..lines import Line, Setting
from .containers import lines_in

if TYPE_CHECKING:
    import torch


def tds_block(archive: Archive) -> Line:
    archive.version("TDSBlock")
    first, norm1, second, norm2 = archive.exactly(4, archive.container_base()[1], "part")
    front, back = lines_in(first), lines_in(second)
    (conv,) = archive.exactly(1, [line for line in front if line.token == "C"], "convolution")
    linear1, linear2 = archive.exactly(2, [line for line in back if line.token == "L"], "linear map")
    channels, kernel = conv.number("out"), conv.number("kernel")
    features, inner = linear1.number("in"), linear1.number("out")
    if channels < 1 or features % channels:
        raise archive.damaged(f"a TDS block has {channels} channels and {features} features")
    width, dropout = features // channels, front[-1].settings.get("p", 0.0)
    pads = front[0].settings.get("pads")
    right_pad = pads[1] if isinstance(pads, tuple) else -1
    over_time = norm1.settings.get("axes") != (1, 2)
    width_fastest = back[0].token == "V"

    _require_lines(archive, "convolution", front, _convolution_part(channels, kernel, right_pad, dropout))
    _require_lines(archive, "linear part", back, _linear_part(channels, width, inner, dropout, width_fastest))
    for norm in (norm1, norm2):
        norm.require("a norm of the TDS block", Line("LN", {"axes": (0, 1, 2) if over_time else (1, 2)}))

    parts = {"conv": conv, "norm1": norm1, "mlp.linear1": linear1, "mlp.linear2": linear2, "norm2": norm2}
    weights = {name: array for part, line in parts.items() for name, array in line.weights_under(part).items()}
    if width_fastest:
        dims = {"mlp.linear1.weight": 1, "mlp.linear2.weight": 0, "mlp.linear2.bias": 0}
        weights |= {name: _channel_fastest(weights[name], dims[name], channels) for name in dims if name in weights}
    settings = {"channels": channels, "kernel": kernel, "width": width, "dropout": dropout}
    settings |= {"inner": 0 if inner == features else inner, "right_pad": right_pad, "norm_over_time": over_time}
    return Line("TDS", settings, weights)


def _require_lines(archive: Archive, part: str, found: tuple[Line, ...], expected: list[Line]) -> None:
    """Refuse the file unless the lines are as expected. A dropout of 0, which only some releases save, is ignored."""
    own, usual = ([line for line in lines if line != Line("DO", {"p": 0})] for lines in (found, expected))
    if len(own) != len(usual):
        raise archive.refusal(f"the {part} of the TDS block has {len(own)} layers, and the keyword has {len(usual)}")
    for line, wanted in zip(own, usual, strict=True):
        line.require(f"a layer in the {part} of the TDS block", wanted)


def _convolution_part(channels: int, kernel: int, right_pad: int, dropout: Setting) -> list[Line]:
    padding = [] if right_pad == -1 else [Line("PD", {"pads": (kernel - 1 - right_pad, right_pad), "value": 0})]
    window = {"kernel": kernel, "stride": 1, "pad": 0 if padding else -1, "dilation": 1}
    conv = Line("C", {"in": channels, "out": channels, "bias": True, "groups": 1, **window})
    return [*padding, conv, Line("R"), Line("DO", {"p": dropout})]


def _linear_part(channels: int, width: int, inner: int, dropout: Setting, width_fastest: bool) -> list[Line]:
    features, drop = channels * width, Line("DO", {"p": dropout})
    up, down = (Line("L", {"in": a, "out": b, "bias": True}) for a, b in ((features, inner), (inner, features)))
    maps = [up, Line("R"), drop, down]
    if width_fastest:
        swap = _line_of_four_axes("RO", "a", 1, 0, 2, 3)
        return [
            _line_of_four_axes("V", "d", -1, features, 1, 0),
            swap,
            *maps,
            swap,
            _line_of_four_axes("V", "d", -1, width, channels, 0),
            drop,
        ]
    swap = _line_of_four_axes("RO", "a", 2, 1, 0, 3)
    return [
        swap,
        _line_of_four_axes("V", "d", features, -1, 1, 0),
        *maps,
        _line_of_four_axes("V", "d", channels, width, -1, 0),
        swap,
        drop,
    ]


def _line_of_four_axes(token: str, letter: str, *values: int) -> Line:
    return Line(token, {f"{letter}{axis}": value for axis, value in enumerate(values)})


def _channel_fastest(array: Array, dim: int, channels: int) -> Array:
    """Reorders weights from before 2019-12-18, when the linear maps had the width varying fastest."""

    def permuted(weight: "torch.Tensor") -> "torch.Tensor":
        split: torch.Tensor = weight.unflatten(dim, (channels, -1))
        return split.transpose(dim, dim + 1).flatten(dim, dim + 1)

    return array.changed(permuted)
