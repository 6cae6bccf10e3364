"""How to read a file that is open in an editor, where no command line says so."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..errors import Error
from ..files import read_text
from ..language.expansion.usage import variables_after_edit
from ..language.expansion.values import variables_from
from ..limits import MAX_TEXT_BYTES
from ..model.saving.sources import DECODER, MANIFEST

_KINDS: dict[str, Any] = {"variables": dict, "dialect": str, "input": str | list}


@attrs.frozen
class Settings:
    variables: Mapping[str, int | float | str] = attrs.Factory(dict)
    dialect: str | None = None
    input: str | list[int | str] | None = None

    @classmethod
    def of(cls, data: object) -> "Settings":
        """From JSON data with any of `nfeat`, `nlabel`, `variables`, `dialect` and `input`. Raises `Error`."""
        if not isinstance(data, dict):
            raise Error("it must be a JSON object")
        for key, kind in _KINDS.items():
            if data.get(key) and not isinstance(data[key], kind):
                raise Error(f'"{key}" has the wrong type')
        variables = variables_from(data.get("nfeat") or None, data.get("nlabel") or None, data.get("variables"))
        return cls(variables, data.get("dialect") or None, data.get("input") or None)

    @classmethod
    def beside(cls, path: Path | None, text: str) -> "Settings":
        """Those of the model in the file's folder, if there is one, that hold for its `text`. Raises `Error`."""
        if not (path and path.with_name(MANIFEST).is_file()):
            return cls()
        try:
            data = json.loads(read_text(path.with_name(MANIFEST), max_bytes=MAX_TEXT_BYTES))
        except (ValueError, RecursionError):
            raise Error("it is not JSON") from None
        data = data.get("decoder", data) if path.name == DECODER and isinstance(data, dict) else data
        settings = cls.of(data)
        if isinstance(defaults := data.get("defaults"), dict):
            return attrs.evolve(settings, variables=variables_after_edit(settings.variables, defaults, text))
        return settings

    def over(self, fallback: "Settings", defined: Collection[str], has_input: bool) -> "Settings":
        """These, with the variables and input of `fallback` where neither they nor the text give any."""
        variables = {name: value for name, value in fallback.variables.items() if name not in defined}
        input = self.input or (None if has_input else fallback.input)
        return Settings({**variables, **self.variables}, self.dialect, input)
