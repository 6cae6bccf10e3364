"""Flashlight's optimisers, made of PyTorch's, with a state that is only tensors."""

from collections.abc import Mapping

import torch

from layerline import Error

from .flagsfile import Flags

KINDS = ("sgd", "adam", "adagrad", "adadelta", "rmsprop")
_BELOW_ONE = 1 - 1e-12


class Optimiser:
    """Updates the parameters of the network, or those of the criterion, which get no momentum and no decay."""

    def __init__(self, module: torch.nn.Module, flags: Flags, *, of_network: bool) -> None:
        self.parameters = {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}
        self.rate = flags.number("lr", 1, 0, 1e30) if of_network else flags.number("lrcrit", 0, 0, 1e30)
        self.kind = flags.choice("netoptim" if of_network else "critoptim", KINDS, "sgd")
        self._decay = flags.number("weightdecay", 0, 0, 1e30) if of_network else 0
        self._momentum = flags.number("momentum", 0, 0, 1) if of_network else 0
        self._inner = self._made(flags) if self.parameters else None

    def _made(self, flags: Flags) -> torch.optim.Optimizer:
        parameters = list(self.parameters.values())
        epsilon, rho = flags.number("optimepsilon", 1e-8, 0, 1e30), flags.number("optimrho", 0.9, 0, 1)
        if self.kind == "sgd":
            return torch.optim.SGD(parameters, self.rate, self._momentum, weight_decay=self._decay, foreach=True)
        if self.kind == "adam":
            betas = flags.number("adambeta1", 0.9, 0, _BELOW_ONE), flags.number("adambeta2", 0.999, 0, _BELOW_ONE)
            return torch.optim.AdamW(parameters, self.rate, betas, epsilon, self._decay, fused=True)
        if self.kind == "adagrad":
            return torch.optim.Adagrad(parameters, self.rate, eps=epsilon, foreach=True)
        if self.kind == "adadelta":
            return torch.optim.Adadelta(parameters, self.rate, rho, epsilon, foreach=True)
        return torch.optim.RMSprop(parameters, self.rate, rho, epsilon, foreach=True)

    def step(self, scale: float) -> None:
        """One update at `scale` times the rate."""
        if self._inner is None:
            return
        if self._decay and self.kind not in ("sgd", "adam"):
            for parameter in self.parameters.values():
                if parameter.grad is not None:
                    parameter.detach().mul_(1 - self._decay)
        self._inner.param_groups[0]["lr"] = self.rate * scale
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
