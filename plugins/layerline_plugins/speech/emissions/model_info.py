"""All that transcribing needs to know of a model beside its weights, in a form that the cache can keep."""

import base64
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..settings import SpeechSettings
from .transducer_info import JoinerSettings

if TYPE_CHECKING:
    from ...training import Loss


@attrs.frozen
class LossTraits:
    """The class attributes of a `Loss` that decoding reads."""

    has_blank: bool
    merges_repeats: bool
    spells: bool
    end_tokens: Sequence[str]

    @classmethod
    def of(cls, loss: "type[Loss]") -> "LossTraits":
        return cls(*(getattr(loss, name) for name in attrs.fields_dict(cls)))


@attrs.frozen(kw_only=True)
class Lengths:
    """Lengths in samples. `stride` is the network's, in frames of `hop` samples, if that is known."""

    rate: int
    hop: int
    padded_to: int | None
    stride: float | None
    fewest: int
    most: int | None
    can_stream: bool


@attrs.frozen
class DecoderInfo:
    settings: Mapping[str, Any]
    is_recurrent: bool


@attrs.frozen(kw_only=True)
class ModelInfo:
    """`is_plain` says that the loss is CTC or ASG, whose paths score the emissions and any `transitions` alone."""

    settings: SpeechSettings
    lengths: Lengths
    loss: LossTraits
    is_plain: bool
    transitions: str | None
    """Little-endian doubles in base 64, since there are a million of them for a thousand classes."""
    classes: int
    """0 if the network cannot take its own features, which is reported after any fault in the settings."""
    tokens: list[str] | None
    language: str | None
    has_head: bool
    decoder: DecoderInfo | None
    joiner: JoinerSettings | None
    has_columns: bool
    is_pretrained: bool

    @property
    def has_parts(self) -> bool:
        """Whether the network is an encoder, so that its emissions are features and no scores."""
        return bool(self.decoder or self.joiner)

    @property
    def transition_table(self) -> NDArray[np.float64]:
        return np.frombuffer(base64.b64decode(self.transitions or ""), "<f8").reshape(self.classes, -1)
