"""What the flags say about features and targets."""

from collections.abc import Mapping

import attrs

from .flags import FlagValues

# Old releases had a switch for each kind, and tried them in this order.
_OLD_SWITCHES = ("pow", "mfsc", "mfcc")
_LONGEST_FRAME = 4096
_WIDEST_CONTEXT = 1_000_000


@attrs.frozen(kw_only=True)
class FeatureSettings:
    """How samples become frames. `window` and `hop` count samples; `left` and `right` count frames."""

    kind: str
    rate: int
    window: int = 1
    hop: int = 1
    filters: int = 0
    low: float = 0
    high: float = 0
    floor: float = 1
    coefficients: int = 0
    delta_window: int = 0
    left: int = 0
    right: int = 0

    @classmethod
    def from_flags(cls, flags: Mapping[str, object]) -> "FeatureSettings":
        """The settings of flags in the old style (`--mfsc`) or the new (`--features_type`), each with its defaults."""
        values = FlagValues(flags)
        old = any(switch in values for switch in _OLD_SWITCHES)
        implied = next(filter(values.boolean, _OLD_SWITCHES), "raw") if old else "mfsc"
        values.integer("channels", 1, 1, 1)
        settings = cls(
            kind=values.choice("features_type", ("mfsc", "mfcc", "pow", "raw"), implied),
            rate=values.integer("samplerate", 16000, 100, 384_000),
            left=values.integer("localnrmlleftctx", 0, 0, _WIDEST_CONTEXT),
            right=values.integer("localnrmlrightctx", 0, 0, _WIDEST_CONTEXT),
        )
        if settings.kind != "raw":
            window = _samples(values, "framesizems", 25, settings.rate, least=2)
            settings = attrs.evolve(settings, window=window, hop=_samples(values, "framestridems", 10, settings.rate))
        return settings if settings.kind in ("raw", "pow") else settings._with_filters(values, 40 if old else 80)

    def _with_filters(self, values: FlagValues, usual_filters: int) -> "FeatureSettings":
        high = values.number("highfreqfilterbank", -1, most=self.rate // 2)
        high = high if high > 0 else self.rate // 2
        return attrs.evolve(
            self,
            filters=values.integer("filterbanks", usual_filters, 1, 1024),
            low=values.number("lowfreqfilterbank", 0, 0, high - 1),
            high=high,
            floor=values.number("melfloor", 1, 1e-30, 1e30),
            coefficients=values.integer("mfcccoeffs", 13, 1, 1024) if self.kind == "mfcc" else 0,
            delta_window=values.integer("devwin", 0, 0, 100),
        )

    @property
    def fft_size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    @property
    def nfeat(self) -> int:
        sizes = {"raw": 1, "pow": self.fft_size // 2 + 1, "mfsc": self.filters, "mfcc": self.coefficients}
        return sizes[self.kind] * (3 if self.delta_window else 1)

    @property
    def local(self) -> bool:
        """Whether a frame is normalised by its neighbours, and not by the whole utterance."""
        return bool(self.left or self.right)

    def frames(self, samples: int) -> int:
        return max(0, (samples - self.window) // self.hop + 1)

    def samples(self, frames: int) -> int:
        """The fewest samples that give `frames`."""
        return (frames - 1) * self.hop + self.window


@attrs.frozen(kw_only=True)
class TargetSettings:
    """How words become classes."""

    replabel: int = 0
    surround: str = ""
    separator: str = "|"
    word_pieces: bool = False
    sample_chance: float = 0

    @classmethod
    def from_flags(cls, flags: Mapping[str, object]) -> "TargetSettings":
        values = FlagValues(flags)
        return cls(
            replabel=values.integer("replabel", 0, 0, 100),
            surround=values.text("surround"),
            separator=values.text("wordseparator", "|"),
            word_pieces=values.boolean("usewordpiece"),
            sample_chance=values.number("sampletarget", 0, 0, 1),
        )


def _samples(values: FlagValues, name: str, default: int, rate: int, least: int = 1) -> int:
    # Flashlight rounds a half up, which matters at 22,050 Hz; Python's round would take the even neighbour.
    samples = int(values.number(name, default, 1, 60_000) * rate / 1000 + 0.5)
    if not least <= samples <= _LONGEST_FRAME:
        raise values.refusal(name, f"is {samples:,} samples at {rate:,} Hz, not from {least} to {_LONGEST_FRAME:,}")
    return samples
