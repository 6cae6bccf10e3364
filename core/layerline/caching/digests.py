"""Digests of JSON data and of files."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..cpus import cpu_count

_PART_BYTES, _BLOCK_BYTES = 2**25, 2**19
_MOST_THREADS = 8
# A file that is changed twice within one tick of its file system's clock keeps its times.
_SETTLED_SECONDS = 3


def digest_of(data: object) -> str:
    return _digest(json.dumps(data, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    """A digest of the whole content. Threads share the parts of a large file."""

    def of_part(start: int) -> bytes:
        digest = hashlib.sha256()
        with path.open("rb", buffering=0) as file:
            file.seek(start)
            for _ in range(_PART_BYTES // _BLOCK_BYTES):
                digest.update(file.read(_BLOCK_BYTES))
        return digest.digest()

    with ThreadPoolExecutor(min(_MOST_THREADS, cpu_count())) as pool:
        return _digest(b"".join(pool.map(of_part, range(0, path.stat().st_size, _PART_BYTES))))


def remembered_digest(path: Path, notes: Path) -> str:
    """`file_digest`, which for a large file is noted in the folder `notes` for as long as the file stays untouched."""
    status = path.stat()
    if status.st_size <= _PART_BYTES:
        return file_digest(path)
    note = notes / digest_of(
        [str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    )
    with suppress(OSError, ValueError):
        digest, check = note.read_text("ascii").split()
        if check == digest_of([note.name, digest]):
            return digest
    is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
    digest = file_digest(path)
    if is_settled:
        with suppress(OSError):
            note.write_text(f"{digest} {digest_of([note.name, digest])}", "ascii")
    return digest


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
