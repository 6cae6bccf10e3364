"""Flags to the settings of a training run."""

import re
import warnings
from pathlib import Path

import attrs

from layerline.text import counted, listed

from ....speech import SpecAugmentSettings, SpeechSettings
from ....speech.learning.task import task_builder_for
from ....training import NetworkSettings, OptimiserSettings, RowLimits, Schedule, Settings, TaskBuilder, losses
from ..parsing.names import FlagNames, flag_of
from ..parsing.reading import Flag, Flags
from .paths import file_of, training_files, validation_files
from .speech_settings import speech_settings

# Flashlight writes the largest 64-bit integer for "no end", and a float rounds it to this.
_NEVER = 2**63
_OPTIMISERS = ("sgd", "adam", "adagrad", "adadelta", "rmsprop")
_COUNTED_EPOCHS = ("iter", "stepsize", "pretrainwindow", "linseg")
_BELOW_ONE = 1 - 1e-12


def task_builder(flags: Flags, base: SpeechSettings | None = None) -> TaskBuilder:
    speech, masks = speech_settings(flags, base=base), SpecAugmentSettings()
    if speech.criterion.name.rpartition(":")[2] not in losses:
        raise flags.error("criterion", f"is not supported; the installed criteria are {', '.join(losses)}")
    if _augment_from(flags) is not None:
        masks = SpecAugmentSettings(
            frequency_masks=flags.integer("saug_fmaskn", 2, 0, 1000),
            frequency_width=flags.integer("saug_fmaskf", 27, 0, 10**6),
            time_masks=flags.integer("saug_tmaskn", 2, 0, 1000),
            time_width=flags.integer("saug_tmaskt", 100, 0, 10**6),
            time_share=flags.number("saug_tmaskp", 1, 0, 1),
        )
    kind = speech.criterion.loss_class
    lexicon = None if kind.classifies or kind.regresses else file_of(flags, "lexicon")
    # That file is Flashlight's default. Without its flags, a file of that name in the working folder may be anyone's.
    has_default_tokens = flags.has_flashlight_file or flags.text("tokensdir")
    default_tokens = Path(flags.text("tokensdir"), "tokens.txt") if has_default_tokens else None
    most_words = max(0, flags.integer("maxword", -1, -1, _NEVER)) or None
    return task_builder_for(speech, lexicon=lexicon, most_words=most_words, default_tokens=default_tokens, masks=masks)


def training_settings(flags: Flags, criterion: str, architecture: Path | None) -> Settings:
    limits = [name for name in attrs.fields_dict(RowLimits) if flags.text(flag_of(name))]
    network_optimiser = attrs.evolve(
        _optimiser(flags, "netoptim", flags.number("lr", 1, 0, 1e30)),
        momentum=flags.number("momentum", 0, 0, 1),
        weight_decay=flags.number("weightdecay", 0, 0, 1e30),
    )
    saved = {name: value for name, value in flags.values.items() if name not in ("resume", "strict")} | {
        "criterion": criterion
    }
    return Settings(
        training_files=training_files(flags),
        validation_files=validation_files(flags),
        limits=RowLimits(**{name: flags.number(flag_of(name), 0, 0) for name in limits}),
        skip_bad_rows=flags.boolean("skipbad"),
        cache_bytes=flags.integer("cachemb", 2048, 0, 2**31) * 2**20,
        threads=flags.integer("nthread", 1, 0, 1024),
        network=_network(flags, architecture),
        batch_size=flags.integer("batchsize", 1, 1, 2**31),
        batch_seconds=_batch_seconds(flags),
        validation_batch_size=max(0, flags.integer("validbatchsize", -1, -1, 2**31)) or None,
        optimiser=network_optimiser,
        loss_optimiser=_optimiser(flags, "critoptim", flags.number("lrcrit", 0, 0, 1e30)),
        schedule=_schedule(flags),
        max_gradient_norm=flags.number("maxgradnorm", 0, 0) or None,
        mixed_precision=flags.boolean("fl_amp_use_mixed_precision"),
        lora_rank=flags.integer("lora", 0, 0, 1024),
        auxiliary_losses=_auxiliary_losses(flags),
        seed=flags.integer("seed", 0, -_NEVER, _NEVER) % 2**32,
        early_updates=flags.integer(_early_flag(criterion), 0, 0, _NEVER),
        augment_from=_augment_from(flags),
        report_every=flags.integer("reportiters", 0, 0, _NEVER) or None,
        curves=flags.boolean("plot") if flags.text("plot") else None,
        saved={"flags": saved},
        names=FlagNames(flags),
    )


def with_old_units(settings: Settings, flags: Flags, per_epoch: int) -> Settings:
    """`iter` and `stepsize` counted epochs until March 2020. In an old file, less than one epoch is not taken as is."""
    if any(map(flags.in_file_of_2019, _COUNTED_EPOCHS)):
        return _in_epochs(settings, flags, per_epoch)
    schedule, updates, size = settings.schedule, settings.schedule.updates, settings.schedule.step_size
    if flags.in_old_file("iter") and updates and updates < per_epoch:
        raise flags.error(
            "iter",
            f"is less than one epoch ({counted(per_epoch, 'update')}), and it counted epochs until March 2020. "
            f"Which is meant? On the command line, add --epochs={updates}, or --iter={updates} for updates",
        )
    if not flags.in_old_file("stepsize") or size >= per_epoch:
        return settings
    if not schedule.epochs:
        raise flags.error(
            "stepsize",
            "is less than one epoch, and it counted epochs until March 2020. Which is meant? Add "
            f"--stepsize={size * per_epoch} to the command line for epochs, or --stepsize={size} for updates",
        )
    warnings.warn(f"--stepsize={size} is taken as epochs too, which is {size * per_epoch:,} updates", stacklevel=1)
    # A resumed run no longer knows the file, so it must find the answer among the saved flags.
    saved = {**settings.saved, "flags": settings.saved["flags"] | {"stepsize": str(size * per_epoch)}}
    return attrs.evolve(settings, schedule=attrs.evolve(schedule, step_size=size * per_epoch), saved=saved)


def _in_epochs(settings: Settings, flags: Flags, per_epoch: int) -> Settings:
    counts = {name: flags.integer(name, 0, 0, _NEVER) for name in _COUNTED_EPOCHS if flags.in_file_of_2019(name)}
    updates = {name: str(min(count * per_epoch, _NEVER)) for name, count in counts.items()}
    shown = listed(f"--{name}={count}" for name, count in counts.items())
    warnings.warn(
        f"the file is from 2019, as --listdata shows, so {shown} count epochs of {per_epoch:,} updates", stacklevel=1
    )
    # A resumed run no longer knows the file, so it must find the updates among the saved flags.
    converted = Flags([*flags.given.values(), *(Flag(name, value) for name, value in updates.items())])
    saved = settings.saved["flags"] | updates
    early = converted.integer(_early_flag(saved["criterion"]), 0, 0, _NEVER)
    return attrs.evolve(
        settings, schedule=_schedule(converted), early_updates=early, saved={**settings.saved, "flags": saved}
    )


def _early_flag(criterion: str) -> str:
    return "pretrainwindow" if losses[criterion].has_decoder else "linseg"


def _batch_seconds(flags: Flags) -> float | None:
    if flags.choice("batching_strategy", ("none", "dynamic"), "none") == "none":
        return None
    if not (milliseconds := flags.number("batching_max_duration", 0, 0)):
        raise flags.error("batching_max_duration", "must give the milliseconds of a dynamic batch")
    return milliseconds / 1000


def _augment_from(flags: Flags) -> int | None:
    update = flags.integer("saug_start_update", -1, -_NEVER, _NEVER)
    return update if update >= 0 else None


def _auxiliary_losses(flags: Flags) -> dict[str, float]:
    weights = {}
    for item in filter(str.strip, flags.text("auxloss").split(",")):
        if not (match := re.fullmatch(r"([^:=]+)[:=]\s*((?:\d+\.?\d*|\.\d+)(?:[eE]-\d+)?)\s*", item)):
            raise flags.error("auxloss", "must be OUTPUT:WEIGHT, such as early:0.3, with commas between several")
        weights[match[1].strip()] = float(match[2])
    return weights


def _network(flags: Flags, architecture: Path | None) -> NetworkSettings:
    pairs = [item.partition("=") for item in flags.text("set").split(",") if item.strip()]
    if not all(name and value for name, _, value in pairs):
        raise flags.error("set", "must be NAME=VALUE, with commas between several")
    frozen, paths = [], []
    for item in filter(None, map(str.strip, flags.text("freeze").split(","))):
        if match := re.fullmatch(r"(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9}))?", item):
            frozen.append(range(int(match[1]), int(match[2] or match[1]) + 1))
        elif item.lower() == "none":
            continue
        elif re.match("@?[A-Za-z]", item):
            paths.append(item)
        else:
            raise flags.error("freeze", "must be lines of the architecture or their names, such as 1-8,12,block[3].att")
    return NetworkSettings(
        architecture=architecture,
        dialect=flags.text("dialect") or None,
        input=flags.text("input") or None,
        variables={name.strip(): value.strip() for name, _, value in pairs},
        frozen_lines=frozen,
        frozen_paths=paths,
    )


def _optimiser(flags: Flags, flag: str, rate: float) -> OptimiserSettings:
    settings = OptimiserSettings(
        kind=flags.choice(flag, _OPTIMISERS, "sgd"),
        rate=rate,
        rho=flags.number("optimrho", 0.9, 0, 1),
        epsilon=flags.number("optimepsilon", 1e-8, 0, 1e30),
    )
    if settings.kind != "adam":
        return settings
    betas = flags.number("adambeta1", 0.9, 0, _BELOW_ONE), flags.number("adambeta2", 0.999, 0, _BELOW_ONE)
    return attrs.evolve(settings, betas=betas)


def _schedule(flags: Flags) -> Schedule:
    updates = flags.integer("iter", _NEVER, 1, _NEVER)
    cosine, gamma = flags.boolean("lrcosine"), flags.number("gamma", 1, 0, 1)
    return Schedule(
        updates=updates if updates < _NEVER else None,
        epochs=flags.integer("epochs", 1, 1, _NEVER) if flags.text("epochs") else None,
        warmup=max(1, flags.integer("warmup", 1, 0, _NEVER)),
        cosine=cosine,
        gamma=gamma,
        step_size=_NEVER if cosine or gamma == 1 else flags.integer("stepsize", _NEVER, 1, _NEVER),
        decay_epoch=flags.integer("lr_decay", _NEVER, 0, _NEVER),
        decay_period=flags.integer("lr_decay_step", _NEVER, 1, _NEVER),
    )
