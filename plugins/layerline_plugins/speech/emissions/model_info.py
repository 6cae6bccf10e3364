"""All that transcribing needs to know of a model beside its weights, in a form that the cache can keep."""

import base64
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ...training import Column, Criterion, SettingNames
from ..arrays import Emissions
from ..settings import FeatureSettings, SpeechSettings, TargetSettings

if TYPE_CHECKING:
    from ...training import Loss


@attrs.frozen
class LossTraits:
    """The class attributes of a `Loss` that decoding reads."""

    has_blank: bool
    merges_repeats: bool
    spells: bool
    has_decoder: bool
    end_tokens: tuple[str, ...] = attrs.field(converter=tuple)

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


@attrs.frozen(kw_only=True)
class ModelInfo:
    """`is_plain` says that the loss is CTC or ASG, whose paths score the emissions and any `transitions` alone."""

    settings: SpeechSettings
    lengths: Lengths
    loss: LossTraits
    is_plain: bool
    transitions: Emissions | None
    classes: int
    """0 if the network cannot take its own features, which is reported after any fault in the settings."""
    tokens: list[str] | None
    language: str | None
    has_head: bool
    has_decoder: bool
    has_columns: bool
    is_pretrained: bool

    def as_json(self) -> dict[str, Any]:
        data = attrs.asdict(self, filter=lambda field, _: field.name not in ("names", "transitions"))
        table = self.transitions
        return data | {
            "transitions": None if table is None else base64.b64encode(table.astype("<f8").tobytes()).decode()
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], names: SettingNames) -> "ModelInfo":
        own, table = data["settings"], data["transitions"]
        parts = {
            "features": FeatureSettings(**own["features"]),
            "criterion": Criterion(**own["criterion"]),
            "targets": TargetSettings(**own["targets"]),
            "columns": [Column(**column) for column in own["columns"]],
        }
        made = {
            "settings": SpeechSettings(**{**own, **parts}, names=names),
            "lengths": Lengths(**data["lengths"]),
            "loss": LossTraits(**data["loss"]),
            "transitions": table and np.frombuffer(base64.b64decode(table), "<f8").reshape(data["classes"], -1),
        }
        return cls(**{**data, **made})
