"""One update: forward, backward, clipping and the optimisers' steps."""

import math
import random
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import torch

import layerline
from layerline import Model

from ..losses.asg import ASG, stretched
from ..losses.loss import Loss
from .batches import Batch
from .flagsfile import Flags
from .optimiser import Optimiser
from .processes import Processes
from .schedule import NEVER

_SEEDS_AT_ONCE = 64


class _Objective(torch.nn.Module):
    """The network and its loss as one module, since DistributedDataParallel watches one call of `forward`."""

    def __init__(self, model: Model, loss: Loss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, x: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, stretch: bool) -> torch.Tensor:
        emissions, lengths = self.model.encode(x, lengths)
        losses: torch.Tensor = self.loss(emissions, lengths, stretched(targets, lengths) if stretch else targets)
        return losses


class Learner:
    """The model and its loss on their device, with all that changes them."""

    def __init__(self, model: Model, loss: Loss, flags: Flags, processes: Processes) -> None:
        self.model, self.loss, self._processes = model, loss, processes
        device = processes.device
        self._objective: torch.nn.Module = _Objective(model, loss).to(device)
        self.optimisers = {
            "network": Optimiser(model, flags, of_network=True),
            "criterion": Optimiser(loss, flags, of_network=False),
        }
        self._parameters = [tensor for tensor in self._objective.parameters() if tensor.requires_grad]
        # A forward pass moves the statistics of batch norm, so they are put back when its update is skipped.
        saved = model.state_dict().keys()
        self._statistics = [(own, own.clone()) for name, own in model.named_buffers() if name in saved]
        self._clip = flags.number("maxgradnorm", 0, 0)
        self._seed = seed_of(flags)
        self._stretched_updates = flags.integer("linseg", 0, 0, NEVER) if isinstance(loss, ASG) else 0
        self._augment_from = flags.integer("saug_start_update", -1, -NEVER, NEVER)
        self._augment = _spec_augment(flags, model).to(device) if self._augment_from >= 0 else None
        self._mixed = flags.boolean("fl_amp_use_mixed_precision")
        if self._mixed and device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
            raise flags.refusal("fl_amp_use_mixed_precision", "uses bfloat16, which this GPU lacks; set it to false")

    def share(self) -> None:
        """Start averaging gradients with the other processes. All must call this at once."""
        if self._processes.count > 1:
            # A plugin's layer may leave some parameters out of an update.
            self._objective = torch.nn.parallel.DistributedDataParallel(self._objective, find_unused_parameters=True)

    def start_training(self) -> None:
        """Leave evaluation mode, but for frozen layers that keep statistics."""
        self._objective.train()
        for module in self.model.modules():
            keeps_statistics = any(True for _ in module.buffers(recurse=False))
            if keeps_statistics and {tensor.requires_grad for tensor in module.parameters()} == {False}:
                module.eval()

    def update(self, batch: Batch, number: int, scale: float) -> tuple[list[float], bool]:
        """Each row's loss, and whether the weights moved. They do not where a loss or gradient is not finite."""
        device = self._processes.device
        # Seeding at each update means that no generator's state has to be saved.
        block, offset = divmod(number, _SEEDS_AT_ONCE)
        seed_all(device, _update_seeds(self._seed, block, self._processes.rank)[offset])
        for own, copy in self._statistics:
            copy.copy_(own)
        x = batch.x.to(device)
        if self._augment and number >= self._augment_from:
            x = self._augment.encode(x, batch.lengths)[0]
        with torch.autocast(device.type, torch.bfloat16, enabled=self._mixed):
            losses = self._objective(x, batch.lengths, batch.targets.to(device), number <= self._stretched_updates)
        values: list[float] = losses.tolist()
        (losses.sum() * batch.weight).backward()
        # An infinite loss may have a finite gradient, so both are looked at.
        moved = math.isfinite(*self._processes.summed([sum(values)])) and self._step(scale)
        for tensor in self._parameters:
            tensor.grad = None
        for own, copy in () if moved else self._statistics:
            own.copy_(copy)
        return values, moved

    def _step(self, scale: float) -> bool:
        gradients = [tensor.grad for tensor in self._parameters if tensor.grad is not None]
        # This is `clip_grad_norm_` without its sorting by device, which takes longer than the sums of a small network.
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))) if gradients else torch.zeros(())
        if not math.isfinite(size := float(norm)):
            return False
        if 0 < self._clip < size:
            torch._foreach_mul_(gradients, self._clip / (norm + 1e-6))
        for optimiser in self.optimisers.values():
            optimiser.step(scale)
        return True

    def is_finite(self) -> bool:
        return all(tensor.isfinite().all() for tensor in self._parameters)

    def state(self) -> dict[str, torch.Tensor]:
        """All that the next update depends on, beside the weights."""
        return {f"{part}/{key}": tensor for part, own in self.optimisers.items() for key, tensor in own.state().items()}

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        for part, own in self.optimisers.items():
            own.restore(
                {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{part}/")}
            )


def seed_of(flags: Flags) -> int:
    return flags.integer("seed", 0, -NEVER, NEVER) % 2**32


def mixed_seed(*numbers: int) -> int:
    """One seed that depends on all of these numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


@lru_cache(maxsize=1)
def _update_seeds(seed: int, block: int, rank: int) -> list[int]:
    return [mixed_seed(seed, block * _SEEDS_AT_ONCE + offset, rank) for offset in range(_SEEDS_AT_ONCE)]


def seed_all(device: torch.device, seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _spec_augment(flags: Flags, model: Model) -> Model:
    width = model.architecture.nfeat or 1
    if width == 1:
        raise flags.refusal("saug_start_update", "needs frames of features, not raw samples or tokens")
    try:
        layerline.layers.entry("SAUG")
    except layerline.UnknownNameError as error:
        raise flags.refusal("saug_start_update", f"needs the layer SAUG: {error}") from None
    bins, bin_masks = flags.integer("saug_fmaskf", 27, 0, 10**6), flags.integer("saug_fmaskn", 2, 0, 1000)
    frames, frame_masks = flags.integer("saug_tmaskt", 100, 0, 10**6), flags.integer("saug_tmaskn", 2, 0, 1000)
    if bin_masks and bins > width:
        raise flags.refusal("saug_fmaskf", f"masks up to {bins} features, and a frame has {width}; set it lower")
    line = f"SAUG 0 {bins} {bin_masks} {frames} {flags.number('saug_tmaskp', 1, 0, 1)} {frame_masks}"
    return layerline.build(layerline.parse(line, nfeat=width))
