"""Modules that change their input before the maths of the PyTorch class that they extend."""

from typing import Any

import torch


class Prepared(torch.nn.Module):
    """An adapter such as LoRA repeats only that maths, so the change moves in front of it."""

    is_adapted = False

    def prepared(self, x: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def hand_over(self, successor: torch.nn.Module) -> None:
        """Called when `successor` takes this module's place in a network, which may be the module itself again."""
        self.is_adapted = getattr(successor, "base_layer", None) is self
        if self.is_adapted:
            successor.register_forward_pre_hook(_prepare_for_base_layer)


def _prepare_for_base_layer(adapter: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return adapter.base_layer.prepared(arguments[0]), *arguments[1:]
