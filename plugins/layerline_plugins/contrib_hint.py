"""The command that installs `layerline-contrib`. It is not on PyPI, so it comes from where Layerline itself came."""

import shlex
from pathlib import Path
from urllib.parse import urlsplit

import importlib_metadata

_IN_CONTRIB = {
    "layers": {"cfr", "saug", "se", "rope", "moe", "mamba2"},
    "hub_families": {"qwen3_moe", "mamba2"},
    "dialects": {"rasr"},
    "flashlight_classes": {"conformer", "specaugment"},
}
_FOLDER = "contrib_layers"


def contrib_hint(registry: str, name: str) -> str | None:
    if name.casefold() not in _IN_CONTRIB.get(registry, ()):
        return None
    return f"{name} comes with the package layerline-contrib; install it with: {_command()}"


def _command() -> str:
    from urllib.request import url2pathname

    origin = importlib_metadata.distribution("layerline").origin
    if origin and hasattr(origin, "vcs_info"):
        return "pip install " + shlex.quote(f"git+{origin.url}@{origin.vcs_info.commit_id}#subdirectory={_FOLDER}")
    if origin and origin.url.startswith("file:"):
        source = Path(url2pathname(urlsplit(origin.url).path))
        beside = [source / _FOLDER, *sorted(source.parent.glob("layerline_contrib-*")), source.parent.parent / _FOLDER]
        for path in beside:
            if path.exists():
                return "pip install " + shlex.quote(str(path))
    return f"pip install ./{_FOLDER}   (in a clone of Layerline)"
