"""Finds a model's family, and lets that read it."""

from pathlib import Path
from typing import Any

import attrs

from layerline import Entry, Error, Importer, Plugins, Saved
from layerline.text import listed, shortened

from .config import CONFIG
from .origin import origin_of
from .remote import PREFIX, RemoteRepository
from .repository import Repository, config_file

_ADAPTER = "adapter_config.json"


class HubImporter(Importer):
    has_languages = True

    def recognises_folder(self, folder: Path) -> bool:
        return (folder / CONFIG).is_file() or (folder / _ADAPTER).is_file()

    def files(self, path: Path) -> dict[str, Path] | None:
        return config_file(path)

    def fetched_files(self, name: str) -> dict[str, Path] | None:
        config = RemoteRepository(name, None).find(CONFIG) if name.lower().startswith(PREFIX) else None
        return config_file(config.parent) if config else None

    def read(self, path: Path, dialect: str | None, plugins: Plugins) -> Saved:
        return read_repository(Repository(path, self.language), plugins)

    def fetch(self, name: str, plugins: Plugins) -> Saved | None:
        return (
            read_repository(RemoteRepository(name, self.language), plugins) if name.lower().startswith(PREFIX) else None
        )


def read_repository(repository: Repository, plugins: Plugins) -> Saved:
    # The first file that is asked for tells whether the Hub has the model at all.
    repository.find(CONFIG)
    if repository.find(_ADAPTER, optional=True):
        raise Error(
            f"it has an adapter of PEFT, in {_ADAPTER}, which is not supported",
            place=repository.name,
            help="load it with PEFT, call merge_and_unload(), and save_pretrained() into a new folder",
        )
    config, families = repository.config, plugins.registry("hub_families")
    kind = config.get("model_type", "")
    if kind not in families:
        hints = plugins.ask("install_hint", registry="hub_families", name=kind)
        raise Error(
            f"the family {shortened(kind)!r} is not supported" if kind else f"{CONFIG} names no model_type",
            place=repository.name,
            notes=[f"the known families are {listed(families)}", *plugins.problems()],
            help=(hints or ["a plugin can add one through the hook layerline_hub_families"])[0],
        )
    config.require(auto_map=None, quantization_config=None, pruned_heads={})
    config.require(configuration_files=None, per_layer_config={}, fusion_config={})
    family = families.entry(kind)
    saved: Saved = family.load()(repository)
    repository.refuse_unused_language()
    config.refuse_unread()
    providers = _providers(family, plugins, saved.dialect)

    def with_providers(network: Saved) -> Saved:
        parts: dict[str, Any] = {name: with_providers(part) for name, part in network.parts.items()}
        return attrs.evolve(network, providers={**providers, **network.providers}, **parts)

    return with_providers(attrs.evolve(saved, settings=saved.settings | origin_of(repository, saved)))


def _providers(family: Entry, plugins: Plugins, dialect: str) -> dict[tuple[str, str], str]:
    """The words of a family's text mean its own plugin's, and else Layerline's, whatever else is installed."""
    return {
        (kind, word): owner
        for owner in ("layerline", family.plugin.distribution or family.plugin.name)
        for kind in ("layers", "activations")
        for word, entries in plugins.table(kind, dialect).items()
        if any(entry.plugin.is_named(owner) for entry in entries)
    }
