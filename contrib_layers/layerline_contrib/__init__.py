"""More layers for Layerline, written against the same contract as any stranger's."""

from layerline import Entry, Layer, hookimpl, require_interface

from .augment import SpecAugment
from .conformer import Conformer, RasrConformer
from .rms_norm import RMSNorm
from .rotary import RotaryTransformer
from .squeeze import SqueezeExcite

require_interface(1)


@hookimpl
def layerline_layers() -> list[type[Layer]]:
    return [Conformer, RasrConformer, RMSNorm, RotaryTransformer, SpecAugment, SqueezeExcite]


@hookimpl(optionalhook=True)
def layerline_flashlight_classes() -> list[Entry]:
    return [
        Entry("Conformer", "layerline_contrib.importing:conformer"),
        Entry("SpecAugment", "layerline_contrib.importing:spec_augment"),
    ]
