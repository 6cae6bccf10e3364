"""One module and one architecture for each family of models."""

from importlib.resources import files

FULL_CACHE = dict.fromkeys(("sliding_window", "attention_chunk_size", "layer_types", "kv_sharing_modes"))
"""For `Config.require`. With any of these, transformers' cache drops or shares the keys of any decoder."""


def template(name: str) -> str:
    return files(__package__).joinpath(f"{name}.arch").read_text(encoding="utf-8")
