"""A digest of a model in memory, under which its compiled program can be kept."""

import hashlib
import weakref
from collections.abc import Iterator

import attrs
import torch

from ..contract.layer import Layer
from ..model.graph import Graph
from ..model.model import Model
from ..model.state import Slot

_PLAIN = (bool, int, float, str, bytes, torch.dtype, Slot, type(None))
# Evaluation ignores the mode, and `modules` goes through the children.
_IGNORED = ("training", "_modules", "_compiled_call_impl")


class _Unknowable(Exception):
    """The model holds something whose effect no digest can tell, such as a hook."""


def content_of(model: Model) -> str | None:
    """Equal for two models only if they compute the same. It is None where that cannot be known."""
    architecture, digest = model.architecture, hashlib.sha256()
    providers = {key: str(entry.plugin) for key, entry in architecture.providers.items()}
    described = [architecture.text, architecture.dialect, dict(architecture.variables), str(model.report.input)]
    try:
        parts = [described, providers, [_state_of(*pair) for pair in model.named_modules() if pair[1] is not model]]
        for part in _parts_of(parts):
            digest.update(part)
    except _Unknowable:
        return None
    return digest.hexdigest()


def _state_of(path: str, module: torch.nn.Module) -> list[object]:
    kind = type(module)
    # The cache knows the code of imported modules only.
    if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
        raise _Unknowable
    names = () if isinstance(module, Graph) else [name for name in vars(module) if name not in _IGNORED]
    return [path, kind.__module__, kind.__qualname__, {name: vars(module)[name] for name in names}]


def _parts_of(value: object) -> Iterator[bytes | memoryview]:
    if isinstance(value, torch.Tensor) and not value.is_meta:
        yield f"{value.dtype}{tuple(value.shape)}".encode()
        yield value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
    elif isinstance(value, _PLAIN):
        yield f"{value!r},".encode(errors="backslashreplace")
    elif isinstance(value, dict | list | tuple | set | frozenset):
        items = value.items() if isinstance(value, dict) else value
        yield f"{len(value)}(".encode()
        for item in sorted(items, key=repr) if isinstance(value, set | frozenset) else items:
            yield from _parts_of(item)
    elif attrs.has(type(value)):
        fields = attrs.astuple(value, recurse=False)  # type: ignore[arg-type]
        yield from _parts_of([type(value).__qualname__, repr(value) if isinstance(value, Layer) else fields])
    elif not isinstance(value, weakref.ref):  # PyTorch's recurrent layers keep such references to their weights.
        raise _Unknowable
