"""The flags that are given to a resumed run, compared with those that it was saved with."""

import re
import warnings
from collections.abc import Mapping

from layerline import Model
from layerline.files import read_text

from ....training import TaskBuilder
from ..parsing.known_flags import FIXED
from ..parsing.reading import Flags
from ..translating.paths import file_of


def compare_with_saved(given: Flags, saved: Mapping[str, object], model: Model) -> None:
    """Refuse flags that would make the resumed run another one, and note the other changes."""
    for name, value in given.values.items():
        if name in ("resume", "strict") or (value.lower() if name == "criterion" else value) == saved.get(name):
            continue
        before = f"--{name}={saved[name]}" if name in saved else f"no --{name}"
        if name in FIXED:
            raise given.error(name, f"cannot change in a run that had {before}; --init starts a new one from it")
        if name not in ("rundir", "runname"):
            warnings.warn(f"the run had {before}, and goes on with --{name}={value}", stacklevel=1)
    if (path := file_of(given, "arch")) and read_text(path) != model.architecture.text:
        raise given.error("arch", "is not the network of the saved run; give another --rundir for a new run")


def compare_tokens(given: Flags, tasks: TaskBuilder, model: Model) -> None:
    def ordinary(lines: list[str]) -> list[str]:
        # The model's tokens may have a blank less than the file, or an end token more.
        return [line for line in lines if not re.fullmatch("#|<.+>", line)]

    if (path := file_of(given, "tokens")) and ordinary(tasks.read_classes(path)) != ordinary(model.tokens or []):
        raise given.error("tokens", "are not those of the saved run; --init starts a new run on other tokens")
