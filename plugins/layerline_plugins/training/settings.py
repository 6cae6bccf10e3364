"""The settings of a training run."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from layerline import Error


class SettingNames:
    """How messages refer to settings. A command subclasses it to speak of its own options."""

    def __getitem__(self, setting: str) -> str:
        return setting

    def error(self, setting: str, reason: str) -> Error:
        """The error for a setting that cannot be used. `reason` follows its name, as "must be given" does."""
        return Error(f"{self[setting]} {reason}")


@attrs.frozen(kw_only=True)
class NetworkSettings:
    """`architecture` may be None when the run starts from a model.

    The weights on `frozen_lines`, and those of the lines with `frozen_paths`, do not learn. Nor do those at
    `frozen_if_present`, which the network need not have.
    """

    architecture: Path | None = None
    dialect: str | None = None
    input: str | None = None
    variables: Mapping[str, str] = attrs.field(factory=dict)
    frozen_lines: Sequence[range] = ()
    frozen_paths: Sequence[str] = ()
    frozen_if_present: Sequence[str] = ()


@attrs.frozen(kw_only=True)
class OptimiserSettings:
    """`kind` is sgd, adam, adagrad, adadelta or rmsprop. `betas` are Adam's, and `rho` is for the last two."""

    kind: str = "sgd"
    rate: float
    momentum: float = 0
    weight_decay: float = 0
    betas: tuple[float, float] = (0.9, 0.999)
    rho: float = 0.9
    epsilon: float = 1e-8


@attrs.frozen(kw_only=True)
class Schedule:
    """How long a run lasts, and how its learning rates change. With neither `updates` nor `epochs` it has no end.

    After `warmup` updates the rates fall along a cosine, or else by the factor `gamma` over each `step_size` updates.
    They also halve at the epoch `decay_epoch`, and every `decay_period` epochs after it.
    """

    updates: int | None = None
    epochs: int | None = None
    warmup: int = 1
    cosine: bool = False
    gamma: float = 1
    step_size: float = math.inf
    decay_epoch: float = math.inf
    decay_period: float = math.inf

    def in_updates(self, per_epoch: int) -> "Schedule":
        return attrs.evolve(self, updates=self.epochs * per_epoch, epochs=None) if self.epochs else self

    def scale(self, update: int, epoch: int) -> float:
        """What the learning rates are multiplied by. Updates and epochs count from 1."""
        if self.cosine:
            annealed = math.cos(update / (self.updates or math.inf) * math.pi / 2)
        else:
            annealed = self.gamma ** (update / self.step_size)
        halvings = 0 if epoch < self.decay_epoch else 1 + (epoch - self.decay_epoch) // self.decay_period
        return min(1, update / self.warmup) * annealed * math.pow(0.5, halvings)


@attrs.frozen(kw_only=True)
class RowLimits:
    """Training rows outside these limits are left out. Inputs count milliseconds, and targets count classes."""

    shortest_input: float = 0
    longest_input: float = math.inf
    shortest_target: float = 0
    longest_target: float = math.inf


@attrs.frozen(kw_only=True)
class Settings:
    """All that a run needs beside its task and its starting point."""

    training_files: Sequence[Path]
    validation_files: Mapping[str, Path] = attrs.field(factory=dict)
    limits: RowLimits = RowLimits()
    skip_bad_rows: bool = False
    cache_bytes: int = 2**31
    threads: int = 1
    network: NetworkSettings = NetworkSettings()
    batch_size: int = 1
    batch_seconds: float | None = None
    """In place of `batch_size`: a batch takes rows until they would last longer than this, with their padding."""
    validation_batch_size: int | None = None
    optimiser: OptimiserSettings
    loss_optimiser: OptimiserSettings = OptimiserSettings(rate=0)
    schedule: Schedule = Schedule()
    max_gradient_norm: float | None = None
    mixed_precision: bool = False
    lora_rank: int = 0
    """Above 0, adapters of this rank learn in the place of the linear maps, and are merged into each saved model."""
    auxiliary_losses: Mapping[str, float] = attrs.field(factory=dict)
    """The weight with which the loss of each further output, by its path, is added to that of the main one."""
    seed: int = 0
    early_updates: int = 0
    """How many first updates use `Loss.early_targets`, and are early for `Loss.set_early`."""
    augment_from: int | None = None
    """The first update whose input goes through `TaskBuilder.augmentation`."""
    report_every: int | None = None
    """A number of updates, or None for the end of each epoch."""
    curves: bool | None = None
    """Whether to draw the curves. None draws them if matplotlib is installed."""
    saved: Mapping[str, Any] = attrs.field(factory=dict)
    """JSON data that goes into `model.settings`, from which the caller can make these settings again."""
    saved_files: Mapping[str, bytes] = attrs.field(factory=dict, repr=False)
    """The content of further files for each saved model folder, by their names."""
    run_files: Mapping[str, bytes | None] = attrs.field(factory=dict, repr=False)
    """The same for the run's own folder, for what resuming needs and a model must not carry. None removes a file."""
    names: SettingNames = attrs.Factory(SettingNames)
