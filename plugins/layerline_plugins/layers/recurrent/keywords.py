"""Recurrent layers, on `(features, batch, time, 1)`."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import attrs

from layerline import FEATURES, Layer, Positive, Probability, Range, Reach, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Recurrent(Layer):
    takes = "floats"
    gates: ClassVar[int]
    in_: Annotated[Positive, "input features"]
    hidden: Annotated[Positive, "output features for each direction"]
    layers: Annotated[int, Range(1, 256), "how many are stacked"] = 1
    bidirectional: Annotated[bool, "also run backwards, which doubles the output features"] = False
    dropout: Annotated[Probability, "between the layers"] = 0.0

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.in_, "in_", time=2, batch=1).sized(FEATURES, self._output_features)

    @property
    def _output_features(self) -> int:
        return self.hidden * (1 + self.bidirectional)

    def parameter_count(self) -> int:
        inputs = self.in_ + (self.layers - 1) * self._output_features
        return self.gates * self._output_features * (inputs + self.layers * (self.hidden + 2))

    def reach(self, x: Shape) -> Reach:
        return Reach.utterance("is bidirectional") if self.bidirectional else Reach.past("is recurrent")

    def build(self) -> "torch.nn.Module":
        import torch

        from . import modules

        dropout = self.dropout if self.layers > 1 else 0
        options = {"bidirectional": self.bidirectional, "dropout": dropout, **self._options()}
        return modules.Recurrent(getattr(torch.nn, self.token)(self.in_, self.hidden, self.layers, **options))

    def _options(self) -> dict[str, object]:
        return {}


@attrs.frozen
class RNN(Recurrent):
    """Plain recurrent layer, with ReLU.

    It takes (features, batch, time, 1).
    """

    token = "RNN"
    examples = ("RNN 8 6", "RNN 8 6 2 1 nonlinearity=tanh")
    gates = 1
    nonlinearity: Annotated[Literal["relu", "tanh"], "applied at each step"] = attrs.field(default="relu", kw_only=True)

    def _options(self) -> dict[str, object]:
        return {"nonlinearity": self.nonlinearity}


@attrs.frozen
class GRU(Recurrent):
    """Gated recurrent unit.

    It takes (features, batch, time, 1).
    """

    token = "GRU"
    examples = ("GRU 8 6 2", "GRU 8 6 1 1")
    gates = 3


@attrs.frozen
class LSTM(Recurrent):
    """Long short-term memory.

    It takes (features, batch, time, 1).
    """

    token = "LSTM"
    examples = ("LSTM 8 6", "LSTM 8 6 2 1 0.1")
    gates = 4
