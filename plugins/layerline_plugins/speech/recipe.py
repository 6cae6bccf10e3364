"""What a model's settings, tokens and extras say about speech. A folder is data, so all of it is checked."""

from collections.abc import Mapping, Sequence

import torch

from layerline import Error, Model
from layerline.files import StrPath
from layerline.text import shortened

from .flags import FlagValues
from .losses.loss import Loss, losses
from .settings import FeatureSettings
from .targets import Targets
from .training.columns import named_columns
from .training.flagsfile import Flag, Flags


def flags_of(model: Model) -> Mapping[str, object]:
    flags = model.settings.get("flags")
    if flags is None:
        raise Error(
            "the model has no feature settings, so it cannot take audio; "
            "those of `core train` and the checkpoints of Flashlight's speech trainer have them"
        )
    if not isinstance(flags, Mapping):
        raise Error('the setting "flags" must map the names of flags to their values')
    return flags


def feature_settings_of(model: Model) -> FeatureSettings:
    if (columns := _columns(model)) and [reader for _, reader in columns[:-1]] != ["audio"]:
        shown = shortened(",".join(map(":".join, columns)), 80)
        raise Error(f"the model does not take audio alone, since it was trained with --columns={shown}")
    return FeatureSettings.from_flags(flags_of(model))


def column_names_of(model: Model) -> list[str]:
    """What the table that the model was trained on called its audio and its text, if `--columns` said so."""
    return [name for name, _ in _columns(model)]


def _columns(model: Model) -> list[tuple[str, str]]:
    flags = Flags([Flag("columns", FlagValues(flags_of(model)).text("columns"))])
    return [(column.name, column.reader) for column in named_columns(flags)]


def criterion_of(model: Model) -> str:
    criterion = model.settings.get("criterion") or {"name": FlagValues(flags_of(model)).text("criterion", "asg")}
    if not isinstance(criterion, Mapping) or not isinstance(name := criterion.get("name"), str):
        raise Error('the setting "criterion" must have a "name"')
    return name


def targets_of(
    model: Model,
    lines: Sequence[str],
    *,
    lexicon: StrPath | None = None,
    most_words: int | None = None,
    source: str = "the tokens file",
) -> Targets:
    loss = loss_class_of(model)
    return Targets(lines, flags_of(model), loss, lexicon=lexicon, most_words=most_words, source=source)


def loss_class_of(model: Model) -> type[Loss]:
    name = criterion_of(model)
    if name in ("seq2seq", "transformer") and name not in losses:
        raise Error(f"the model was trained with the criterion {name}, whose attention decoder is not supported")
    return losses[name]


def loss_of(model: Model, classes: int) -> Loss:
    """The model's loss, with the parameters that it learned."""
    name = criterion_of(model)
    # Shapes are compared before any memory is taken, since a wrong tokens file may be long.
    with torch.device("meta"):
        needed = loss_class_of(model)(classes, flags_of(model)).state_dict()
    for key, tensor in needed.items():
        kept = model.extras.get(key)
        if kept is None:
            raise Error(f'the model lacks the "{key}" of its criterion, {name}')
        if kept.shape != tensor.shape:
            raise Error(f'"{key}" has the shape {tuple(kept.shape)}, and {classes} classes need {tuple(tensor.shape)}')
        if not kept.isfinite().all():
            raise Error(f'the model\'s "{key}" are not all finite numbers')
    loss = loss_class_of(model)(classes, flags_of(model))
    loss.load_state_dict({key: model.extras[key] for key in needed})
    return loss
