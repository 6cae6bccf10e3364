"""Convolution and pooling."""

from collections.abc import Sequence
from typing import Any

import attrs
import torch

from ..builder import Builder, Operand
from ..graph import Unsupported
from ..sizes import Dim, is_symbolic
from ..values import Value
from .indexing import window_positions
from .products import mapped
from .shapes import pad_vector
from .table import operation

_MANY_CHANNELS = 64


@attrs.frozen
class _Slide:
    """How a window moves along one dimension."""

    kernel: int
    stride: int
    dilation: int
    pads: tuple[Dim, Dim]


def _slides(kernel: Sequence[int], *options: int | Sequence[Dim]) -> list[_Slide]:
    """From strides, dilations and paddings, of which PyTorch lets one stand for all dimensions."""
    listed = [list(option) if isinstance(option, Sequence) else [option] for option in options]
    each = (option * len(kernel) if len(option) == 1 else option for option in listed)
    return [_Slide(k, s, d, (p, p)) for k, s, d, p in zip(kernel, *each, strict=True)]


def _attributes(slides: Sequence[_Slide]) -> dict[str, list[int]]:
    return {
        "kernel_shape": [slide.kernel for slide in slides],
        "strides": [slide.stride for slide in slides],
        "dilations": [slide.dilation for slide in slides],
        "pads": [slide.pads[side] for side in (0, 1) for slide in slides],
    }


@operation("convolution")
def convolution(
    g: Builder,
    x: Operand,
    weight: Operand,
    bias: Operand,
    stride: Sequence[int],
    padding: Sequence[Dim],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Value:
    working = g.working_type("Conv", g.dtype)
    x, weight = g.value(x, working), g.value(weight, working)
    slides = _slides(weight.shape[2:], stride, dilation, padding)
    if transposed:
        extra = list(output_padding) * (len(slides) // len(output_padding))
        inputs = g.tensor(x), g.tensor(weight)
        y = g.wrap(
            g.add("ConvTranspose", *inputs, group=groups, output_padding=extra, **_attributes(slides)), g.shape, working
        )
    else:
        y = _convolution_node(g, *_absorb_padding(x, slides), weight, groups)
    if bias is not None:
        y = g.pointwise("Add", y, g.reshaped(g.value(bias), (y.shape[1],) + (1,) * len(slides)))
    return g.value(y, g.dtype)


@operation("conv1d", "conv2d")
def plain_convolution(g: Builder, *arguments: Any) -> Value:
    x, weight, bias, stride, padding, dilation, groups = arguments
    if len(x.shape) < len(weight.shape):
        g.shape, shape = (1, *g.shape), g.shape
        return g.reshaped(plain_convolution(g, g.reshaped(g.value(x), (1, *x.shape)), *arguments[1:]), shape)
    return convolution(g, x, weight, bias, stride, padding, dilation, False, (), groups)


def _absorb_padding(x: Value, slides: list[_Slide]) -> tuple[Value, list[_Slide]]:
    """Take over the zeros that were added just before, which saves a copy."""
    if x.zero_padding_of is None or any(sides != (0, 0) for sides in x.zero_padding_of[1][:2]):
        return x, slides
    source, pads = x.zero_padding_of
    pairs = list(zip(slides, pads[2:], strict=True))
    if any(slide.pads != (0, 0) != sides for slide, sides in pairs):
        return x, slides
    return source, [slide if sides == (0, 0) else attrs.evolve(slide, pads=sides) for slide, sides in pairs]


def _convolution_node(g: Builder, x: Value, slides: list[_Slide], weight: Value, groups: int) -> Value:
    shape = g.shape
    if len(slides) == 1:
        # Only convolutions in two dimensions get ONNX Runtime's blocked kernels.
        x, weight = (g.reshaped(v, (*v.shape[:2], 1, v.shape[2])) for v in (x, weight))
        shape, slides = (*shape[:2], 1, shape[2]), [_Slide(1, 1, 1, (0, 0)), *slides]
    order = list(range(x.rank))
    flat = [x.shape[dim] == 1 == shape[dim] == slide.kernel for dim, slide in enumerate(slides, 2)]
    if x.rank == 4 and (flat[1] or (not flat[0] and slides[0].kernel == 1 < slides[1].kernel)):
        # The kernels run along the last dimension. Where another is there to run along, they are twice as fast
        # with the window across it.
        order, slides, flat = [0, 1, 3, 2], slides[::-1], flat[::-1]
    wide = groups == 1 and weight.name in g.graph.constants and x.shape[1] >= _MANY_CHANNELS
    if wide and g.products_only and x.rank == 4 and flat[0]:
        y = _as_product(g, x.permuted(order), weight.permuted(order), slides[1], shape[order[3]])
        return g.reshaped(y.permuted(order), g.shape)

    # The blocked kernels take channels in fours.
    spare = -x.shape[1] % 4 if wide else 0
    name, kernels = g.arranged(x, order), g.arranged(weight, order)
    if spare:
        whole = torch.from_numpy(g.graph.constants[kernels])
        kernels = g.tensor(torch.cat([whole, torch.zeros_like(whole[:, :spare])], 1))
    if spare or any(is_symbolic(side) for slide in slides for side in slide.pads):
        name = g.add("Pad", name, pad_vector(g, [(0, 0), (0, spare), *(slide.pads for slide in slides)]))
        slides = [attrs.evolve(slide, pads=(0, 0)) for slide in slides]
    name = g.add("Conv", name, kernels, group=groups, **_attributes(slides))
    return g.reshaped(g.wrap(name, shape, x.dtype, order), g.shape)


def _as_product(g: Builder, x: Value, weight: Value, slide: _Slide, frames: Dim) -> Value:
    """A convolution of `(rows, channels, 1, time)` as a linear map of its windows."""
    rows, channels, _, time = x.shape
    name = g.arranged(x, (0, 2, 3, 1), (rows, time, channels))
    if slide.pads != (0, 0):
        name = g.add("Pad", name, pad_vector(g, [(0, 0), slide.pads, (0, 0)]))
    name = g.add("Gather", name, window_positions(g, frames, slide.kernel, slide.stride, slide.dilation), axis=1)
    g.graph.windows.add(name)
    size = slide.kernel * channels
    windows = Value(name, (rows, frames, slide.kernel, channels), (rows, 1, frames, size), (0, 1, 2, 3), x.dtype)
    return mapped(g, windows, g.reshaped(weight.permuted((0, 2, 3, 1)), (weight.shape[0], size))).permuted((0, 3, 1, 2))


def _pooling_node(
    g: Builder, op: str, x: Value, kernel: Sequence[int], options: Sequence[Any], **attributes: int
) -> Value:
    kernel = list(kernel) * 2 if len(kernel) == 1 else kernel
    stride, dilation, padding = options
    slides = _slides(kernel, stride or kernel, dilation, padding)
    if any(is_symbolic(size) for slide in slides for size in (slide.kernel, slide.stride, *slide.pads)):
        raise Unsupported("with a window that depends on the length")
    x = g.value(x, g.working_type(op, x.dtype))
    if [slide.kernel for slide in slides] == [1, 1] and not attributes["ceil_mode"]:
        axes, steps = g.graph.integers(x.axis(-2), x.axis(-1)), g.graph.integers(*(slide.stride for slide in slides))
        name = g.add("Slice", g.arranged(x), g.graph.integers(0, 0), g.graph.integers(2**62, 2**62), axes, steps)
        return g.value(g.wrap(name, g.shape, x.dtype, x.order), g.dtype)
    lead = (1,) * (len(slides) + 2 - x.rank)
    name = g.add(op, g.tensor(g.reshaped(x, lead + x.shape)), **_attributes(slides), **attributes)
    return g.value(g.reshaped(g.wrap(name, lead + g.shape, x.dtype), g.shape), g.dtype)


@operation("max_pool2d")
def max_pool(
    g: Builder,
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Value:
    return _pooling_node(g, "MaxPool", x, kernel_size, (stride, dilation, padding), ceil_mode=int(ceil_mode))


@operation("max_pool2d_with_indices")
def max_pool_without_indices(g: Builder, *arguments: Any) -> list[Value | None]:
    return [max_pool(g, *arguments), None]


@operation("avg_pool2d")
def average_pool(
    g: Builder,
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if divisor_override:
        raise Unsupported("with divisor_override")
    options = {"ceil_mode": int(ceil_mode), "count_include_pad": int(count_include_pad)}
    return _pooling_node(g, "AveragePool", x, kernel_size, (stride, 1, padding), **options)


@operation("avg_pool3d")
def average_pool_3d(g: Builder, x: Value, kernel_size: Sequence[int], *options: Any) -> Value:
    return average_pool(g, x, list(kernel_size) * (3 // len(kernel_size)), *options)
