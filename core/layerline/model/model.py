"""The model that users hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import Any, Self, overload

import torch

from ..analysis.checker import Checker
from ..analysis.inputs import layouts
from ..analysis.paths import known_path
from ..analysis.report import Report
from ..contract.names import MAIN, Kept
from ..contract.shape import Shape
from ..drawing.notebook import shown
from ..errors import InputError
from ..files import StrPath
from ..language.architecture import Architecture
from ..language.expansion.naming import normalised_path
from .batch import Batch, BatchLayout, Lengths, Rows, are_unreadable, checked_lengths, further_rows
from .building.builder import PREFIX, tied_weights
from .editing.adapters import mark_shared_weights, without_merged_ties
from .editing.changes import Changes
from .editing.comparison import refuse_changes
from .graph import Graph
from .padded import PaddedBatch, unreadable_lengths
from .rows import from_rows
from .saving.folder import SavedNetwork, write_folder
from .scaling import Scaling
from .validator import InputValidator, described

Encoded = tuple[torch.Tensor, torch.Tensor]


class Model(torch.nn.Module):
    """A network built from an architecture. `layerline.build` and `layerline.load` make one.

    `settings` (JSON data, such as features and criterion), `tokens` and `extras` (tensors that are not part of the
    network, such as ASG transitions) are saved and loaded with it, and so is its `scaling`, if it has one. Only the
    setting "local_paths" is never saved, since it tells of this machine. After `layerline.rebuild`, `changes` says what
    became of the weights.
    """

    def __init__(self, checker: Checker, layers: Graph) -> None:
        super().__init__()
        self.checker = checker
        self.validator = InputValidator(checker)
        self.layers = layers
        mark_shared_weights(layers)
        walk = checker.report.walk
        self._reads, self._paths, self._has_further_inputs = walk.reads, tuple(walk.shapes), bool(walk.inputs)
        self.scaling: Scaling | None = None
        self.changes: Changes | None = None
        self._parts: dict[str, Model] = {}
        self.settings: dict[str, Any] = {}
        self.tokens: list[str] | None = None
        self.extras: dict[str, torch.Tensor] = {}

    @property
    def parts(self) -> dict[str, "Model"]:
        """Its "decoder", or its "predictor" and "joiner": models that are saved and moved with this one."""
        return self._parts

    @property
    def decoder(self) -> "Model | None":
        """The part "decoder", which a sequence-to-sequence model has."""
        return self.parts.get("decoder")

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "decoder":
            super().__setattr__(name, value)
        elif value is None:
            self.parts.pop(name, None)
        else:
            self.parts[name] = value

    def train(self, mode: bool = True) -> Self:
        for part in self.parts.values():
            part.train(mode)
        return super().train(mode)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        for part in self.parts.values() if recurse else ():
            part._apply(fn)
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    @property
    def architecture(self) -> Architecture:
        return self.checker.architecture

    @property
    def report(self) -> Report:
        return self.checker.report

    def __getitem__(self, path: str) -> torch.nn.Module:
        """The module of a named line, such as `model["block[3].att"]`."""
        named = self.report.walk.named
        return self.layers.get_submodule(named[known_path(path, named)].module)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return shown(self.report)

    def __contains__(self, path: str) -> bool:
        return normalised_path(path) in self.report.walk.named

    @overload
    def forward(
        self, x: torch.Tensor, *, inputs: Mapping[str, torch.Tensor] | None = None, plan: PaddedBatch | None = None
    ) -> torch.Tensor: ...

    @overload
    def forward(
        self,
        x: torch.Tensor,
        *,
        inputs: Mapping[str, torch.Tensor] | None = None,
        plan: PaddedBatch | None = None,
        taps: Sequence[str],
    ) -> dict[str, torch.Tensor]: ...

    def forward(
        self,
        x: torch.Tensor,
        *,
        inputs: Mapping[str, torch.Tensor] | None = None,
        plan: PaddedBatch | None = None,
        taps: Sequence[str] | None = None,
    ) -> torch.Tensor | dict[str, torch.Tensor]:
        """Four dimensions in and out, in the reverse of axis order: `(B, 1, NFEAT, T)` for a speech network.

        `inputs` are the further ones, by name. With `taps`, it gives the outputs of the lines with those paths, where
        "" is the main output. `plan` is how `encode` says which frames are padding.
        """
        further = self.validator.by_name(inputs) if inputs or self._has_further_inputs else {}
        if plan is None:
            self._validate(x, further)
        keys = self._keys_of(taps) if taps else {}
        kept: Kept[torch.Tensor] = Kept(self._reads, tuple(keys.values()))
        for name, value in further.items():
            kept.put(name, value if plan is None else plan.zeroed(name, value))
        x = x if self.scaling is None else self.scaling.input(x)
        y: torch.Tensor = self.layers(x, kept=kept) if plan is None else plan.run(self.layers, x, kept)
        y = y if self.scaling is None else self.scaling.output(y)
        y = y if plan is None else plan.zeroed(MAIN, y)
        if taps is None:
            return y
        return {
            path: y if key == MAIN else kept.values[key] if plan is None else plan.zeroed(key, kept.values[key])
            for path, key in keys.items()
        }

    def _validate(self, x: torch.Tensor, inputs: Mapping[str, torch.Tensor]) -> None:
        if not isinstance(x, torch.Tensor) or x.dim() != 4:
            expected = f", {self.report.input.permuted((3, 2, 1, 0))}" if self.report.input.known else ""
            raise InputError(
                f"the model takes a tensor of four dimensions{expected}, and got {described(x)}; "
                "for (batch, time, features), call model.encode"
            )
        if not torch.compiler.is_compiling() and isinstance(x.shape[0], int):
            self.validator.validate_all(x, inputs)

    def _keys_of(self, paths: Iterable[str]) -> dict[str, str]:
        if isinstance(paths, str):
            raise InputError(f"taps takes a list of paths, such as [{paths!r}]")
        return {path: path if path == MAIN else known_path(path, self._paths) for path in paths}

    def encode(
        self, features: torch.Tensor, lengths: Lengths = None, *, inputs: Mapping[str, Rows] | None = None
    ) -> Encoded:
        """A padded batch `(B, T, NFEAT)` to `(B, T', NLABEL)`, with zeros as padding, and the rows' new lengths.

        Each row equals that utterance run alone, except through batch norm in training. Token ids may be `(B, T)`.
        Each of the further `inputs` is such a batch too, or a pair of one and its lengths.
        """
        return self._encode(self, features, lengths, inputs=inputs)

    def taps(
        self,
        features: torch.Tensor,
        lengths: Lengths = None,
        paths: Sequence[str] | None = None,
        *,
        inputs: Mapping[str, Rows] | None = None,
    ) -> dict[str, Encoded]:
        """What `encode` gives, for the lines with these paths, in one pass. The path "" is the main output.

        Without `paths`, it gives the main output and the further ones.
        """
        keys = self._keys_of((MAIN, *self.architecture.outputs) if paths is None else paths)
        batch = self._prepared(features, lengths, inputs, [key for key in keys.values() if key != MAIN])
        outputs = [self(x, inputs=further, plan=batch.plan, taps=list(keys)) for x, further in batch.calls]
        return {path: batch.collect(key, [own[path] for own in outputs]) for path, key in keys.items()}

    def _encode(
        self,
        call: Callable[..., torch.Tensor],
        features: torch.Tensor,
        lengths: Lengths = None,
        *,
        inputs: Mapping[str, Rows] | None = None,
    ) -> Encoded:
        # Lengths are plain numbers here, for which a traced graph would have to be made again and again.
        prepare = torch.compiler.disable(self._prepared) if torch.compiler.is_compiling() else self._prepared
        batch = prepare(features, lengths, inputs, ())
        outputs = [call(x, inputs=further, plan=batch.plan) for x, further in batch.calls]
        collect = torch.compiler.disable(batch.collect) if torch.compiler.is_compiling() else batch.collect
        return collect(MAIN, outputs)

    def _prepared(
        self, features: torch.Tensor, lengths: Lengths, inputs: Mapping[str, Rows] | None, taps: Sequence[str]
    ) -> Batch:
        if isinstance(features, torch.Tensor) and features.dim() == 2 and not features.is_floating_point():
            features = features[:, :, None]
        if not isinstance(features, torch.Tensor) or features.dim() != 3 or 0 in features.shape:
            raise InputError(f"encode takes a tensor of (batch, time, features), and got {described(features)}")
        counts, shapes = checked_lengths(lengths, features), self.report.symbolic_walk.inputs
        further, seconds = further_rows(self.validator.by_name(inputs), shapes, counts)
        layout = self.batch_layout(features.shape[2], counts, features.dtype, seconds)
        walk, device = layout.walk, lengths.device if isinstance(lengths, torch.Tensor) else None
        unread = lengths if are_unreadable(lengths) else None
        if unread is not None or any(
            isinstance(x, tuple | list) and are_unreadable(x[1]) for x in (inputs or {}).values()
        ):
            spec = self.validator.spec
            if unread is None or further or not (layout.together and spec.every_length):
                raise unreadable_lengths("this network needs them to check its input")
            torch._assert_async(((unread >= spec.shortest) & (unread <= features.shape[1])).all())

        def call(rows: slice, shape: Shape) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
            more = {name: from_rows(x[rows, : max(n[rows])], shapes[name]) for name, (x, n) in further.items()}
            return from_rows(features[rows, : max(counts[rows])], shape), more

        if not layout.together:
            calls = [call(slice(row, row + 1), layout.input) for row in range(len(counts))]
            return Batch(calls, None, walk, together=False, device=device)
        plan = None
        if walk.input.time is not None or seconds:
            given = counts if unread is None else unread
            plan = PaddedBatch(walk, self.layers, given, features.shape[1], features.device, seconds, taps)
        return Batch([call(slice(None), layout.input)], plan, walk, together=True, device=device)

    def batch_layout(
        self, features: int, lengths: Sequence[int], dtype: torch.dtype, seconds: Sequence[int] | None = None
    ) -> BatchLayout:
        """The layout of rows with these lengths. Raises `InputError` if the network does not take one of them."""
        fixed = layouts.needs_fixed_length(self.report, features)
        walk = (self.report if fixed else layouts.report_for_frames(self.checker, features)).symbolic_walk
        pairs = sorted(set(zip_longest(lengths, seconds or ())))
        probed = {(n, second): self.validator.validate(walk.input.at(n, 1), dtype, second) for n, second in pairs}
        if fixed:
            return BatchLayout(walk.input, layouts.walk_for_fixed_length(self.checker, lengths), together=True)
        # A shape that was probed at a few lengths may be wrong at others, and the masks would be too.
        as_predicted = all(sizes == walk.probed_sizes(*pair) for pair, sizes in probed.items())
        return BatchLayout(walk.input, walk, together=walk.separable and as_predicted)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a model folder. One that exists is replaced only with `overwrite`, and never left half written.

        A model whose modules no longer are those of its architecture is refused, since it would load as another.
        """
        parts = {name: part._as_network(folder) for name, part in self.parts.items()}
        write_folder(folder, self._as_network(folder), parts, self.tokens, self.extras, overwrite)

    def _as_network(self, folder: StrPath) -> SavedNetwork:
        checker = without_merged_ties(self.checker, self.layers)
        refuse_changes(self, checker.report.walk, folder)
        tied = {PREFIX + key for key in tied_weights(self.layers, checker.report.walk)}
        weights = {key: tensor for key, tensor in self.state_dict().items() if key not in tied}
        return SavedNetwork(checker.architecture, weights, self.settings)


def device_of(module: torch.nn.Module) -> torch.device:
    """The device of the module's first parameter or buffer, or the CPU if it has none."""
    return next((tensor.device for tensor in chain(module.parameters(), module.buffers())), torch.device("cpu"))


def _route_encode(wrapper: torch.nn.Module, name: str, module: torch.nn.Module | None) -> None:
    """`torch.compile(model)` gives a wrapper that compiles only its own call, so its `encode` must make that call."""
    if name == "_orig_mod" and isinstance(module, Model):
        vars(wrapper)["encode"] = partial(module._encode, wrapper)


torch.nn.modules.module.register_module_module_registration_hook(_route_encode)
