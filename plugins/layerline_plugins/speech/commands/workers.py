"""Spreads recordings over the processes that `torchrun` starts. Rank 0 alone prints and writes."""

import hashlib
import json
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

import attrs

from layerline import Error

from ..transcript import Transcript, Word

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Store

    from ..audio.recordings import Recording
    from ..pipeline import Pipeline

Transcribe = Callable[["Pipeline", "Sequence[Recording]"], Iterator[Transcript]]

_LARGEST_SHARE, _SHARES_A_PROCESS = 32, 4
_WAIT_FOR_RANK_0 = timedelta(minutes=1)
# torchrun ends all processes when one fails, so a long wait is never in vain.
_WAIT_FOR_WORK = timedelta(days=30)


@contextmanager
def shared_work(prepare: Callable[[], "tuple[Pipeline, Sequence[Recording]]"]) -> Iterator[Transcribe]:
    """Gives `Pipeline.transcripts`, spread over all processes that run this same command.

    The other ranks never enter the block. They call `prepare` once rank 0 is ready, do their part, and exit.
    """
    store = _common_store()
    if store is None:
        yield lambda pipeline, recordings: pipeline.transcripts(recordings)
    elif os.environ["RANK"] == "0":
        try:
            yield lambda pipeline, recordings: _Shares(store, pipeline, recordings).gathered()
        finally:
            store.compare_set("recordings", "", "none")
    else:
        if (expected := store.get("recordings").decode()) != "none":
            with warnings.catch_warnings(action="ignore"):
                shares = _Shares(store, *prepare())
            if shares.digest != expected:
                raise Error("the processes find different recordings; every machine needs the same files")
            while shares.take_one():
                pass
        sys.exit(0)


def _common_store() -> "Store | None":
    """torchrun's own store, or None if there is none, or if rank 0 does not run this command too."""
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True" or os.environ.get("WORLD_SIZE", "1") == "1":
        return None

    import torch.distributed as dist

    rank, restarts = os.environ["RANK"], os.environ.get("TORCHELASTIC_RESTART_COUNT")
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    whole = dist.TCPStore(*address, timeout=_WAIT_FOR_WORK)  # type: ignore[attr-defined]
    # A script under torchrun may run many commands, and not the same on each rank.
    number = whole.add(f"layerline/{restarts}/commands/{rank}", 1)
    store = dist.PrefixStore(f"layerline/{restarts}/{number}", whole)  # type: ignore[attr-defined]
    command = _digest(sys.argv[1:])
    if rank == "0":
        store.set("command", command)
    with suppress(dist.DistStoreError):
        store.wait(["command"], _WAIT_FOR_RANK_0)
        return store if store.get("command").decode() == command else None
    return None


class _Shares:
    """Runs of recordings, each of which goes to the first process that is free."""

    def __init__(self, store: "Store", pipeline: "Pipeline", recordings: "Sequence[Recording]") -> None:
        self._store, self._pipeline, self._recordings = store, pipeline, recordings
        even = len(recordings) // (_SHARES_A_PROCESS * int(os.environ["WORLD_SIZE"]))
        self._size = max(1, min(_LARGEST_SHARE, even))
        self.digest = _digest([own.id for own in recordings])

    def gathered(self) -> Iterator[Transcript]:
        if any(isinstance(own.source, int) for own in self._recordings):
            raise Error("standard input cannot be spread over processes; leave out torchrun")
        # The others then find the compiled program in the cache.
        self._pipeline.emitter.prepare_for(self._recordings[: self._size])
        self._store.set("recordings", self.digest)
        for key in map(str, range(len(self._recordings))):
            while not self._store.check([key]) and self.take_one():
                pass
            yield _decoded(self._store.get(key))
            self._store.delete_key(key)

    def take_one(self) -> bool:
        """Transcribe the next share into the store. Gives whether there was one."""
        start = self._store.add("taken", self._size) - self._size
        share = self._recordings[start : start + self._size]
        for number, transcript in enumerate(self._pipeline.transcripts(share), start):
            self._store.set(str(number), _encoded(transcript))  # type: ignore[arg-type]
        return bool(share)


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _encoded(transcript: Transcript) -> bytes:
    words, error = list(map(attrs.astuple, transcript.words)), transcript.error and str(transcript.error)
    fields = transcript.id, words, error, transcript.letters, transcript.language, transcript.warnings
    return zlib.compress(json.dumps([*fields, transcript.is_partial]).encode())


def _decoded(data: bytes) -> Transcript:
    name, words, error, letters, language, notes, is_partial = json.loads(zlib.decompress(data))
    spelled = None if letters is None else tuple(letters)
    timed = tuple(Word(*word) for word in words)
    return Transcript(name, timed, error and Error(error), spelled, language, (*notes,), is_partial=is_partial)
