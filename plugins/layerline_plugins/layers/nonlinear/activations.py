"""The named activations, and the keyword that puts any of them, ours or a stranger's, into a file."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import CHANNELS, FEATURES, Entry, Layer, LayerError, Many, NameIn, Reach, Shape, text

if TYPE_CHECKING:
    import torch

ACTIVATIONS = [
    Entry("relu", "torch.nn:ReLU", "max(x, 0)"),
    Entry("prelu", "torch.nn:PReLU", "ReLU with a learned slope below 0; takes [channels 1] [slope 0.25]"),
    Entry("leaky_relu", "torch.nn:LeakyReLU", "ReLU with a fixed slope below 0; takes [slope 0.01]"),
    Entry("elu", "torch.nn:ELU", "x above 0, and alpha * (exp(x) - 1) below; takes [alpha 1]"),
    Entry("tanh", "torch.nn:Tanh", "Hyperbolic tangent"),
    Entry("sigmoid", "torch.nn:Sigmoid", "1 / (1 + exp(-x))"),
    Entry(
        "softmax",
        f"{__package__}.modules:Softmax",
        "Softmax over the last dimension, which is axis 0",
    ),
    Entry("identity", "torch.nn:Identity", "x itself"),
    Entry("gelu", "torch.nn:GELU", "x times the normal distribution function of x"),
    Entry(
        "gelu_tanh",
        f"{__package__}.modules:TanhGELU",
        "GELU through tanh, as in GPT-2",
        gives_way=True,
    ),
    Entry("silu", "torch.nn:SiLU", "x * sigmoid(x)"),
    Entry("mish", "torch.nn:Mish", "x * tanh(softplus(x))"),
    Entry("exp", f"{__package__}.modules:Exp", "exp(x)", gives_way=True),
    Entry("softplus", "torch.nn:Softplus", "log(1 + exp(beta * x)) / beta; takes [beta 1]", gives_way=True),
    Entry("logsigmoid", "torch.nn:LogSigmoid", "log(sigmoid(x))", gives_way=True),
    Entry("relu2", f"{__package__}.modules:SquaredReLU", "The square of max(x, 0)", gives_way=True),
]
# The next argument of most of them is `inplace`, which would spoil a skip connection.
_MOST_ARGUMENTS = {"prelu": 2, "leaky_relu": 1, "elu": 1, "softplus": 1}


@attrs.frozen
class Activation(Layer):
    """Any activation of `core list-activations`, with its arguments."""

    token = "ACT"
    examples = ("ACT gelu", "ACT leaky_relu 0.2", "ACT prelu", "ACT softmax  # input 8,T,B,1")
    takes = "floats"
    name: Annotated[Entry, NameIn("activations"), "the activation"]
    arguments: Annotated[tuple[float, ...], Many(0, 16), "given to the activation in order"] = ()

    def __attrs_post_init__(self) -> None:
        most = _MOST_ARGUMENTS.get(self.name.name, 0)
        if self._standard_name and len(self.arguments) > most:
            takes = f"at most {text.counted(most, 'argument')}" if most else "none"
            raise LayerError(f"too many arguments: {self.name.name} takes {takes}", argument="arguments")
        if self._slopes % 1 or (self._standard_name == "prelu" and self._slopes < 1):
            raise LayerError("the number of slopes must be a whole number from 1", argument="arguments")

    @property
    def _standard_name(self) -> str | None:
        """The name if it is a standard activation, whose rules need no torch, or else None."""
        return self.name.name if self.name in ACTIVATIONS else None

    @property
    def _slopes(self) -> float:
        return (*self.arguments, 1)[0] if self._standard_name == "prelu" else 0

    def output(self, x: Shape) -> Shape:
        if not self._standard_name:
            return super().output(x)
        return x.expect(CHANNELS, int(self._slopes), "arguments") if self._slopes > 1 else x

    def parameter_count(self) -> int:
        return int(self._slopes) if self._standard_name else super().parameter_count()

    def reach(self, x: Shape) -> Reach:
        if self._standard_name:
            return x.reach_across([FEATURES] if self._standard_name == "softmax" else [], "normalises over time")

        from .locality import keeps_frames_apart

        return Reach.frame() if keeps_frames_apart(self.build, x) else Reach.unknown("mixes frames", "frames")

    def build(self) -> "torch.nn.Module":
        module: torch.nn.Module = self.name.load()(*(int(n) if n % 1 == 0 else n for n in self.arguments))
        return module
