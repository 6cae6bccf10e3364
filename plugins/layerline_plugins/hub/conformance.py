"""The kit's check on families."""

import json
import tempfile
from pathlib import Path

from layerline import Entry, Error

from .config import CONFIG
from .repository import Repository


def check_refusal(entry: Entry) -> None:
    """A folder is data, so one that holds nothing but the family's name must get an error that a user can read."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, CONFIG).write_text(json.dumps({"model_type": entry.name}), encoding="utf-8")
        try:
            entry.load()(Repository(Path(folder), None))
        except Error:
            return
        except Exception as error:
            advice = "read settings through config.get, and weights through repository.weights()"
            raise AssertionError(f"a folder without settings or weights raises {error!r}; {advice}") from None
    raise AssertionError("it accepts a folder that has no weights")
