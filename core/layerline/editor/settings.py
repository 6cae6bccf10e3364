"""How to read a file that is open in an editor, where no command line says so."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..errors import Error
from ..files import read_json
from ..language.expansion.usage import variables_after_edit
from ..language.expansion.values import variables_from
from ..limits import MAX_TEXT_BYTES
from ..model.saving.sources import MANIFEST, PART_FILES
from ..typed_json import from_json


@attrs.frozen
class _Given:
    nfeat: Any = None
    nlabel: Any = None
    variables: Mapping[str, Any] | None = None
    dialect: str | None = None
    input: Any = None


@attrs.frozen
class Settings:
    variables: Mapping[str, int | float | str] = attrs.Factory(dict)
    dialect: str | None = None
    input: str | list[int | str] | None = None

    @classmethod
    def of(cls, data: object) -> "Settings":
        """From JSON data with any of `nfeat`, `nlabel`, `variables`, `dialect` and `input`. Raises `Error`."""
        given = from_json(_Given, data, "it")
        if not isinstance(given.input or "", str | list):
            raise Error('"input" must be text or a list')
        variables = variables_from(given.nfeat or None, given.nlabel or None, given.variables)
        return cls(variables, given.dialect or None, given.input or None)

    @classmethod
    def beside(cls, path: Path | None, text: str) -> "Settings":
        """Those of the model in the file's folder, if there is one, that hold for its `text`. Raises `Error`."""
        if not (path and path.with_name(MANIFEST).is_file()):
            return cls()
        data = read_json(path.with_name(MANIFEST), max_bytes=MAX_TEXT_BYTES)
        data = data.get(path.stem, data) if path.name in PART_FILES.values() and isinstance(data, dict) else data
        settings = cls.of(data)
        if isinstance(defaults := data.get("defaults"), dict):
            return attrs.evolve(settings, variables=variables_after_edit(settings.variables, defaults, text))
        return settings

    def over(self, fallback: "Settings", defined: Collection[str], has_input: bool) -> "Settings":
        """These, with the variables and input of `fallback` where neither they nor the text give any."""
        variables = {name: value for name, value in fallback.variables.items() if name not in defined}
        input = self.input or (None if has_input else fallback.input)
        return Settings({**variables, **self.variables}, self.dialect, input)
