"""`layerline.streams`."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack
from typing import TypeVar

import attrs
import torch

from ..backend import DEFAULT_BACKEND, Backend
from ..errors import Error, InputError, describe
from ..model.model import Model
from .stepper import Progress, Stepper, Tensors
from .stream import Inputs, Stream, Utterance

K = TypeVar("K", bound=Hashable)


class Streams:
    """Many streams through one model, each under a key of the caller's choice. Iterating gives the open keys."""

    def __init__(self, unused: Stream) -> None:
        self._unused = unused
        self._open: dict[Hashable, Stream] = {}
        self._lock = threading.Lock()

    def push(self, chunks: Mapping[K, torch.Tensor], inputs: Mapping[K, Inputs] | None = None) -> dict[K, torch.Tensor]:
        """`Stream.push` for each key, in one pass. A new key opens a stream, and one that is left out waits.

        If any chunk is refused, none is taken and every stream stays as it was. The error's `key` says whose it was.
        """
        with self._lock:
            streams = {key: self._open.get(key) or self._unused._sibling() for key in chunks}
            try:
                results = _pushed(streams, chunks, inputs or {}, is_trial=False)
            except Exception:
                # A layer that fails on joined chunks cannot say whose frames it objects to.
                for key, stream in streams.items():
                    _try_alone(key, stream, chunks, inputs or {})
                raise
            self._open.update(streams.items())
            return {key: s._keep(*results[key]) if key in results else s._nothing for key, s in streams.items()}

    def finish(self, key: Hashable) -> torch.Tensor:
        """Close a stream, and give the outputs that waited for its end."""
        with self._lock:
            if key not in self._open:
                raise Error(f"no stream is open under the key {key!r}")
            return self._open.pop(key).finish()

    def __iter__(self) -> Iterator[Hashable]:
        return iter(list(self._open))

    def __len__(self) -> int:
        return len(self._open)


def streams(
    model: Model,
    inputs: Inputs = None,
    *,
    backend: str | type[Backend] = DEFAULT_BACKEND,
    device: str | torch.device | None = None,
    precision: str = "fp32",
) -> Streams:
    """As `stream`, for many callers who join and leave at any time. Chunks that are pushed together share one pass."""
    return Streams(Stream(model, inputs, backend=backend, device=device, precision=precision))


def _pushed(
    streams: Mapping[K, Stream], chunks: Mapping[K, torch.Tensor], inputs: Mapping[K, Inputs], *, is_trial: bool
) -> dict[K, tuple[Utterance, Progress, Tensors]]:
    """What each stream is to keep. Unless it does, as after a failure or a trial, it is still where it was."""
    # If the model does not state its input, callers may differ in the size of a frame, and so in their stepper.
    groups = defaultdict[Stepper, list[tuple[K, Utterance, Tensors]]](list)
    for key, stream in streams.items():
        utterance, frames = stream._checked(chunks[key], inputs.get(key))
        if utterance:
            groups[utterance.stepper].append((key, utterance, frames))
    results = {}
    with ExitStack() as undo:
        for stepper, group in groups.items():
            pushed = stepper.push([utterance.progress for _, utterance, _ in group], [frames for *_, frames in group])
            for (key, utterance, _), result in zip(group, pushed, strict=True):
                undo.callback(stepper.rewind, utterance.progress)
                results[key] = utterance, *result
        if not is_trial:
            undo.pop_all()
    return results


def _try_alone(key: K, stream: Stream, chunks: Mapping[K, torch.Tensor], inputs: Mapping[K, Inputs]) -> None:
    """Raise an error that names the stream if it refuses its chunk."""
    try:
        _pushed({key: stream}, chunks, inputs, is_trial=True)
    except Exception as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        first, *others = (error if isinstance(error, Error) else Error(describe(error))).diagnostics
        named = kind(attrs.evolve(first, message=f"the stream {key!r}: {first.message}"), *others)
        vars(named)["key"] = key
        raise named from (None if isinstance(error, Error) else error)
