"""PyTorch's optimisers, with a state that is only tensors."""

from collections.abc import Mapping

import torch

from layerline import Error

from ..settings import OptimiserSettings


class Optimiser:
    """SGD adds the weight decay to the gradient, Adam decouples it, and the others do `w -= weight_decay * w`."""

    def __init__(self, module: torch.nn.Module, settings: OptimiserSettings) -> None:
        self.parameters = {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}
        self.settings = settings
        self._inner = _new_optimiser(list(self.parameters.values()), settings) if self.parameters else None

    def step(self, scale: float) -> None:
        """One update at `scale` times the rate."""
        if self._inner is None:
            return
        if self.settings.weight_decay and self.settings.kind not in ("sgd", "adam"):
            for parameter in self.parameters.values():
                if parameter.grad is not None:
                    parameter.detach().mul_(1 - self.settings.weight_decay)
        self._inner.param_groups[0]["lr"] = self.settings.rate * scale
        self._inner.step()

    def state(self) -> dict[str, torch.Tensor]:
        """Tensors named `parameter/slot`."""
        slots = self._inner.state if self._inner else {}
        return {
            f"{name}/{slot}": tensor.detach().cpu().contiguous()
            for name, parameter in self.parameters.items()
            for slot, tensor in slots.get(parameter, {}).items()
            if tensor is not None
        }

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        if self._inner is None:
            return
        positions = {name: position for position, name in enumerate(self.parameters)}
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            name, _, slot = key.rpartition("/")
            if name not in positions or tensor.shape != (() if slot == "step" else self.parameters[name].shape):
                raise Error(f"the optimiser's saved {key} does not fit the network")
            state.setdefault(positions[name], {})[slot] = tensor.clone()
        self._inner.load_state_dict(self._inner.state_dict() | {"state": state})


def _new_optimiser(parameters: list[torch.nn.Parameter], own: OptimiserSettings) -> torch.optim.Optimizer:
    if own.kind == "sgd":
        return torch.optim.SGD(parameters, own.rate, own.momentum, weight_decay=own.weight_decay, foreach=True)
    if own.kind == "adam":
        return torch.optim.AdamW(parameters, own.rate, own.betas, own.epsilon, own.weight_decay, fused=True)
    if own.kind == "adagrad":
        return torch.optim.Adagrad(parameters, own.rate, eps=own.epsilon, foreach=True)
    if own.kind == "adadelta":
        return torch.optim.Adadelta(parameters, own.rate, own.rho, own.epsilon, foreach=True)
    if own.kind == "rmsprop":
        return torch.optim.RMSprop(parameters, own.rate, own.rho, own.epsilon, foreach=True)
    raise Error(f"there is no optimiser {own.kind}")
