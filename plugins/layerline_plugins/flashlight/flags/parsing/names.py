"""The flag that stands for each setting, so that messages speak of what the user wrote."""

from layerline import Error

from ....training import SettingNames
from .values import FlagValues

# A setting that is not listed has a flag of the same name.
_FLAG_OF = {
    "adds_separator": "addseparator",
    "architecture": "arch",
    "augment_from": "saug_start_update",
    "auxiliary_losses": "auxloss",
    "batch_seconds": "batching_max_duration",
    "batch_size": "batchsize",
    "classes_file": "tokens",
    "earlier_classes_file": "inittokens",
    "earlier_model": "init",
    "folder": "rundir",
    "frequency_width": "saug_fmaskf",
    "front_end": "features_type",
    "frozen_lines": "freeze",
    "left": "localnrmlleftctx",
    "longest_input": "maxisz",
    "longest_target": "maxtsz",
    "lora_rank": "lora",
    "loss_optimiser": "lrcrit",
    "max_gradient_norm": "maxgradnorm",
    "mixed_precision": "fl_amp_use_mixed_precision",
    "rate": "lr",
    "shortest_input": "minisz",
    "shortest_target": "mintsz",
    "skip_bad_rows": "skipbad",
    "training_files": "train",
    "updates": "iter",
    "validation_batch_size": "validbatchsize",
    "validation_files": "valid",
    "variables": "set",
}


def flag_of(setting: str) -> str:
    return _FLAG_OF.get(setting, setting)


class FlagNames(SettingNames):
    """Names a setting by its flag. An error also gives the flag's value, and the line on which it was written."""

    def __init__(self, flags: FlagValues) -> None:
        self._flags = flags

    def __getitem__(self, setting: str) -> str:
        return f"--{flag_of(setting)}"

    def error(self, setting: str, reason: str) -> Error:
        return self._flags.error(flag_of(setting), reason)
