"""Flags to a training job. A resumed run and a fine-tuned model bring flags of their own, under the user's."""

import json
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import attrs

import layerline
from layerline import Error, Model
from layerline.files import is_model_name, read_text
from layerline.text import listed

from ....speech import SpeechSettings, SpeechTaskBuilder
from ....training import FineTuning, FromScratch, Job, Resuming, Settings, TaskBuilder
from ....training.tasks.published import PRETRAINED
from ..local_paths import RUN_PATHS, absolute_paths, run_paths, shareable
from ..parsing.known_flags import INHERITED, OLD_STYLE, OLD_SWITCHES
from ..parsing.reading import DEFAULTS, Flags
from ..translating.paths import file_of, run_folder
from ..translating.speech_settings import brought_speech_settings, saved_flags, speech_settings, translated
from ..translating.training_settings import task_builder, training_settings, with_old_units
from .defaults import Defaults
from .from_data import with_columns_expanded, with_criterion, with_usual_columns
from .pretrained import brought_settings, for_new_tokens, with_brought
from .resuming import compare_tokens, compare_with_saved


@attrs.frozen(kw_only=True)
class _FlagsJob(Job):
    """`brought` is what a model from elsewhere has in place of flags. `parameters` is known once there is a network."""

    flags: Flags
    defaults: Defaults | None
    brought: SpeechSettings | None
    parameters: int = 0

    def for_network(self, model: Model) -> Job:
        return attrs.evolve(self, parameters=sum(part.report.params for part in (model, *model.parts.values())))

    def final_settings(self, per_epoch: int) -> Settings:
        flags, criterion = self.flags, self.tasks.criterion
        if self.defaults:
            sizes = {"parameters": self.parameters, "per_epoch": per_epoch}
            chosen = self.defaults.after_data(flags, has_decoder=criterion.loss_class.has_decoder, **sizes)
            flags = flags.over(chosen, DEFAULTS)
        settings = training_settings(flags, criterion.name, self.settings.network.architecture)
        settings = attrs.evolve(with_old_units(settings, flags, per_epoch), saved_files=self.settings.saved_files)
        paths, kept = absolute_paths(settings.saved["flags"]), shareable(settings.saved["flags"])
        settings = attrs.evolve(
            settings,
            saved={"flags": kept, **({} if self.brought else translated(kept, criterion.name))},
            run_files={RUN_PATHS: json.dumps(paths, indent=2).encode() if paths else None},
        )
        return with_brought(settings, flags, self.start.model, self.brought) if self.start.model else settings


def job_from(given: Flags, last_save: Path | None, *, is_fork: bool = False) -> Job:
    """The job for the user's flags. `last_save` is the model folder to resume from, if there is one."""
    if last_save:
        return _resumed_job(given, last_save)
    if given.boolean("resume"):
        if not given.text("train"):
            raise given.error("rundir", "holds no save to resume from; start the run again with its flags")
        warnings.warn(f"{run_folder(given)} holds no save yet, so the run starts from its beginning", stacklevel=1)
    given = with_columns_expanded(_as_flashlight_reads(given, None), given)
    if path := Path(given.text("init")) if is_model_name(given.text("init")) else file_of(given, "init"):
        return _fine_tuning_job(given, path, is_fork)
    for name in "language", "inittokens":
        if given.text(name):
            raise given.error(name, "is for the model that --init names, and there is none")
    flags, start = with_criterion(given), FromScratch(classes_file=file_of(given, "tokens"))
    return _job(flags, start, file_of(given, "arch"), defaults=None if given.has_flashlight_file else Defaults())


def _resumed_job(given: Flags, last_save: Path) -> Job:
    model = layerline.load(last_save)
    saved = {**saved_flags(model), **run_paths(last_save.parent)}
    given = with_columns_expanded(_as_flashlight_reads(given, saved), given.over(saved, last_save))
    compare_with_saved(given, saved, model)
    job = _job(given.over(saved, last_save), Resuming(model=model), None, brought_speech_settings(model))
    compare_tokens(given, job.tasks, model)
    return job


def _as_flashlight_reads(given: Flags, saved: Mapping[str, object] | None) -> Flags:
    """A file for 0.3 or later has no `melfloor`, and spells as its lexicon does. A resumed run stays as it was."""
    is_new_style = given.in_new_file("melfloor") or "lowfreqfilterbank" in given
    if is_new_style and given.number("melfloor", 1) != 1 and "melfloor" not in (saved or {}):
        warnings.warn("--melfloor has no effect with these flags, as in Flashlight 0.3 and later", stacklevel=1)
        given = given.without("melfloor")
    is_new_run = saved is None and not (OLD_STYLE & given.given.keys() or given.text("init"))
    if is_new_run and given.text("lexicon") and _spells_as_written(given):
        given = given.over({"addseparator": "false"}, DEFAULTS)
    return given


def _spells_as_written(given: Flags) -> bool:
    """Under Flashlight's file a lexicon always does. Otherwise it must end some word itself, or words run together."""
    if given.has_flashlight_file or given.boolean("usewordpiece"):
        return True
    return given.text("wordseparator", "|") in read_text(file_of(given, "lexicon") or "")


def _job(
    flags: Flags,
    start: FromScratch,
    architecture: Path | None,
    brought: SpeechSettings | None = None,
    defaults: Defaults | None = None,
) -> Job:
    if defaults:
        takes_audio = speech_settings(flags, base=brought).features is not None
        flags = flags.over(defaults.before_data(flags, takes_audio=takes_audio), DEFAULTS)
    tasks = task_builder(flags, brought)
    _check_flags_of_criterion(flags, tasks)
    if flags.ignored:
        names = [f"--{name}" for name in flags.ignored]
        shown = listed(names if len(names) <= 16 else [*names[:12], f"{len(names) - 12} more"])
        advice = "; torchrun starts several processes" if "enable_distributed" in flags.ignored else ""
        warnings.warn(f"these flags have no effect here: {shown}{advice}", stacklevel=1)
    settings = training_settings(flags, tasks.criterion.name, architecture)
    if isinstance(tasks, SpeechTaskBuilder) and tasks.lexicon:
        settings = attrs.evolve(settings, saved_files={"lexicon.txt": read_text(tasks.lexicon).encode()})
    settings = with_brought(settings, flags, start.model, brought) if start.model else settings
    return _FlagsJob(settings=settings, tasks=tasks, start=start, flags=flags, defaults=defaults, brought=brought)


def _check_flags_of_criterion(flags: Flags, tasks: TaskBuilder) -> None:
    if flags.boolean("eostoken") and not tasks.criterion.loss_class.has_decoder:
        raise flags.error("eostoken", "would change the result, and is supported only for criteria with a decoder")
    if tasks.classifies and (smoothing := flags.given.get("labelsmooth")) and smoothing.value.strip("0."):
        raise Error("--labelsmooth would change the result, and is not supported", place=smoothing.place)


def _fine_tuning_job(given: Flags, path: Path, is_fork: bool) -> Job:
    model, architecture = _model_and_architecture(given, path)
    saved, brought = saved_flags(model), brought_settings(model, given)
    if isinstance(criterion := model.settings.get("criterion"), dict) and model.parts:
        saved = {**saved, "criterion": criterion.get("name")}
    flags, base = given.over(_inherited(saved, given, model), path), brought and for_new_tokens(brought, given)
    flags = flags if base else with_criterion(with_usual_columns(flags, given, model), model)
    speech = speech_settings(flags, base=base)
    earlier = speech_settings(Flags([]).over({**saved, "columns": ""}, path), base=brought)
    if saved and speech.features not in (None, earlier.features):
        warnings.warn("the flags ask for other features than the model was trained on", stacklevel=1)
    is_pretrained = PRETRAINED in model.settings
    tokens = file_of(flags, "tokens")
    # Flashlight's `fork` goes on with the tokens that its run names.
    is_own = is_fork and not model.tokens and tokens and tokens.name == Path(str(saved.get("tokens", ""))).name
    start = FineTuning(
        model=model,
        classes_file=tokens,
        earlier_tasks=SpeechTaskBuilder.of(earlier if base or saved else speech),
        earlier_classes_file=file_of(flags, "inittokens") or (tokens if is_own else None),
    )
    defaults = Defaults(
        is_pretrained=is_pretrained,
        has_adapters=bool(flags.number("lora", 0)),
        chooses_end=not given.has_flashlight_file,
    )
    return _job(flags, start, architecture, base, defaults if is_pretrained or defaults.chooses_end else None)


def _model_and_architecture(given: Flags, path: Path) -> tuple[Model, Path | None]:
    """A folder whose `network.arch` was edited in place starts from the weights that still have their line."""
    load = partial(layerline.load, path, given.text("dialect") or None, language=given.text("language") or None)
    architecture, edited = file_of(given, "arch"), path / "network.arch"
    try:
        return load(), architecture
    except Error:
        if not edited.is_file():
            raise
        return load(before_edits=True), architecture or edited


def _inherited(saved: Mapping[str, object], given: Flags, model: Model) -> dict[str, object]:
    """The flags of the model to start from that still hold."""
    # The two ways to name the kind of features must not mix.
    dropped = {"features_type", *OLD_SWITCHES} if OLD_SWITCHES & given.values.keys() else set()
    # A plain speech model goes on with lists as well as tables, whichever it was trained on.
    dropped |= {"columns"} - model.settings.keys()
    dropped |= {"eostoken"} if given.text("criterion") else set()
    # Adapters learn at a higher rate than whole weights.
    dropped |= {"lr", "lrcrit"} if bool(given.text("lora")) != ("lora" in saved) else set()
    if not given.has_flashlight_file:
        # A rate belongs to its optimiser, and that of the criterion to its criterion.
        saved = {"netoptim": "sgd", **saved} if "lr" in saved else saved
        for name, rates in ("netoptim", {"lr", "lrcrit", "critoptim"}), ("criterion", {"lrcrit", "critoptim"}):
            dropped |= rates if given.text(name).casefold() not in ("", saved.get(name)) else set()
    return {name: value for name, value in saved.items() if name in INHERITED - dropped}
