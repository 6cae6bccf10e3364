"""What a model folder or a checkpoint holds, and the contract for reading a new format of checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from ...registry.plugins import Plugins

if TYPE_CHECKING:
    import torch


PARTS = ("decoder", "predictor", "joiner")
"""The networks that a model may have beside its main one, which is then an encoder."""


@attrs.frozen(kw_only=True)
class Saved:
    """A model as data. `weights` has the names of `Model.state_dict`. `notes` say what was assumed or left out."""

    text: str
    dialect: str
    weights: "Mapping[str, torch.Tensor]"
    variables: Mapping[str, int | float | str] = attrs.field(factory=dict)
    input: tuple[int | str, ...] | None = None
    settings: dict[str, Any] = attrs.field(factory=dict)
    tokens: list[str] | None = None
    extras: "dict[str, torch.Tensor]" = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()
    providers: Mapping[tuple[str, str], str] = attrs.field(factory=dict)
    decoder: "Saved | None" = None
    predictor: "Saved | None" = None
    joiner: "Saved | None" = None

    @property
    def parts(self) -> "dict[str, Saved]":
        """The further networks by name. Their own tokens, extras and parts are not used."""
        return {name: part for name in PARTS if (part := getattr(self, name))}


class Importer(ABC):
    """Reads one format of checkpoint: a file or a folder. That is data: never evaluate or unpickle anything in it."""

    has_languages: ClassVar[bool] = False
    """Whether a checkpoint may hold several languages, of which the user picks one."""
    language: str | None = None
    """The user's pick, which is set before `fetch` and `read`."""

    def recognises(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes (4 KiB at most) is in this format."""
        return False

    def recognises_folder(self, folder: Path) -> bool:
        """Whether a folder that is no model folder of Layerline's is in this format."""
        return False

    def fetch(self, name: str, plugins: Plugins) -> Saved | None:
        """The model that a name such as "lab:small" stands for, or None if the part before the colon is another's."""
        return None

    def files(self, path: Path) -> dict[str, Path] | None:
        """The files that decide the model, each under a name for its role. With None, the model is never cached.

        `read` may add others as it goes, through `layerline.depend_on`.
        """
        return None

    def fetched_files(self, name: str) -> dict[str, Path] | None:
        """As `files`, for `fetch`: those that are on this machine so far, of the version that it would fetch now."""
        return None

    @abstractmethod
    def read(self, path: Path, dialect: str | None, plugins: Plugins) -> Saved:
        """The file or folder's contents. `dialect` is the user's choice, if any. Raise `Error` for a bad one."""


class ImportNote(UserWarning):
    """Something was assumed, or left out, when a checkpoint was read."""
