"""More layers for Layerline, written against the same contract as any stranger's."""

from layerline import Entry, Layer, hookimpl, require_interface

from .augment import SpecAugment
from .conformer import Conformer, RasrConformer
from .experts import MixtureOfExperts
from .mamba import Mamba2
from .rotary import RotaryTransformer
from .squeeze import SqueezeExcite

require_interface(3)


@hookimpl
def layerline_layers() -> list[type[Layer]]:
    return [Conformer, Mamba2, MixtureOfExperts, RasrConformer, RotaryTransformer, SpecAugment, SqueezeExcite]


@hookimpl(optionalhook=True)
def layerline_flashlight_classes() -> list[Entry]:
    return [
        Entry("Conformer", "layerline_contrib.importing:conformer"),
        Entry("SpecAugment", "layerline_contrib.importing:spec_augment"),
    ]


@hookimpl(optionalhook=True)
def layerline_hub_families() -> list[Entry]:
    return [
        Entry("mamba2", "layerline_contrib.families.mamba2:FAMILY", "Mamba-2"),
        Entry("qwen3_moe", "layerline_contrib.families.qwen3_moe:FAMILY", "Qwen3 with mixtures of experts"),
    ]
