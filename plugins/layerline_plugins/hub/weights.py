"""Weights under the names that transformers gives them, and under ours."""

import pickle
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from layerline import Error, describe
from layerline.text import shortened

Convert = Callable[[torch.Tensor], torch.Tensor]
Names = Mapping[str, str | tuple[str, Convert] | tuple[str, Convert, Convert] | None]
"""A family's table of names. Beside a path may stand a conversion, and then its inverse."""

SET_ASIDE = "transformers."


def read_pickled(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of a file that `torch.save` wrote. Nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tensors = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        # PyTorch's own message advises to load the file unsafely.
        raise Error("the weights cannot be read: it is damaged, or holds more than tensors", place=path) from None
    except Exception as error:
        raise Error(f"the weights cannot be read: {shortened(describe(error), 80)}", place=path) from None
    if not isinstance(tensors, dict) or not all(
        isinstance(name, str) and isinstance(own, torch.Tensor) and own.layout == torch.strided and not own.is_meta
        for name, own in tensors.items()
    ):
        raise Error("it must hold a state_dict: a tensor for each name", place=path)
    return tensors


def renamed(
    weights: Mapping[str, torch.Tensor],
    table: Names,
    place: str,
    prefix: str = "",
) -> dict[str, torch.Tensor]:
    """`weights` under the names of `Model.state_dict`. One that the table lacks is refused.

    The table leads from a module or a weight, after any `prefix`, to the path of a line, or to None if it is not
    needed. Each `#` stands for a number. A function beside the path converts each tensor of several dimensions.
    """
    patterns = [(_pattern(key), target) for key, target in table.items()]
    result = {}
    for name, tensor in weights.items():
        found = (
            (match, entry) for pattern, entry in patterns if (match := pattern.fullmatch(name.removeprefix(prefix)))
        )
        match, target = next(found, (None, None))
        if match is None:
            raise Error(f"the weight {shortened(name, 100)} belongs to a part that is not supported", place=place)
        if target is None or name.endswith(".num_batches_tracked"):
            continue
        path, convert = (target, None) if isinstance(target, str) else target[:2]
        *numbers, rest = match.groups()
        module = path.replace("[#]", "_#").replace("#", "{}").format(*numbers)
        try:
            result[f"layers.{module}{rest}"] = convert(tensor).contiguous() if convert and tensor.dim() > 1 else tensor
        except (RuntimeError, IndexError):
            raise Error(f"the weight {shortened(name, 100)} cannot be {tuple(tensor.shape)}", place=place) from None
    return result


def original_name(name: str, tensor: torch.Tensor, table: Names) -> tuple[str, torch.Tensor] | None:
    """`renamed` in reverse for one weight, by the first entry that leads to it, or None if none does."""
    for key, target in table.items():
        path, *conversions = (target,) if target is None or isinstance(target, str) else target
        if isinstance(path, str) and (match := _pattern(f"layers.{path.replace('[#]', '_#')}").fullmatch(name)):
            *numbers, rest = match.groups()
            if len(conversions) == 1:
                raise Error(f"the family converts {key} on its way in, and its table has no conversion back")
            back = conversions[-1] if conversions and (tensor.dim() > 1 or not rest) else None
            return key.replace("#", "{}").format(*numbers) + rest, back(tensor) if callable(back) else tensor
    return None


def prefixed(prefix: str, table: Names) -> Names:
    return {prefix + key: target for key, target in table.items()}


def with_batch_counts(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The weights with the count that PyTorch's batch norm keeps beside its statistics, and that ours does not."""
    norms = [name.removesuffix("running_mean") for name in weights if name.endswith(".running_mean")]
    return weights | {f"{norm}num_batches_tracked": torch.tensor(0) for norm in norms}


def set_aside(weights: dict[str, torch.Tensor], *starts: str) -> dict[str, torch.Tensor]:
    """Take out weights that the network does not use, as `extras` for the way back."""
    return {SET_ASIDE + name: weights.pop(name) for name in list(weights) if name.startswith(starts)}


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(re.escape(name).replace(r"\#", r"(\d+)") + r"(\..+|)")


def tie_head(weights: dict[str, torch.Tensor], embedding: str, head: str) -> bool:
    """Leave a tied table under the embedding's name alone, whichever name it was saved under. Says whether it is tied.

    As in transformers, a head that differs from its embedding is not tied, whatever the config says.
    """
    if head in weights:
        if embedding in weights and not torch.equal(weights[embedding], weights[head]):
            return False
        weights[embedding] = weights.pop(head)
    return True


def along_time(path: str) -> tuple[str, Convert, Convert]:
    """The entry of a table for a `Conv1d` that becomes a `C`."""
    return path, lambda weight: weight.unsqueeze(2), lambda weight: weight.squeeze(2)
