"""Names in a flags file that are no flag. Flashlight skips them all, and so hides slips that change the result."""

import re
from collections.abc import Collection

from rapidfuzz.distance import OSA

from .known_flags import KNOWN

# Flashlight's own recipes hold these, and its published results were had with them skipped.
_OF_PUBLIC_RECIPES = re.compile(r"wnorm|max_load|sil_weight|smoothing_temperature|slimipl_\w+")
# What other trainers and decoders call each flag, as patterns over a name with underscores around its words.
_OTHER_NAMES = {
    "lr": r"_lr_|learn\w*rate|_rate_$",
    "batchsize": r"batch|_bs_|_bsz_",
    "epochs": r"epoch",
    "iter": r"(num|max|total|train|_n)_?(steps|updates|iter)|^_(steps|updates)_$",
    "netoptim": r"optimi[sz]er|_optim_$|_opt_$",
    "weightdecay": r"_wd_|_l2_|weight\w*decay",
    "maxgradnorm": r"clip|grad_?norm",
    "lrcosine": r"sched|cosine",
    "warmup": r"warm",
    "criterion": r"_loss_",
    "seed": r"_seed_$",
    "train": r"^_train|^_data(set)?_$",
    "valid": r"^_(val|dev|eval)_?(data|set|list|files?|manifest)?_$",
    "arch": r"^_(model|network)_$",
    "init": r"pretrained|checkpoint_$|fine_?tune",
    "rundir": r"^_(out|output|save)_?(dir|path|folder)?_$",
    "tokens": r"^_(vocab\w*|alphabet|labels)_$",
    "samplerate": r"sampl\w*rate|^_sr_$",
    "filterbanks": r"mels|mel_?bins|fbank",
    "saug_start_update": r"_saug|augment|spec_?aug",
    "set": r"dropout",
    "beamsize": r"beam",
    "lm": r"language_?model|kenlm|arpa",
    "lmweight": r"^_(lm_?)?alpha_$",
    "wordscore": r"insertion|word_?(penalty|bonus|weight)|^_(lm_?)?beta_$",
}
_SHORTEST_PREFIX = 4


def flag_meant_by(name: str, effective: Collection[str]) -> str | None:
    """The one among the `effective` flags for which an unknown name seems to stand, if there is one."""
    if _OF_PUBLIC_RECIPES.fullmatch(name):
        return None
    written = name.replace("_", "")
    slips, _, nearest = min(
        (OSA.distance(written, flag.replace("_", ""), score_cutoff=3), flag not in effective, flag) for flag in KNOWN
    )
    if slips <= (1 if len(nearest) < 7 else 2):
        return nearest if nearest in effective else None
    by_pattern = [flag for flag, pattern in _OTHER_NAMES.items() if re.search(pattern, f"_{name[:64]}_")]
    by_prefix = [flag for flag in sorted(KNOWN, key=_longest_first) if _share_a_start(written, flag.replace("_", ""))]
    return next((flag for flag in [*by_pattern, *by_prefix[:1]] if flag in effective), None)


def _longest_first(flag: str) -> tuple[int, str]:
    return -len(flag), flag


def _share_a_start(one: str, other: str) -> bool:
    """Whether one name is the start of the other, as "valid" is of "validation"."""
    shorter, longer = sorted((one, other), key=len)
    return len(shorter) >= _SHORTEST_PREFIX and longer.startswith(shorter)
