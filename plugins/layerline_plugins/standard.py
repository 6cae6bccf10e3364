"""The plugin with Flashlight's keywords, those for branches, and the named activations."""

from importlib.resources import files

from layerline import Entry, Layer, Shape, hookimpl

from .contrib_hint import contrib_hint
from .layers import branching, residual
from .layers.attention import keywords as attention, multi_head
from .layers.embedding import keywords as embedding
from .layers.nonlinear import activations, keywords as nonlinear
from .layers.normalisation import keywords as normalisation
from .layers.pooling import keywords as pooling
from .layers.recurrent import keywords as recurrent
from .layers.reshaping import keywords as reshaping
from .layers.resizing import keywords as resizing
from .layers.tds import keywords as tds
from .layers.transformer import keywords as transformer
from .layers.weighted import convolution, linear, parameter


@hookimpl
def layerline_layers() -> list[type[Layer]]:
    return [
        activations.Activation,
        attention.Attention,
        attention.RelativeAttention,
        branching.Add,
        branching.Concatenate,
        branching.From,
        branching.Multiply,
        convolution.AsymmetricConvolution,
        convolution.Convolution,
        convolution.Convolution1D,
        convolution.Convolution2D,
        convolution.CpcConvolution,
        convolution.CpcConvolution1D,
        embedding.AdaptiveEmbedding,
        embedding.AdaptiveSoftmax,
        embedding.Embedding,
        embedding.PositionEmbedding,
        embedding.SinusoidalPositions,
        linear.Linear,
        linear.WeightNorm,
        multi_head.MultiHeadAttention,
        nonlinear.Dropout,
        nonlinear.ELU,
        nonlinear.GatedLinearUnit,
        nonlinear.HardTanh,
        nonlinear.Log,
        nonlinear.LogSoftmax,
        nonlinear.PReLU,
        nonlinear.ReLU,
        nonlinear.ReLU6,
        nonlinear.Swish,
        nonlinear.Tanh,
        normalisation.BatchNorm,
        normalisation.GroupNorm,
        normalisation.L2Norm,
        normalisation.LayerNorm,
        normalisation.RMSNorm,
        parameter.FreeParameter,
        pooling.AveragePool,
        pooling.MaxPool,
        recurrent.GRU,
        recurrent.LSTM,
        recurrent.RNN,
        reshaping.Cast,
        reshaping.Pad,
        reshaping.Reorder,
        reshaping.View,
        residual.ProjectedSkip,
        residual.Residual,
        residual.Skip,
        resizing.FirstFrame,
        resizing.LastFrame,
        resizing.Mean,
        resizing.Scale,
        resizing.Slice,
        resizing.Upsample,
        tds.TimeDepthSeparable,
        transformer.CpcTransformer,
        transformer.Transformer,
    ]


@hookimpl
def layerline_activations() -> list[Entry]:
    return activations.ACTIVATIONS


@hookimpl
def layerline_reordering(x: Shape, order: tuple[int, ...]) -> str:
    return reshaping.reordering_line(x, order)


@hookimpl
def layerline_install_hint(registry: str, name: str) -> str | None:
    return contrib_hint(registry, name)


@hookimpl
def layerline_example_block(token: str) -> str:
    return (files(__package__) / "layers" / "example_block.arch").read_text(encoding="utf-8").replace("$token", token)
