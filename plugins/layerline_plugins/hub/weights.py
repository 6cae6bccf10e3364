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
    table: Mapping[str, str | tuple[str, Convert] | None],
    place: str,
    prefix: str = "",
) -> dict[str, torch.Tensor]:
    """`weights` under the names of `Model.state_dict`. One that the table lacks is refused.

    The table leads from a module or a weight, after any `prefix`, to the path of a line, or to None if it is not
    needed. Each `#` stands for a number. A function beside the path converts each tensor of several dimensions.
    """
    patterns = [(re.compile(re.escape(key).replace(r"\#", r"(\d+)") + r"(\..+|)"), own) for key, own in table.items()]
    result = {}
    for name, tensor in weights.items():
        found = ((match, own) for pattern, own in patterns if (match := pattern.fullmatch(name.removeprefix(prefix))))
        match, target = next(found, (None, None))
        if match is None:
            raise Error(f"the weight {shortened(name, 100)} belongs to a part that is not supported", place=place)
        if target is None or name.endswith(".num_batches_tracked"):
            continue
        path, convert = (target, None) if isinstance(target, str) else target
        *numbers, rest = match.groups()
        module = path.replace("[#]", "_#").replace("#", "{}").format(*numbers)
        try:
            result[f"layers.{module}{rest}"] = convert(tensor).contiguous() if convert and tensor.dim() > 1 else tensor
        except (RuntimeError, IndexError):
            raise Error(f"the weight {shortened(name, 100)} cannot be {tuple(tensor.shape)}", place=place) from None
    return result


def tie_head(weights: dict[str, torch.Tensor], embedding: str, head: str) -> bool:
    """Leave a tied table under the embedding's name alone, whichever name it was saved under. Says whether it is tied.

    As in transformers, a head that differs from its embedding is not tied, whatever the config says.
    """
    if head in weights:
        if embedding in weights and not torch.equal(weights[embedding], weights[head]):
            return False
        weights[embedding] = weights.pop(head)
    return True


def along_time(weight: torch.Tensor) -> torch.Tensor:
    """The weight of a `Conv1d` as that of `C`."""
    return weight.unsqueeze(2)
