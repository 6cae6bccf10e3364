"""One module and one architecture for each family of models."""

from importlib.resources import files


def template(name: str) -> str:
    return files(__package__).joinpath(f"{name}.arch").read_text(encoding="utf-8")
