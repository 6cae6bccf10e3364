"""The optimiser, batch, length and schedule of a new run, where neither the user nor the model gives them.

Flashlight's own defaults are those in `training_settings`: SGD at the rate 1, on batches of one row, without end.
They suit few networks, and hold only under a flags file of Flashlight's, and for runs that were saved with them.
"""

import math

import attrs

from ..parsing.reading import Flags

_ADAM_RATES = 3e-4, 1e-2
_PRETRAINED_RATE, _ADAPTER_RATE = 1e-4, 5e-4
# The rate of each optimiser, as a multiple of Adam's.
_RATE_FACTORS = {"adam": 1, "rmsprop": 1 / 3, "adagrad": 10, "sgd": 30}
_LEAST_RATE_OF_SGD = 0.1
_LONGEST_WARMUP, _FEWEST_SCHEDULED_UPDATES = 50, 100
_MOST_REPORTS = 40


@attrs.frozen
class _Length:
    """A run takes as many whole epochs as make this many `updates`, within these limits."""

    updates: int
    fewest_epochs: int
    most_epochs: int

    def epochs(self, per_epoch: int) -> int:
        return min(max(math.ceil(self.updates / per_epoch), self.fewest_epochs), self.most_epochs)


_FROM_SCRATCH, _FINE_TUNING = _Length(2000, 10, 500), _Length(500, 3, 30)


@attrs.frozen(kw_only=True)
class Defaults:
    """The flags to put under the user's. They come in two steps, since some depend on the network and on the data."""

    is_pretrained: bool = False
    has_adapters: bool = False
    chooses_end: bool = True

    def before_data(self, flags: Flags, *, takes_audio: bool) -> dict[str, str]:
        # Momentum is SGD's alone, and so are rates as high as this.
        is_for_sgd = flags.number("momentum", 0) or flags.number("lr", 0) >= _LEAST_RATE_OF_SGD
        defaults = {
            "netoptim": "sgd" if is_for_sgd and not self.is_pretrained else "adam",
            "batchsize": "8" if takes_audio or self.is_pretrained else "32",
        }
        if self._steadies(flags):
            defaults |= {"maxgradnorm": "1", "onorm": "target" if takes_audio or not self.is_pretrained else "none"}
        return defaults

    def after_data(self, flags: Flags, *, parameters: int, per_epoch: int, has_decoder: bool) -> dict[str, str]:
        defaults: dict[str, object] = {}
        optimiser = flags.text("netoptim").casefold()
        rate = flags.text("lr") or f"{self._rate(optimiser, parameters):.2g}"
        defaults["lr"] = rate
        if (has_decoder or not flags.text("lr")) and flags.text("critoptim").casefold() in ("", optimiser):
            defaults |= {"critoptim": optimiser, "lrcrit": rate}
        elif has_decoder:
            defaults["lrcrit"] = f"{self._rate(flags.text('critoptim').casefold(), parameters):.2g}"
        updates = flags.number("epochs", 0) * per_epoch or flags.number("iter", 0)
        chooses_end = self.chooses_end and not updates
        if chooses_end:
            epochs = (_FINE_TUNING if self.is_pretrained else _FROM_SCRATCH).epochs(per_epoch)
            defaults["epochs"], updates = epochs, epochs * per_epoch
            if epochs > _MOST_REPORTS:
                defaults["reportiters"] = math.ceil(epochs / _MOST_REPORTS) * per_epoch
        is_brief = 0 < updates < _FEWEST_SCHEDULED_UPDATES
        has_schedule = flags.text("gamma") or flags.text("lr_decay")
        if (self._steadies(flags) or chooses_end) and not (is_brief or has_schedule):
            defaults |= {"warmup": int(min(_LONGEST_WARMUP, (updates or math.inf) / 10)), "lrcosine": "true"}
        return {name: str(value) for name, value in defaults.items()}

    def _steadies(self, flags: Flags) -> bool:
        """Whether to clip and schedule. For a new network, a user who sets the rate gets just that rate."""
        return self.is_pretrained or not flags.text("lr")

    def _rate(self, optimiser: str, parameters: int) -> float:
        """Adam's is 0.003 for 100,000 parameters, and halves for ten times as many."""
        least, most = _ADAM_RATES
        by_size = min(max(3e-3 * (1e5 / max(1, parameters)) ** 0.3, least), most)
        of_adam = (_ADAPTER_RATE if self.has_adapters else _PRETRAINED_RATE) if self.is_pretrained else by_size
        return of_adam * _RATE_FACTORS[optimiser] if optimiser in _RATE_FACTORS else 1
