"""The folder of a run: the models `last` and `best`, `metrics.jsonl`, and what resuming needs."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import filelock
import safetensors
import safetensors.torch
import torch

from layerline import Error, Model, NonNegative, Positive
from layerline.files import read_json, recover_folder, writing_file, writing_folder
from layerline.typed_json import from_json

from ..settings import SettingNames

LAST, BEST, METRICS, CURVES = "last", "best", "metrics.jsonl", "curves.png"
_PROGRESS, _OPTIMISER = "training.json", "optimiser.safetensors"
_LOCK = ".lock"

Record = dict[str, Any]


@attrs.define(kw_only=True)
class Progress:
    """How far a run has come. `position` counts the batches done in this epoch; the sums run since the last report."""

    update: NonNegative = 0
    epoch: Positive = 1
    position: NonNegative = 0
    batches: str = ""
    """Changes whenever an epoch's batches would."""
    seconds: float = 0.0
    loss_sum: float = 0.0
    loss_count: float = 0.0
    skipped: NonNegative = 0
    best: list[float] = attrs.Factory(list)
    best_update: NonNegative = 0
    best_basis: str = ""
    """Changes whenever the rows on which `best` is scored do."""
    report_due: bool = False
    history: list[Record] = attrs.Factory(list)


@attrs.frozen
class RunFolder:
    path: Path
    names: SettingNames = attrs.Factory(SettingNames)

    def has_save(self) -> bool:
        return (self.path / LAST).exists()

    def refuse_old_run(self) -> None:
        if any((self.path / name).exists() for name in (LAST, BEST, METRICS, CURVES)):
            advice = f"go on with {self.names['resume']}, or give another {self.names['folder']}"
            raise Error(f"it holds an earlier run; {advice}", place=self.path)

    def refuse_run_without_last(self) -> None:
        if not self.has_save() and any((self.path / name).exists() for name in (BEST, METRICS, CURVES)):
            advice = f"give another {self.names['folder']}"
            if (self.path / BEST).exists():
                advice += f", and start from the best model with {self.names['earlier_model']} {self.path / BEST}"
            message = f"it holds an earlier run without its {LAST}, so that cannot be resumed, and would be overwritten"
            raise Error(message, place=self.path, help=advice)

    def refuse_unwritable(self) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix=f".{LAST}.trial.partial", dir=self.path) as trial:
                Path(trial, _PROGRESS).write_bytes(b"{}")
        except OSError as error:
            advice = f"give another {self.names['folder']}"
            raise Error(f"the run cannot be saved here: {error.strerror}", place=self.path, help=advice) from None
        for name in (LAST, BEST, METRICS):
            if (path := self.path / name).exists() and path.is_dir() == (name == METRICS):
                raise Error("the run cannot be saved, since this is in the way; move it", place=path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one was writing."""
        new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"cannot make the folder: {error.strerror}", place=self.path) from None
        try:
            with self._lock():
                for name in (LAST, BEST, METRICS, CURVES):
                    recover_folder(self.path / name)
                    for leftover in self.path.glob(f".*{name}.*.partial*"):
                        shutil.rmtree(leftover, ignore_errors=True)
                yield
        finally:
            # A run that is refused leaves no empty folders behind.
            with suppress(OSError):
                for folder in new:
                    folder.rmdir()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            self.refuse_unwritable()
            raise Error(f"another run is using it; give another {self.names['folder']}", place=self.path) from None
        except OSError:
            pass  # Some network file systems have no locks, and a folder that cannot be written is refused later.
        try:
            yield
        finally:
            # On Windows this fails, and filelock removes the file itself.
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            lock.release()

    def save_best(self, model: Model, files: Mapping[str, bytes]) -> None:
        with self._saving(BEST, model, files):
            pass

    def save_last(
        self, model: Model, files: Mapping[str, bytes], optimiser: dict[str, torch.Tensor], progress: Progress
    ) -> None:
        """Replace `last` in one step, so that a kill leaves the weights and the state of one save."""
        with self._saving(LAST, model, files) as staging:
            (staging / _PROGRESS).write_text(json.dumps(attrs.asdict(progress, recurse=False)), encoding="utf-8")
            safetensors.torch.save_file(optimiser, staging / _OPTIMISER)
            shutil.copymode(staging / _PROGRESS, staging / _OPTIMISER)
        self.write_metrics(progress)

    @contextmanager
    def _saving(self, name: str, model: Model, files: Mapping[str, bytes]) -> Iterator[Path]:
        """Give a folder that holds the model and these files. It replaces the one called `name` as the block ends."""
        with writing_folder(self.path / name, overwrite=True) as staging:
            try:
                model.save(staging)
                for file, content in files.items():
                    (staging / file).write_bytes(content)
                yield staging
            except Error as error:
                raise Error(error.diagnostic.message, place=self.path / name) from error
            except safetensors.SafetensorError as error:
                raise Error(f"cannot write it: {error}", place=self.path / name) from error

    def write_metrics(self, progress: Progress) -> None:
        with writing_file(self.path / METRICS, overwrite=True) as temporary:
            temporary.write_text("".join(f"{json.dumps(record)}\n" for record in progress.history), encoding="utf-8")

    def saved_state(self) -> tuple[Progress, dict[str, torch.Tensor]]:
        folder = self.path / LAST
        if not (folder / _PROGRESS).exists():
            advice = f"{self.names['earlier_model']} starts a run from it"
            raise Error(f"it has no {_PROGRESS}, so it cannot be resumed; {advice}", place=folder)
        progress = from_json(Progress, read_json(folder / _PROGRESS), "the state of the run", folder)
        try:
            return progress, safetensors.torch.load_file(folder / _OPTIMISER)
        except (OSError, safetensors.SafetensorError) as error:
            raise Error(f"the state of the run is damaged: {error.args[0]}", place=folder) from None
