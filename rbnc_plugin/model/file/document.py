"""The file around the model: JSON with a version and a checksum."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from ...base.errors import RbncError
from ...runtime.output import PathLike, staged
from . import version1, version2
from .model_parts import MODEL

FORMAT = "rbnc-model"
VERSION = 3
_UPGRADES = version1.upgrade, version2.upgrade  # each from its version to the next
MAX_BYTES = 200_000_000


def write_model_file(model: Any, path: PathLike) -> None:
    body = MODEL.write(model)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(body), "model": body}
    with staged(path) as temporary:
        temporary.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="ascii")


def read_model_file(path: PathLike) -> dict[str, Any]:
    """The model's attributes, by name."""
    document = _parse(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RbncError(f"{path} is not an RBNC model file, but JSON of another kind.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise RbncError(
            f"{path} has format version {version}, from a newer RBNC Georeferencer; this one "
            f"reads up to version {VERSION}. Update the plugin."
        )
    edited = f"The model file {path} has been edited or damaged since it was saved. Fit it again."
    try:
        body = document["model"]
        if version not in range(1, VERSION + 1) or document["sha256"] != _checksum(body):
            raise RbncError(edited)
        return MODEL.read(upgraded(body, int(document["version"])))
    except (KeyError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise RbncError(edited) from error


def upgraded(body: Any, version: int) -> Any:
    """A file's `model`, as the present version writes it."""
    for upgrade in _UPGRADES[version - 1 :]:
        body = upgrade(body)
    return body


def _parse(path: PathLike) -> Any:
    try:
        if (size := os.path.getsize(path)) > MAX_BYTES:
            raise RbncError(
                f"{path} holds {size / 1e6:,.0f} MB, past the limit of {MAX_BYTES / 1e6:.0f} MB "
                "for a model file."
            )
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise RbncError(f"Cannot read the model file {path}: {error.strerror}.") from error
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content[:100] or not content:
            raise RbncError(f"The model file {path} is truncated or damaged.") from error
        raise RbncError(f"{path} is not an RBNC model file.") from error


def _checksum(body: Any) -> str:
    """Of the content and not its layout, so that indenting a file does it no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
