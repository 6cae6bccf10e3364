"""Replacing the files of a folder in one step, and reading them while that happens.

A save fills a hidden folder and then renames it to `.new-files`, inside the folder that it saves to. That rename is the
instant at which the new files count. They are then moved to their places one by one, and a reader takes a file from
`.new-files` for as long as it is there. So a kill at any instant leaves the old files or the new ones. The folder
itself is never replaced: it keeps its permissions, its other files, and any shell that stands in it.
"""

import errno
import os
import re
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from .errors import Error

_T = TypeVar("_T")

_NEW_FILES = ".new-files"
_UNFINISHED = re.compile(r"\.(.*)\.[0-9a-f]{8}\.partial", re.DOTALL)
_LOCK, _CONTENT = "lock", "content"
# Windows does not move or replace a file that a reader has open.
_WINDOWS_IN_USE, _SECONDS_TO_WAIT = (5, 32), 120
_MOST_READINGS = 1000


@contextmanager
def private_folder(parent: Path, name: str) -> Iterator[Path]:
    """A hidden folder in `parent` that only this user can enter. It is removed when the block ends."""
    folder = parent / f".{name[:40]}.{uuid.uuid4().hex[:8]}.partial"
    try:
        folder.mkdir(parents=True)
        # Some file systems have no permissions.
        with suppress(OSError):
            folder.chmod(folder.stat().st_mode & ~0o077)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged_folder(final: Path) -> Iterator[Path]:
    """An empty folder to fill for `final`, on the same file system. What killed saves left there is removed."""
    import filelock

    parent = final if final.is_dir() else final.parent
    with private_folder(parent, final.name) as folder, ExitStack() as stack:
        # The lock tells other saves that this one is alive. Some network file systems have no locks.
        with suppress(OSError):
            stack.enter_context(filelock.FileLock(folder / _LOCK, timeout=0))
        (staged := folder / _CONTENT / final.name).mkdir(parents=True)
        for other in parent.iterdir():
            match = _UNFINISHED.fullmatch(other.name)
            if match and other != folder and (parent == final or match[1] == final.name[:40]):
                with suppress(OSError):
                    # One without content may belong to a save that is about to take its lock.
                    if (other / _CONTENT).exists() or time.time() - other.stat().st_mtime > _SECONDS_TO_WAIT:
                        with filelock.FileLock(other / _LOCK, timeout=0):
                            pass
                        shutil.rmtree(other)
        yield staged


def remove_unfinished(file: Path) -> None:
    """Remove what a process left that was killed while it wrote this file. No other may be writing it now."""
    with suppress(OSError):
        for other in file.parent.iterdir():
            if (match := _UNFINISHED.fullmatch(other.name)) and match[1] == file.name[:40]:
                shutil.rmtree(other)


def is_empty(folder: Path) -> bool:
    """Whether it holds nothing but unfinished saves."""
    return all(_UNFINISHED.fullmatch(path.name) for path in folder.iterdir())


def put_file(staged: Path, final: Path) -> None:
    """Give a written file the name `final`, and the permissions of any file that has that name now."""
    _flush(staged)
    if final.exists():
        _copy_permissions(final, staged)
    _patiently(staged.replace, final)


def put_files(staged: Path, final: Path) -> None:
    """Put the files of `staged` into the folder `final` in one step, or make it that folder if there is none."""
    names = [path.relative_to(staged) for path in staged.rglob("*")]
    files = [name for name in names if (staged / name).is_file() and not (staged / name).is_symlink()]
    for name in files:
        _flush(staged / name)
    if not final.exists() and _rename_if_free(staged, final):
        return
    for name in names:
        if (final / name).exists() and _is_folder(final / name) != _is_folder(staged / name):
            raise Error("it is in the way of the save; move it", place=final / name)
    replaced = {name: final / name for name in files if (final / name).exists()}
    most_private = min(replaced.values(), key=lambda path: (path.stat().st_mode & 0o077).bit_count(), default=None)
    for name in files:
        if example := replaced.get(name, most_private):
            _copy_permissions(example, staged / name)
    _copy_permissions(final, staged)
    while not _rename_if_free(staged, final / _NEW_FILES):
        finish_save(final)
    finish_save(final)
    shutil.rmtree(set_aside(final), ignore_errors=True)


def finish_save(folder: Path) -> None:
    """Move the files of the last save to their places. Readers see no change, so several writers may do it at once."""
    if (folder / _NEW_FILES).is_symlink():
        raise Error("it is in the way of the save; move it", place=folder / _NEW_FILES)
    _move_files(folder / _NEW_FILES, folder)


def set_aside(folder: Path) -> Path:
    """Where earlier releases kept the old folder while they replaced it. A kill could leave it there."""
    final = folder.resolve()
    return final.parent / f".{final.name}.replaced"


def current_files(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """Where each of these files of the folder is at this instant. Those that it lacks are left out."""
    folder = folder if folder.exists() else set_aside(folder)
    places = {name: next(filter(os.path.exists, (folder / _NEW_FILES / name, folder / name)), None) for name in names}
    return {name: path for name, path in places.items() if path}


def version_of(folder: Path, names: Collection[str]) -> object:
    """A value that changes whenever one of these files of the folder is replaced or moved."""
    while True:
        with suppress(FileNotFoundError):
            statuses = {path: path.stat() for path in current_files(folder, names).values()}
            return {path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses.items()}


def read_one_save(folder: Path, names: Collection[str], read: Callable[[dict[str, Path]], _T]) -> _T:
    """What `read` makes of these files, by name. It is called again if a save came in between. Nothing is written."""
    for _ in range(_MOST_READINGS):
        before = version_of(folder, names)
        try:
            result = read({name: folder / name for name in names} | current_files(folder, names))
        except (Error, OSError):
            if version_of(folder, names) == before:
                raise
        else:
            if version_of(folder, names) == before:
                return result
    raise Error("its files never stop changing, so it cannot be read", place=folder)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _move_files(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        for path in list(source.iterdir()):
            if _is_folder(path) and _is_folder(target / path.name):
                _move_files(path, target / path.name)
            else:
                with suppress(FileNotFoundError):
                    _patiently(path.replace, target / path.name)
        try:
            source.rmdir()
        except OSError as error:
            # Another save may have put its own files there by now.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise


def _rename_if_free(source: Path, target: Path) -> bool:
    try:
        _patiently(source.rename, target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _patiently(move: Callable[[Path], object], target: Path) -> None:
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            move(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    """Owner, group, mode and access list, as far as this user may set them. No other group gains access."""
    status = old.stat()
    if sys.platform != "win32":
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, group)
    # Some file systems have no permissions.
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != status.st_gid:
            for_all = status.st_mode & stat.S_IRWXO
            new.chmod(status.st_mode & ~stat.S_IRWXG | for_all << 3)
