"""One update: forward, backward, clipping and the optimisers' steps."""

import math
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch

from layerline import Model

from ..criteria.loss import Loss
from ..data.batches import Batch
from ..settings import Settings
from ..start.network import auxiliary_outputs
from .adapters import Adapters
from .optimiser import Optimiser
from .processes import Processes

_SEEDS_AT_ONCE = 64


class _Objective(torch.nn.Module):
    """The network and its loss as one module, since DistributedDataParallel watches one call of `forward`."""

    def __init__(self, model: Model, loss: Loss, auxiliary: Mapping[str, float]) -> None:
        super().__init__()
        self.model, self.loss, self._auxiliary = model, loss, auxiliary
        loss.adapt_to(model)

    def forward(self, x: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, early: bool) -> torch.Tensor:
        if not self._auxiliary:
            return self._scored(*self.model.encode(x, lengths), targets, early)
        outputs = self.model.taps(x, lengths, ["", *self._auxiliary])
        further = (weight * self._scored(*outputs[path], targets, early) for path, weight in self._auxiliary.items())
        return sum(further, self._scored(*outputs[""], targets, early))

    def _scored(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, early: bool
    ) -> torch.Tensor:
        targets = self.loss.early_targets(targets, lengths) if early else targets
        losses: torch.Tensor = self.loss(emissions, lengths, targets)
        return losses


class Learner:
    """The model and its loss on their device, with their optimisers."""

    def __init__(
        self,
        model: Model,
        loss: Loss,
        settings: Settings,
        processes: Processes,
        augmentation: Model | None,
        adapters: Adapters | None = None,
    ) -> None:
        self._adapters = adapters
        self.model, self.loss, self._settings, self._processes = model, loss, settings, processes
        device = processes.device
        self._alone = _Objective(model, loss, auxiliary_outputs(model, settings)).to(device)
        self._objective: torch.nn.Module = self._alone
        self.optimisers = {
            "network": Optimiser(model, settings.optimiser),
            "criterion": Optimiser(loss, settings.loss_optimiser),
        }
        self._parameters = [tensor for tensor in self._objective.parameters() if tensor.requires_grad]
        # A forward pass moves the statistics of batch norm, so they are put back when its update is skipped.
        saved = model.state_dict().keys()
        self._statistics = [(own, own.clone()) for name, own in model.named_buffers() if name in saved]
        self._augmentation = augmentation and augmentation.to(device)
        on_gpu = device.type == "cuda"
        if settings.mixed_precision and on_gpu and not torch.cuda.is_bf16_supported(including_emulation=False):
            raise settings.names.error("mixed_precision", "uses bfloat16, which this GPU lacks; set it to false")

    @contextmanager
    def distributed(self) -> Iterator[None]:
        """Average gradients with the other processes inside this block, which all must enter at once."""
        if self._processes.count > 1:
            # A plugin's layer may leave some parameters out of an update.
            self._objective = torch.nn.parallel.DistributedDataParallel(self._alone, find_unused_parameters=True)
        try:
            yield
        finally:
            self._objective = self._alone

    def start_training(self) -> None:
        """Leave evaluation mode, except in frozen layers that keep statistics."""
        self._objective.train()
        for module in self.model.modules():
            keeps_statistics = any(True for _ in module.buffers(recurse=False))
            if keeps_statistics and {tensor.requires_grad for tensor in module.parameters()} == {False}:
                module.eval()

    def update(self, batch: Batch, number: int, scale: float) -> tuple[list[float], bool]:
        """Each row's loss, and whether the optimisers stepped. They do not where a loss or gradient is not finite."""
        self._begin(number)
        stepped = False
        try:
            by_row = self._losses(self._objective, batch, number)
            losses: list[float] = by_row.tolist()
            (by_row.sum() * batch.weight).backward()
            # An infinite loss may have a finite gradient, so both are looked at.
            stepped = math.isfinite(*self._processes.summed([sum(losses)])) and self._step(scale)
        finally:
            for tensor in self._parameters:
                tensor.grad = None
            if not stepped:
                self._restore_statistics()
        return losses, stepped

    def _begin(self, number: int) -> None:
        # Seeding at each update means that no generator's state has to be saved.
        block, offset = divmod(number, _SEEDS_AT_ONCE)
        seed_all(self._processes.device, _update_seeds(self._settings.seed, block, self._processes.rank)[offset])
        for statistic, copy in self._statistics:
            copy.copy_(statistic)

    def _restore_statistics(self) -> None:
        for statistic, copy in self._statistics:
            statistic.copy_(copy)

    def _losses(self, objective: torch.nn.Module, batch: Batch, number: int) -> torch.Tensor:
        device, settings = self._processes.device, self._settings
        x, is_early = batch.x.to(device), number <= settings.early_updates
        self.loss.set_early(is_early)
        if self._augmentation and number >= (settings.augment_from or 0):
            x = self._augmentation.encode(x, batch.lengths)[0]
        with torch.autocast(device.type, torch.bfloat16, enabled=settings.mixed_precision):
            losses: torch.Tensor = objective(x, batch.lengths, batch.targets.to(device), is_early)
        return losses

    def _step(self, scale: float) -> bool:
        norm = torch.nn.utils.get_total_norm([tensor.grad for tensor in self._parameters if tensor.grad is not None])
        if not math.isfinite(size := float(norm)):
            return False
        if (most := self._settings.max_gradient_norm) and size > most:
            torch.nn.utils.clip_grads_with_norm_(self._parameters, most, norm)
        for optimiser in self.optimisers.values():
            optimiser.step(scale)
        return True

    @torch.no_grad()
    def mean_loss(self, batch: Batch, number: int) -> float:
        """The loss that the update `number` would find on this batch with today's weights. It changes nothing."""
        self._begin(number)
        try:
            return float(self._losses(self._alone, batch, number).mean())
        finally:
            self._restore_statistics()

    @torch.no_grad()
    def largest_weight(self) -> float:
        """The largest magnitude among the weights that learn. It is not finite if any of them is not."""
        return float(torch.nn.utils.get_total_norm([tensor for tensor in self._parameters if tensor.numel()], math.inf))

    def model_to_save(self) -> Model:
        model = self._adapters.merged() if self._adapters else self.model
        model.extras = self.loss.extras()
        return model

    def state(self) -> dict[str, torch.Tensor]:
        """All that the next update depends on, beside the weights."""
        parts = self.optimisers.items()
        slots = {f"{part}/{key}": tensor for part, optimiser in parts for key, tensor in optimiser.state().items()}
        return slots | (self._adapters.state() if self._adapters else {})

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        for part, own in self.optimisers.items():
            own.restore(
                {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{part}/")}
            )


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
