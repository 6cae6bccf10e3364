"""Where a run's weights come from: nowhere, the model of `--init`, or the run's own last save."""

import re
import warnings
from collections.abc import Mapping

import attrs
import torch

import layerline
from layerline import Model
from layerline.files import read_text
from layerline.text import counted

from ..losses.loss import Loss
from ..recipe import loss_of
from ..settings import FeatureSettings
from ..targets import Targets
from ..tokens import BLANK
from .flagsfile import Flags
from .known_flags import FIXED, INHERITED, OLD_SWITCHES, SUPPORTED
from .labels import class_names
from .locations import file_of
from .network import Sizes, adopt, architecture_of, copy_shared, output_count
from .rundir import LAST, RunFolder
from .task import Task, classifies, loss_class, tokens_file


@attrs.frozen
class Origin:
    """A run from nothing. `flags` are the user's, over any that `model` brings."""

    flags: Flags
    model: Model | None = None

    def tokens(self) -> list[str] | None:
        """None where they are to be found from the data."""
        path = file_of(self.flags, "tokens")
        return tokens_file(self.flags, path) if path else None

    def network(self, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        model = layerline.build(architecture_of(self.flags, sizes, self.model))
        model.settings, model.tokens = task.settings(self.flags), task.labels.lines
        return model, loss_class(self.flags)(sizes["NLABEL"], self.flags.values)


@attrs.frozen
class FineTuned(Origin):
    model: Model

    def tokens(self) -> list[str] | None:
        if self.flags.text("tokens") or classifies(self.flags):
            return super().tokens()
        if (lines := self._old_tokens()) is None:
            raise self.flags.refusal("tokens", "must be given, since the model to start from has no tokens")
        return lines

    def network(self, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        if task.inputs.vocabulary is None:
            # Arrays of ids keep their meaning, whichever of them the new data uses.
            sizes = {name: size for name, size in sizes.items() if name != "NTOKEN"}
        model, loss = super().network(task, sizes)
        shared = self._shared_classes(task.labels.classes)
        adopt(model, self.model, shared)
        with torch.device("meta"):
            larger = type(loss)(loss.classes + 1, self.flags.values).state_dict()
        for name, tensor in loss.state_dict().items():
            if name in self.model.extras:
                copy_shared(tensor, self.model.extras[name], larger[name].shape, shared)
        self._note_other_features(task)
        return model, loss

    @property
    def _old_flags(self) -> Flags:
        return Flags([]).over(_flags_of(self.model), self.flags.text("init"))

    def _old_tokens(self) -> list[str] | None:
        path = file_of(self.flags, "inittokens")
        return tokens_file(self._old_flags, path) if path else self.model.tokens

    def _shared_classes(self, classes: list[str]) -> dict[int, int]:
        old, lines, count = self._old_flags, self._old_tokens(), output_count(self.model.report)
        if lines is None:
            same = count == len(classes)
            outcome = (
                "they are taken to be those of --tokens, in the same order" if same else "every class starts afresh"
            )
            warnings.warn(f"the model has no tokens, so {outcome}; --inittokens names its own", stacklevel=1)
            return {index: index for index in range(count)} if same else {}
        names = lines if classifies(old) else class_names(Targets(lines, old.values, loss_class(old)).tokens)
        if len(names) != count:
            raise self.flags.refusal("inittokens", f"gives {len(names)} classes, and the model has {count}")
        places = {name: index for index, name in enumerate(names)}
        shared = {index: places[name] for index, name in enumerate(classes) if name in places}
        if names != classes:
            warnings.warn(
                f"{len(shared)} of {counted(len(classes), 'output')} keep the weights of their token", stacklevel=1
            )
        return shared

    def _note_other_features(self, task: Task) -> None:
        old = self._old_flags.values
        if task.inputs.features and old and task.inputs.features.settings != FeatureSettings.from_flags(old):
            warnings.warn("the flags ask for other features than the model was trained on", stacklevel=1)


@attrs.frozen
class Resumed(Origin):
    model: Model

    def tokens(self) -> list[str] | None:
        return self.model.tokens

    def network(self, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        model = self.model
        model.settings = task.settings(self.flags)
        # Sums depend on the alignment of memory, so the weights must lie as freshly made ones do, not as in their file.
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.data = tensor.data.clone()
        return model, loss_of(model, sizes["NLABEL"])


def origin_of(flags: Flags, folder: RunFolder) -> Origin:
    if flags.boolean("resume") and folder.has_save():
        model = layerline.load(folder.path / LAST)
        _compare(flags, model)
        return Resumed(flags.over(_flags_of(model), str(folder.path / LAST)), model)
    if flags.boolean("resume"):
        if not flags.text("train"):
            raise flags.refusal("rundir", "holds no save to resume from; start the run again with its flags")
        warnings.warn(f"{folder.path} holds no save yet, so the run starts from its beginning", stacklevel=1)
    if not (path := file_of(flags, "init")):
        return Origin(flags)
    model = layerline.load(path, flags.text("dialect") or None)
    # The two ways to name the kind of features must not mix.
    dropped = {"features_type", *OLD_SWITCHES} if OLD_SWITCHES & flags.values.keys() else set()
    # A plain speech model goes on with lists as well as tables, whichever it was trained on.
    dropped |= {"columns"} - model.settings.keys()
    inherited = {name: value for name, value in _flags_of(model).items() if name in INHERITED - dropped}
    return FineTuned(flags.over(inherited, str(path)), model)


def _flags_of(model: Model) -> Mapping[str, object]:
    kept = model.settings.get("flags")
    return {name: value for name, value in kept.items() if name in SUPPORTED} if isinstance(kept, dict) else {}


def _compare(flags: Flags, model: Model) -> None:
    """Refuse to resume as another run, and say what else has changed."""
    saved = _flags_of(model)
    for name, value in flags.values.items():
        if name == "resume" or (value.lower() if name == "criterion" else value) == saved.get(name):
            continue
        before = f"--{name}={saved[name]}" if name in saved else f"no --{name}"
        if name in FIXED:
            raise flags.refusal(name, f"cannot change in a run that had {before}; --init starts a new one from it")
        if name not in ("rundir", "runname"):
            warnings.warn(f"the run had {before}, and goes on with --{name}={value}", stacklevel=1)
    path = file_of(flags, "arch")
    if path and read_text(path) != model.architecture.text:
        raise flags.refusal("arch", "is not the network of the saved run; give another --rundir for a new run")
    path, kept = file_of(flags, "tokens"), model.tokens or []
    # The model's tokens may have a blank less than the file, or an end token more.
    if path and _own(tokens_file(Flags([]).over(saved, LAST), path)) != _own(kept):
        raise flags.refusal("tokens", "are not those of the saved run; --init starts a new run on other tokens")


def _own(lines: list[str]) -> list[str]:
    return [line for line in lines if line != BLANK and not re.fullmatch("<.+>", line)]
