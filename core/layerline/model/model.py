"""The model that users hold."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import attrs
import torch

from ..analysis import layouts
from ..analysis.checker import Checker
from ..analysis.report import Report
from ..analysis.walk import Walk
from ..contract.shape import Shape
from ..errors import InputError
from ..files import StrPath
from ..language.architecture import Architecture
from .comparison import refuse_changes
from .folder import write_folder
from .graph import Forward, Graph
from .padded import PaddedBatch
from .rows import from_rows, to_rows
from .validator import InputValidator


@attrs.frozen
class BatchLayout:
    """How rows of frames enter a network: laid out as `input`, and `together` or one at a time."""

    input: Shape
    walk: Walk
    together: bool


@attrs.frozen
class _Batch:
    """The calls that `encode` makes: one for all rows, or one for each. `device` is where the new lengths go."""

    inputs: list[torch.Tensor]
    plan: PaddedBatch | None
    output: Shape
    together: bool
    device: torch.device | None

    def collect(self, outputs: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        if self.together:
            rows = to_rows(outputs[0], self.output)
            lengths = self.plan.lengths(self.output) if self.plan else [rows.shape[1]] * len(rows)
        else:
            alone = [to_rows(y, self.output).flatten(0, 1) for y in outputs]
            rows, lengths = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True), [len(y) for y in alone]
        return rows, torch.tensor(lengths, device=self.device)


class Model(torch.nn.Module):
    """A network built from an architecture. `layerline.build` and `layerline.load` make one.

    `settings` (JSON data, such as features and criterion), `tokens` and `extras` (tensors that are not part of the
    network, such as ASG transitions) are saved and loaded with it.
    """

    def __init__(self, checker: Checker, layers: Graph) -> None:
        super().__init__()
        self.checker = checker
        self.validator = InputValidator(checker)
        self.layers = layers
        self.settings: dict[str, Any] = {}
        self.tokens: list[str] | None = None
        self.extras: dict[str, torch.Tensor] = {}

    @property
    def architecture(self) -> Architecture:
        return self.checker.architecture

    @property
    def report(self) -> Report:
        return self.checker.report

    def forward(self, x: torch.Tensor, *, plan: PaddedBatch | None = None) -> torch.Tensor:
        """Four dimensions in and out, in the reverse of axis order: `(B, 1, NFEAT, T)` for a speech network.

        `plan` is how `encode` says which frames are padding.
        """
        if plan is not None:
            return plan.run(self.layers, x)
        if not isinstance(x, torch.Tensor) or x.dim() != 4:
            expected = f", {self.report.input.permuted((3, 2, 1, 0))}" if self.report.input.known else ""
            raise InputError(
                f"the model takes a tensor of four dimensions{expected}, and got {_describe(x)}; "
                "for (batch, time, features), call model.encode"
            )
        if not torch.compiler.is_compiling() and isinstance(x.shape[0], int):
            self.validator.validate(tuple(x.shape)[::-1], x.dtype)
        y: torch.Tensor = self.layers(x)
        return y

    def encode(
        self, features: torch.Tensor, lengths: torch.Tensor | Sequence[int] | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """A padded batch `(B, T, NFEAT)` to `(B, T', NLABEL)`, with zeros as padding, and the rows' new lengths.

        Each row equals that utterance run alone, except through batch norm in training. Token ids may be `(B, T)`.
        """
        return self._encode(self, features, lengths)

    def _encode(
        self, call: Forward, features: torch.Tensor, lengths: torch.Tensor | Sequence[int] | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # Lengths are plain numbers here, for which a traced graph would have to be made again and again.
        prepare = torch.compiler.disable(self._prepared) if torch.compiler.is_compiling() else self._prepared
        batch = prepare(features, lengths)
        outputs = [call(x, plan=batch.plan) for x in batch.inputs]
        collect = torch.compiler.disable(batch.collect) if torch.compiler.is_compiling() else batch.collect
        return collect(outputs)

    def _prepared(self, features: torch.Tensor, lengths: torch.Tensor | Sequence[int] | None) -> "_Batch":
        if isinstance(features, torch.Tensor) and features.dim() == 2 and not features.is_floating_point():
            features = features[:, :, None]
        if not isinstance(features, torch.Tensor) or features.dim() != 3 or 0 in features.shape:
            raise InputError(f"encode takes a tensor of (batch, time, features), and got {_describe(features)}")
        own = _checked_lengths(lengths, features)
        layout = self.batch_layout(features.shape[2], own, features.dtype)
        walk, device = layout.walk, lengths.device if isinstance(lengths, torch.Tensor) else None
        if not layout.together:
            inputs = [from_rows(row[None, :n], walk.input) for row, n in zip(features, own, strict=True)]
            return _Batch(inputs, None, walk.output, together=False, device=device)
        plan = None if walk.input.time is None else PaddedBatch(walk, self.layers, own, features.device)
        x = from_rows(features[:, : max(own)], layout.input)
        return _Batch([x], plan, walk.output, together=True, device=device)

    def batch_layout(self, features: int, lengths: Sequence[int], dtype: torch.dtype) -> BatchLayout:
        """The layout of rows with these lengths. Raises `InputError` if the network does not take one of them."""
        fixed = layouts.needs_fixed_length(self.report, features)
        walk = (self.report if fixed else layouts.report_for_frames(self.checker, features)).symbolic_walk
        probed = {n: self.validator.validate(walk.input.at(n, 1), dtype) for n in sorted(set(lengths))}
        if fixed:
            return BatchLayout(walk.input, layouts.walk_for_fixed_length(self.checker, lengths), together=True)
        # A shape that was probed at a few lengths may be wrong at others, and the masks would be too.
        as_predicted = all(sizes == walk.probed_sizes(length) for length, sizes in probed.items())
        return BatchLayout(walk.input, walk, together=walk.separable and as_predicted)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a model folder. One that exists is replaced only with `overwrite`, and never left half written.

        A model whose modules no longer are those of its architecture is refused, since it would load as another.
        """
        refuse_changes(self, self.report.walk, folder)
        write_folder(folder, self.architecture, self.state_dict(), self.settings, self.tokens, self.extras, overwrite)


def device_of(module: torch.nn.Module) -> torch.device:
    """The device of the module's first parameter or buffer, or the CPU if it has none."""
    return next((tensor.device for tensor in chain(module.parameters(), module.buffers())), torch.device("cpu"))


def _route_encode(wrapper: torch.nn.Module, name: str, module: torch.nn.Module | None) -> None:
    """`torch.compile(model)` gives a wrapper that compiles only its own call, so its `encode` must make that call."""
    if name == "_orig_mod" and isinstance(module, Model):
        vars(wrapper)["encode"] = partial(module._encode, wrapper)


torch.nn.modules.module.register_module_module_registration_hook(_route_encode)


def _describe(x: object) -> str:
    return f"the shape {tuple(x.shape)}" if isinstance(x, torch.Tensor) else f"a {type(x).__name__}"


def _checked_lengths(lengths: torch.Tensor | Sequence[int] | None, features: torch.Tensor) -> list[int]:
    rows, frames = features.shape[:2]
    given = torch.full((rows,), frames) if lengths is None else torch.as_tensor(lengths)
    if given.shape != (rows,) or given.is_floating_point():
        raise InputError(
            f"lengths must be {rows} integers, one for each row, and is {given.dtype} of {tuple(given.shape)}"
        )
    own: list[int] = given.tolist()
    for row, length in enumerate(own):
        if not 1 <= length <= frames:
            raise InputError(f"row {row} has the length {length}, and the batch holds from 1 to {frames} frames")
    return own
