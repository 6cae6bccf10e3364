"""`layerline.streams`."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack
from typing import TypeVar

import attrs
import torch

from ..contract.names import Kept
from ..errors import Error, InputError, describe
from ..model.model import Model
from .stream import Stream
from .together import Chunks, run_together

K = TypeVar("K", bound=Hashable)


class Streams:
    """Many streams through one model, each under a key of the caller's choice. Iterating gives the open keys."""

    def __init__(
        self, model: Model, inputs: Mapping[str, torch.Tensor] | None = None, *, precision: str = "fp32"
    ) -> None:
        self._unused = Stream(model, inputs, precision=precision)
        self._open: dict[Hashable, Stream] = {}
        self._lock = threading.Lock()

    def push(
        self, chunks: Mapping[K, torch.Tensor], inputs: Mapping[K, Mapping[str, torch.Tensor]] | None = None
    ) -> dict[K, torch.Tensor]:
        """`Stream.push` for each key, in one pass. A new key opens a stream, and one that is left out waits.

        If any chunk is refused, none is taken and every stream stays as it was. The error's `key` says whose it was.
        """
        with self._lock:
            streams = {key: self._open.get(key) or self._unused._sibling() for key in chunks}
            try:
                outputs = _push_together(streams, chunks, inputs or {})
            except Exception:
                # A layer that fails on joined chunks cannot say whose frames it objects to.
                for key, stream in streams.items():
                    _try_alone(key, stream, chunks[key], (inputs or {}).get(key))
                raise
            self._open.update(streams.items())
            return outputs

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


def streams(model: Model, inputs: Mapping[str, torch.Tensor] | None = None, *, precision: str = "fp32") -> Streams:
    """As `stream`, for many callers who join and leave at any time. Chunks that are pushed together share one pass."""
    return Streams(model, inputs, precision=precision)


_Given = tuple[torch.Tensor | None, Mapping[str, torch.Tensor]]


def _push_together(
    streams: Mapping[K, Stream], chunks: Mapping[K, torch.Tensor], inputs: Mapping[K, Mapping[str, torch.Tensor]]
) -> dict[K, torch.Tensor]:
    """Push each stream's chunk or, if that raises, none."""
    with ExitStack() as undo:
        for stream in streams.values():
            undo.callback(stream._snapshot())
        given = {key: stream._checked(chunks[key], inputs.get(key)) for key, stream in streams.items()}
        outputs = {key: stream._as_rows(None) for key, stream in streams.items()}
        # Callers may differ in dtype and, if the model does not state its input, in the size of a frame.
        groups = defaultdict[object, list[K]](list)
        for key, (x, further) in given.items():
            if x is not None:
                groups[streams[key]._kind(further)].append(key)
        for keys in groups.values():
            outputs |= zip(keys, _run([streams[key] for key in keys], [given[key] for key in keys]), strict=True)
        undo.pop_all()
    return outputs


def _try_alone(key: Hashable, stream: Stream, chunk: torch.Tensor, inputs: Mapping[str, torch.Tensor] | None) -> None:
    """Raise an error that names the stream if it refuses the chunk. The stream stays as it was in either case."""
    restore = stream._snapshot()
    try:
        stream.push(chunk, inputs)
    except Exception as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        first, *others = (error if isinstance(error, Error) else Error(describe(error))).diagnostics
        named = kind(attrs.evolve(first, message=f"the stream {key!r}: {first.message}"), *others)
        vars(named)["key"] = key
        raise named from (None if isinstance(error, Error) else error)
    finally:
        restore()


def _run(streams: list[Stream], given: list[_Given]) -> list[torch.Tensor]:
    lead = streams[0]
    assert lead._report is not None and lead._evaluation is not None
    walk = lead._report.symbolic_walk
    kept, pairs = Kept[Chunks](walk.reads), list(zip(streams, given, strict=True))
    for name in walk.inputs:
        kept.put(name, Chunks([own._constants.get(name, further.get(name)) for own, (_, further) in pairs]))
    with torch.no_grad(), lead._evaluation:
        chunks = Chunks([own._taken(x) for own, (x, _) in pairs])
        outputs = run_together([own._stages for own in streams if own._stages], chunks, kept)
        return [own._as_rows(y) for own, y in zip(streams, outputs.parts, strict=True)]
