"""The keyword MHA."""

import math
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import attrs

from layerline import Layer, LayerError, NonNegative, Positive, Probability, Range, Reach, Reference, Shape

from .keywords import refuse_uneven_heads

if TYPE_CHECKING:
    import torch

    from .rotary import Rotary

_AboveZero = Annotated[float, Range(1e-6, 1e12, "above 0")]
_USUAL_FAST_TURNS = {"llama3": 4.0, "yarn": 32.0}
# The arguments that only some scalings read.
_SCALINGS_OF = {
    "factor": ("linear", "llama3", "yarn"),
    **dict.fromkeys(("context", "slow", "fast"), ("llama3", "yarn")),
    "amplitude": ("yarn",),
}


@attrs.frozen
class MultiHeadAttention(Layer):
    """Multi-head attention, with no skip and no norm of its input.

    It takes (features, time, batch, 1). Its maps are query, key, value and output. Rotary positions turn feature i of
    a head with feature i + half the head's size, and a `scaling` stretches them over a longer context.
    """

    token = "MHA"
    gives_way: ClassVar[bool] = True
    examples = (
        "MHA 8 2",
        "MHA 8 2 causal=1",
        "MHA 8 4 causal=1 kv_heads=2 head_size=4 bias=0 rotary=10000 window=5 norm=1",
        "MHA 8 2 kv_heads=1 rotary=10000 scaling=yarn factor=4 context=64",
        "L 8 8\nMHA 8 4 memory=@in",
    )
    takes = "floats"
    size: Annotated[Positive, "features"]
    heads: Annotated[Positive, "it must divide the size, unless there is a head_size"]
    causal: Annotated[bool, "attend to no later frame"] = attrs.field(default=False, kw_only=True)
    memory: Annotated[Reference | None, "gives the keys and values, in place of the input"] = attrs.field(
        default=None, kw_only=True
    )
    dropout: Annotated[Probability, "falls on the attention weights"] = attrs.field(default=0.0, kw_only=True)
    kv_heads: Annotated[Positive | None, "heads of keys and values, each shared by a group; by default all"] = (
        attrs.field(default=None, kw_only=True)
    )
    head_size: Annotated[Positive | None, "the features of a head; by default size over heads"] = attrs.field(
        default=None, kw_only=True
    )
    bias: Annotated[bool, "whether the maps have one"] = attrs.field(default=True, kw_only=True)
    output_bias: Annotated[bool | None, "overrides bias for the output"] = attrs.field(default=None, kw_only=True)
    window: Annotated[NonNegative, "a frame sees only those that are fewer frames away; 0 for all"] = attrs.field(
        default=0, kw_only=True
    )
    norm: Annotated[bool, "an RMS norm on each head's queries and keys"] = attrs.field(default=False, kw_only=True)
    epsilon: Annotated[float, Range(0), "that of this norm"] = attrs.field(default=1e-6, kw_only=True)
    rotary: Annotated[Annotated[float, Range(2, 1e30)] | None, "gives rotary positions with this base"] = attrs.field(
        default=None, kw_only=True
    )
    scaling: Annotated[Literal["none", "linear", "llama3", "yarn"], "how their frequencies are lowered"] = attrs.field(
        default="none", kw_only=True
    )
    factor: Annotated[_AboveZero | None, "what the scaling divides a frequency by"] = attrs.field(
        default=None, kw_only=True
    )
    context: Annotated[Positive | None, "the length that the model first learned, for llama3 and yarn"] = attrs.field(
        default=None, kw_only=True
    )
    slow: Annotated[_AboveZero | None, "a frequency with fewer turns in the context is scaled; by default 1"] = (
        attrs.field(default=None, kw_only=True)
    )
    fast: Annotated[_AboveZero | None, "one with more turns stays; by default 4 for llama3 and 32 for yarn"] = (
        attrs.field(default=None, kw_only=True)
    )
    amplitude: Annotated[_AboveZero | None, "yarn's gain on queries and keys; by default 1 + ln(factor) / 10"] = (
        attrs.field(default=None, kw_only=True)
    )

    def __attrs_post_init__(self) -> None:
        if self.head_size is None:
            refuse_uneven_heads(self.size, self.heads)
        if self.heads % self._kv_heads:
            message = f"{self.heads} heads cannot be shared evenly among {self.kv_heads} heads of keys"
            raise LayerError(message, argument="kv_heads")
        for name in ("kv_heads", "window", "norm", "rotary") if self.memory else ():
            if getattr(self, name):
                raise LayerError(f"{name} is for attention to the input itself, not to a memory", argument=name)
        if self.rotary and self._head_size % 2:
            message = f"rotary positions turn features in pairs, and a head has {self._head_size}"
            raise LayerError(message, argument="rotary")
        self._check_scaling()

    def _check_scaling(self) -> None:
        if self.scaling != "none" and not self.rotary:
            raise LayerError("a scaling needs rotary positions, such as rotary=10000", argument="scaling")
        for name, scalings in _SCALINGS_OF.items():
            is_given, is_read = getattr(self, name) is not None, self.scaling in scalings
            if is_given and not is_read:
                raise LayerError(f"{name} has no effect without scaling={' or '.join(scalings)}", argument=name)
            if is_read and not is_given and name in ("factor", "context"):
                raise LayerError(f"scaling={self.scaling} needs a {name}", argument="scaling")
        if self._fast <= (self.slow or 1):
            raise LayerError("fast must be more than slow", argument="fast" if self.fast else "slow")

    @property
    def _kv_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def _head_size(self) -> int:
        return self.head_size or self.size // self.heads

    @property
    def _output_bias(self) -> bool:
        return self.bias if self.output_bias is None else self.output_bias

    @property
    def _fast(self) -> float:
        return self.fast or _USUAL_FAST_TURNS.get(self.scaling, math.inf)

    def with_defaults(self) -> "MultiHeadAttention":
        """The same layer with each default spelled out, so that two lines which mean the same are equal."""
        has_turns, is_yarn = self.scaling in _USUAL_FAST_TURNS, self.scaling == "yarn"
        return attrs.evolve(
            self,
            kv_heads=None if self.memory else self._kv_heads,
            head_size=self._head_size,
            output_bias=self._output_bias,
            slow=self.slow or (1.0 if has_turns else None),
            fast=self._fast if has_turns else None,
            amplitude=self.amplitude or (1 + math.log(max(self.factor or 1, 1)) / 10 if is_yarn else None),
        )

    def output(self, x: Shape, memory: Shape | None = None) -> Shape:
        x.expect_sequence(self.size, "size")
        if memory and memory.known and x.known and (memory[0], *memory.sizes[2:]) != (self.size, x[2], 1):
            message = f"the memory must be ({self.size}, frames, {x[2]}, 1), and {self.memory} is {memory}"
            raise LayerError(
                message, argument="memory", help="reorder it, or map it to that size, on a line of its own"
            )
        return x

    def parameter_count(self) -> int:
        inward = (self.size + self.bias) * (self.heads + 2 * self._kv_heads) * self._head_size
        return inward + (self.heads * self._head_size + self._output_bias) * self.size + 2 * self._head_size * self.norm

    def reach(self, x: Shape, memory: Shape | None = None) -> Reach:
        if memory and not memory.follows_input:
            return Reach.position()
        if self.causal and (memory is None or memory[1] == x[1]):
            return Reach.past("attends to the past")
        return Reach.utterance("attends to later frames" if self.window else "attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from . import modules

        if self.memory:
            return modules.CrossAttention(
                self.size,
                self.heads,
                self._head_size,
                self.dropout,
                causal=self.causal,
                bias=self.bias,
                output_bias=self._output_bias,
            )
        return modules.SelfAttention(
            self.size,
            self.heads,
            dropout=self.dropout,
            causal=self.causal,
            bias=self.bias,
            output_bias=self._output_bias,
            kv_heads=self._kv_heads,
            head_size=self._head_size,
            window=self.window,
            norm_epsilon=self.epsilon if self.norm else None,
            rotary=self._rotary(),
        )

    def _rotary(self) -> "Rotary | None":
        from .rotary import Rotary

        if not self.rotary:
            return None
        return Rotary(
            self._head_size,
            self.rotary,
            scaling=self.scaling,
            factor=self.factor or 1,
            context=self.context or 1,
            slow=self.slow or 1,
            fast=self._fast,
            amplitude=self.with_defaults().amplitude or 1,
        )
