"""Flags to a training job. A resumed run and a fine-tuned model bring flags of their own, under the user's."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import attrs

import layerline
from layerline import Error, Model
from layerline.files import is_model_name, read_text
from layerline.text import listed

from ...speech import SpeechSettings, SpeechTaskBuilder
from ...training import FineTuning, FromScratch, Job, Resuming, Settings
from .known_flags import FIXED, INHERITED, OLD_STYLE, OLD_SWITCHES, SUPPORTED
from .paths import file_of, run_folder
from .pretrained import brought_settings, default_flags, for_new_tokens, with_brought
from .reading import Flags
from .speech_settings import flags_in_force, speech_settings
from .training_settings import task_builder, training_settings, with_old_units


@attrs.frozen
class _FlagsJob(Job):
    flags: Flags

    def final_settings(self, per_epoch: int) -> Settings:
        return with_old_units(self.settings, self.flags, per_epoch)


def job_from(given: Flags, last_save: Path | None) -> Job:
    """The job for the user's flags. `last_save` is the model folder to resume from, if there is one."""
    model = layerline.load(last_save) if last_save else None
    given = _as_flashlight_reads(given, _saved_flags(model) if model else None)
    if last_save and model:
        _compare_with_saved(given, model)
        flags = given.over(_saved_flags(model), last_save)
        tasks = task_builder(flags, base := SpeechSettings.stored_in(model))
        _compare_tokens(given, tasks, model)
        return _job(flags, tasks, Resuming(model=model), None, base)
    if given.boolean("resume"):
        if not given.text("train"):
            raise given.error("rundir", "holds no save to resume from; start the run again with its flags")
        warnings.warn(f"{run_folder(given)} holds no save yet, so the run starts from its beginning", stacklevel=1)
    if path := Path(given.text("init")) if is_model_name(given.text("init")) else file_of(given, "init"):
        return _fine_tuning_job(given, path)
    if given.text("language"):
        raise given.error("language", "picks a language of the model that --init names, and there is none")
    return _job(given, task_builder(given), FromScratch(classes_file=file_of(given, "tokens")), file_of(given, "arch"))


def _as_flashlight_reads(given: Flags, saved: Mapping[str, object] | None) -> Flags:
    """A file for 0.3 or later has no `melfloor`, and spells as its lexicon does. A resumed run stays as it was."""
    is_new_style = given.in_new_file("melfloor") or "lowfreqfilterbank" in given
    if is_new_style and given.number("melfloor", 1) != 1 and "melfloor" not in (saved or {}):
        warnings.warn("--melfloor has no effect with these flags, as in Flashlight 0.3 and later", stacklevel=1)
        given = given.without("melfloor")
    if saved is None and given.text("lexicon") and not (OLD_STYLE & given.given.keys() or given.text("init")):
        given = given.over({"addseparator": "false"}, "the defaults")
    return given


def _job(
    flags: Flags,
    tasks: SpeechTaskBuilder,
    start: FromScratch,
    architecture: Path | None,
    base: SpeechSettings | None = None,
) -> Job:
    smoothing, has_decoder = flags.given.get("labelsmooth"), tasks.criterion.loss_class.has_decoder
    if flags.boolean("eostoken") and not has_decoder:
        raise flags.error("eostoken", "would change the result, and is supported only for criteria with a decoder")
    if has_decoder and not flags.number("lrcrit", 0):
        warnings.warn("the decoder learns at --lrcrit, which is 0, so it stays as it is", stacklevel=1)
    if tasks.classifies and smoothing and smoothing.value.strip("0."):
        raise Error("--labelsmooth would change the result, and is not supported", place=smoothing.place)
    if flags.ignored:
        names = [f"--{name}" for name in flags.ignored]
        shown = listed(names if len(names) <= 16 else [*names[:12], f"{len(names) - 12} more"])
        advice = "; torchrun starts several processes" if "enable_distributed" in flags.ignored else ""
        warnings.warn(f"these flags have no effect here: {shown}{advice}", stacklevel=1)
    settings = training_settings(flags, tasks.criterion.name, architecture)
    if tasks.lexicon:
        settings = attrs.evolve(settings, saved_files={"lexicon.txt": read_text(tasks.lexicon).encode()})
    return _FlagsJob(with_brought(settings, flags, start.model, base) if start.model else settings, tasks, start, flags)


def _fine_tuning_job(given: Flags, path: Path) -> Job:
    model = layerline.load(path, given.text("dialect") or None, language=given.text("language") or None)
    saved, brought = _saved_flags(model), brought_settings(model, given)
    # The two ways to name the kind of features must not mix.
    dropped = {"features_type", *OLD_SWITCHES} if OLD_SWITCHES & given.values.keys() else set()
    # A plain speech model goes on with lists as well as tables, whichever it was trained on.
    dropped |= {"columns"} - model.settings.keys()
    if isinstance(criterion := model.settings.get("criterion"), dict) and model.decoder:
        saved = {**saved, "criterion": criterion.get("name")}
    inherited = {
        name: value
        for name, value in saved.items()
        if name in INHERITED - dropped - ({"eostoken"} if given.text("criterion") else set())
    }
    flags, base = (
        given.over(default_flags(model, given, brought) | inherited, path),
        brought and for_new_tokens(brought, given),
    )
    tasks, earlier = (
        task_builder(flags, base),
        speech_settings(Flags([]).over({**saved, "columns": ""}, path), base=brought),
    )
    if saved and tasks.speech.features not in (None, earlier.features):
        warnings.warn("the flags ask for other features than the model was trained on", stacklevel=1)
    if "pretrained" in model.settings and base is None:
        earlier = tasks.speech
    start = FineTuning(
        model=model,
        classes_file=file_of(flags, "tokens"),
        earlier_tasks=SpeechTaskBuilder.of(earlier),
        earlier_classes_file=file_of(flags, "inittokens"),
    )
    return _job(flags, tasks, start, file_of(flags, "arch"), base)


def _saved_flags(model: Model) -> Mapping[str, object]:
    saved = model.settings.get("flags")
    flags = flags_in_force(saved) if isinstance(saved, dict) else {}
    return {name: value for name, value in flags.items() if name in SUPPORTED}


def _compare_with_saved(given: Flags, model: Model) -> None:
    """Refuse flags that would make the resumed run another one, and note the other changes."""
    saved = _saved_flags(model)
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


def _compare_tokens(given: Flags, tasks: SpeechTaskBuilder, model: Model) -> None:
    def ordinary(lines: list[str]) -> list[str]:
        # The model's tokens may have a blank less than the file, or an end token more.
        return [line for line in lines if not re.fullmatch("#|<.+>", line)]

    if (path := file_of(given, "tokens")) and ordinary(tasks.read_classes(path)) != ordinary(model.tokens or []):
        raise given.error("tokens", "are not those of the saved run; --init starts a new run on other tokens")
