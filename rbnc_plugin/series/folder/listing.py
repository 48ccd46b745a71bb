"""Which files in a folder are its scans."""

from __future__ import annotations

import os
from collections import deque
from pathlib import Path

from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...gcps.file import GcpFile
from ...gcps.read import is_raster
from ...runtime.destination import listed_in_manifest
from ..records import written_by_a_run

_IMAGES = (".tif", ".tiff", ".jpg", ".jpeg", ".jp2", ".png")  # listed even if GDAL cannot tell
_COMPANIONS = (".aux", ".msk", ".ovr", ".rrd")  # rasters to GDAL, but parts of another


def find_images(folder: Path, feedback: Feedback) -> tuple[list[str], dict[str, str]]:
    """The images, and the reason for each subfolder that was left out. Names are relative.

    Hidden files and the results of earlier runs, web tiles too, are no sheets. Links are followed,
    but last, so that a folder which can be reached in two ways is done once, under its own name.
    """
    images, left_out, tiles = [], {}, set[Path]()
    waiting, seen = deque([folder]), dict[str, str]()
    while waiting:
        parent = waiting.popleft()
        name = parent.relative_to(folder).as_posix()
        if (first := seen.setdefault(os.path.realpath(parent), name)) != name:
            left_out[name] = f"It is the same folder as '{first}'."
            continue
        try:
            entries = sorted(path for path in parent.iterdir() if not path.name.startswith("."))
            tiles.update(parent / tile for tile in listed_in_manifest(parent))
        except OSError as error:
            left_out[name] = f"Cannot read the folder: {error.strerror}."
            continue
        for path in entries:
            feedback.step(0)
            if os.path.isdir(path):
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif not os.path.exists(path):
                left_out[path.relative_to(folder).as_posix()] = "It is a link that leads nowhere."
            elif path not in tiles and is_scan(path):
                images.append(path.relative_to(folder).as_posix())
    return sorted(images), left_out


def is_scan(path: Path) -> bool:
    return _is_image(path) and not written_by_a_run(path)


def _is_image(path: Path) -> bool:
    ending = path.suffix.lower()
    try:
        return ending in _IMAGES or (ending not in _COMPANIONS and is_raster(GcpFile(str(path))))
    except RbncError:  # an unreadable file fails on its own row
        return True
