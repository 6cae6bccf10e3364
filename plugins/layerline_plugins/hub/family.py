"""What a family of transformers' models provides."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from layerline import Saved

from .repository import Repository

if TYPE_CHECKING:
    import torch

    from .exporting.lines import Lines


@attrs.frozen
class Written:
    """A model in transformers' terms. `settings` replace those of its original `config.json`.

    `files` replace whole JSON files, and None removes one.
    """

    settings: Mapping[str, Any]
    weights: "Mapping[str, torch.Tensor]"
    files: Mapping[str, Any] = attrs.Factory(dict)


@attrs.frozen
class Family:
    """Both ways. `write` need not notice what the config cannot say: its folder is read again, and compared."""

    read: Callable[[Repository], Saved]
    write: "Callable[[Lines], Written]"

    def __call__(self, repository: Repository) -> Saved:
        return self.read(repository)
