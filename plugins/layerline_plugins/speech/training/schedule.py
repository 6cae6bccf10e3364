"""How long a run lasts, and the learning rate along it."""

import math
import warnings

import attrs

from layerline.text import counted

from .flagsfile import Flags

NEVER = 2**63
"""Flashlight writes the largest 64-bit integer for "no end", and a float rounds it to this."""


@attrs.frozen(kw_only=True)
class Schedule:
    """Updates and epochs count from 1. `updates` is None for a run without an end."""

    updates: int | None
    warmup: int
    cosine: bool
    gamma: float
    step_size: int
    decay_epoch: int
    decay_period: int

    @classmethod
    def from_flags(cls, flags: Flags, per_epoch: int) -> "Schedule":
        updates = flags.integer("iter", NEVER, 1, NEVER)
        if flags.text("epochs"):
            updates = per_epoch * flags.integer("epochs", 1, 1, NEVER)
        elif flags.in_old_file("iter") and updates < per_epoch:
            raise flags.refusal(
                "iter",
                f"is less than one epoch ({counted(per_epoch, 'update')}), and it counted epochs until March 2020. "
                f"Which is meant? On the command line, add --epochs={updates}, or --iter={updates} for updates",
            )
        cosine, gamma = flags.boolean("lrcosine"), flags.number("gamma", 1, 0, 1)
        return cls(
            updates=updates if updates < NEVER else None,
            warmup=max(1, flags.integer("warmup", 1, 0, NEVER)),
            cosine=cosine,
            gamma=gamma,
            step_size=NEVER if cosine or gamma == 1 else _step_size(flags, per_epoch),
            decay_epoch=flags.integer("lr_decay", NEVER, 0, NEVER),
            decay_period=flags.integer("lr_decay_step", NEVER, 1, NEVER),
        )

    def scale(self, update: int, epoch: int) -> float:
        """What `lr` and `lrcrit` are multiplied by."""
        if self.cosine:
            annealed = math.cos(update / (self.updates or NEVER) * math.pi / 2)
        else:
            annealed = self.gamma ** (update / self.step_size)
        halvings = 0 if epoch < self.decay_epoch else 1 + (epoch - self.decay_epoch) // self.decay_period
        return min(1, update / self.warmup) * annealed * 0.5**halvings


def _step_size(flags: Flags, per_epoch: int) -> int:
    size = flags.integer("stepsize", NEVER, 1, NEVER)
    if not flags.in_old_file("stepsize") or size >= per_epoch:
        return size
    if not flags.text("epochs"):
        raise flags.refusal(
            "stepsize",
            "is less than one epoch, and it counted epochs until March 2020. Which is meant? Add "
            f"--stepsize={size * per_epoch} to the command line for epochs, or --stepsize={size} for updates",
        )
    warnings.warn(f"--stepsize={size} is taken as epochs too, which is {size * per_epoch:,} updates", stacklevel=1)
    # A resumed run no longer knows the file, so it must find the answer among the flags.
    flags.values["stepsize"] = str(size * per_epoch)
    return size * per_epoch
