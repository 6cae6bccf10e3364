"""`layerline.streams`."""

import threading
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

import torch

from ..contract.names import Kept
from ..errors import Error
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

        If any chunk is refused, none is taken. If a layer fails, the streams of this call are closed.
        """
        with self._lock:
            streams = {key: self._open.get(key) or self._unused._sibling() for key in chunks}
            given = {key: _checked(key, own, chunks[key], (inputs or {}).get(key)) for key, own in streams.items()}
            for key in streams:
                self._open.pop(key, None)
            moving = [key for key, (x, _) in given.items() if x is not None]
            outputs = {key: own._as_rows(None) for key, own in streams.items()}
            # A model that does not state its input may be fed frames of several sizes.
            for kind in dict.fromkeys(streams[key]._kind for key in moving):
                alike = [key for key in moving if streams[key]._kind == kind]
                outputs |= zip(alike, _run([streams[key] for key in alike], [given[key] for key in alike]), strict=True)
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


def _checked(key: Hashable, stream: Stream, chunk: torch.Tensor, inputs: Mapping[str, torch.Tensor] | None) -> _Given:
    try:
        return stream._checked(chunk, inputs)
    except Error as error:
        raise error.at(f"the stream {key!r}") from None


def _run(streams: list[Stream], given: list[_Given]) -> list[torch.Tensor]:
    lead = streams[0]
    assert lead._report is not None and lead._evaluation is not None
    walk = lead._report.symbolic_walk
    kept, pairs = Kept[Chunks](walk.reads), list(zip(streams, given, strict=True))
    for name in walk.inputs:
        kept.put(name, Chunks([own._constants.get(name, further.get(name)) for own, (_, further) in pairs]))
    with torch.no_grad(), lead._evaluation:
        chunks = Chunks([own._taken(x) for own, (x, _) in pairs])
        outputs = run_together([own._network for own in streams if own._network], chunks, kept)
        return [own._as_rows(y) for own, y in zip(streams, outputs.parts, strict=True)]
