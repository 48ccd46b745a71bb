"""Hidden folders for drafts and scratch files, and clearing those that a killed run has left."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

OLDER = "older"  # in a scratch folder: an older output, between leaving its place and being deleted
_NAME = re.compile(r"\.rbnc-\w{8}")
_PROBE = 2**20  # bytes, about a block of a raster


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder, which a lock on a file beside it marks as in use for as long as the block runs.

    On Windows, one of `tempfile`'s would make the outputs that pass through it private.
    """
    folder = parent / f".rbnc-{uuid.uuid4().hex[:8]}"
    parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(_lock_of(folder), "wb") as lock:
            _try_to_lock(lock)
            folder.mkdir()
            yield folder
    finally:
        _remove(folder)


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` that no running job holds."""
    with suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(parent)):
            if not _in_use(parent / name):
                _remove(parent / name)


def lack_of_room(folder: Path, error: BaseException) -> str:
    """Why a write failed, if for want of room. GDAL's drivers seldom say, so this tries again."""
    reasons = {
        errno.ENOSPC: "The disk is full",
        errno.EDQUOT: "The disk is full: your quota on it is used up",
        errno.EFBIG: "The file would be larger than this disk allows",
    }
    try:
        files = [file for file in folder.rglob("*") if file.is_file()]
        drafts = [file for file in files if not file.is_relative_to(folder / OLDER)]
        with open(max(drafts, key=os.path.getsize, default=folder / "probe"), "ab") as draft:
            draft.write(os.urandom(_PROBE))
    except OSError as failure:
        error = failure if failure.errno in reasons else error
    return next((why for code, why in reasons.items() if os.strerror(code) in str(error)), "")


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def _try_to_lock(file: IO[bytes]) -> bool:
    """The system lifts the lock when its process ends. On Windows, an open file is lock enough."""
    if sys.platform != "win32":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _in_use(folder: Path) -> bool:
    """Also where the disk knows no locks."""
    try:
        os.replace(lock := _lock_of(folder), lock)  # which Windows refuses while it is open
        with open(lock, "r+b") as file:
            return not _try_to_lock(file)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _remove(folder: Path) -> None:
    """Unless it may hold the only copy of an older output."""
    if not any((folder / OLDER).glob("*")):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        _lock_of(folder).unlink()
