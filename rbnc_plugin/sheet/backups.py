"""Replacing a file that a person made, without losing it."""

from __future__ import annotations

import hashlib
from itertools import count
from pathlib import Path

from ..base.errors import RbncError
from ..runtime.output import staged, together


def digest_of(path: Path | None) -> str:
    """Of a file's content. Empty if there is no file to read."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path else ""
    except OSError:
        return ""


def replace_file(path: Path, text: str | None, superseded: str = "") -> Path | None:
    """Write `text`, or remove the file for None. Gives the backup of what it held, if any.

    superseded: The digest of a content that needs no backup, since `text` is a later edit of it.
    """
    content, backup = None if text is None else text.encode("utf-8", "replace"), None
    try:
        older = path.read_bytes() if path.is_file() else None
        if older == content:
            return None
        if older and (content is None or hashlib.sha256(older).hexdigest() != superseded):
            backup = _back_up(path, older)
        if content is None:
            path.unlink()
        else:
            with staged(path) as draft:
                draft.write_bytes(content)
    except OSError as error:
        raise RbncError(f"Cannot replace {path}: {error.strerror}.") from error
    return backup


def _back_up(path: Path, content: bytes) -> Path:
    """No backup is ever replaced."""
    names = (Path(f"{path}.bak" if n == 1 else f"{path}.{n}.bak") for n in count(1))
    backup = next(n for n in names if not n.exists() or (n.is_file() and n.read_bytes() == content))
    with together(), staged(backup) as draft:  # at once, whatever becomes of the run
        draft.write_bytes(content)
    return backup
