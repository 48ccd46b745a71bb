"""Writing control points, for the QGIS Georeferencer or as CSV."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..engine.errors import RbncError
from ..model.points import ControlPoints
from ..runtime.output import PathLike, staged
from .formats import delimited, qgis

if TYPE_CHECKING:
    from ..model.model import Model

# Excel shows ids beyond ASCII correctly only after a byte order mark.
_WRITERS = {".points": (qgis.write, "utf-8"), ".csv": (delimited.write, "utf-8-sig")}


def write_gcps(points: ControlPoints | Model, path: PathLike) -> None:
    """Write a .points or .csv file. Of a model's points, the blunders are disabled."""
    ending = os.path.splitext(path)[1].lower()
    if ending not in _WRITERS:
        raise RbncError(f"The name {path} must end in {' or '.join(_WRITERS)}.")
    if not isinstance(points, ControlPoints):
        points = replace(points.points, enabled=np.isin(points.status, ("used", "check")))
    write, encoding = _WRITERS[ending]
    content = write(points).encode(
        "utf-8" if "".join(points.ids).isascii() else encoding, "replace"
    )
    with staged(path) as temporary:
        temporary.write_bytes(content)
