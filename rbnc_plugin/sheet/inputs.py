"""What no output may replace: the files behind each kind of input."""

from __future__ import annotations

import os
from typing import Any

from ..model.model import Model
from ..runtime.raster_names import RasterName
from .sheet import Sheet


def files_of(*inputs: Any) -> list[str]:
    """For `check_output` and `staged`.

    A sheet or a `RasterName` stands for its image, points and masks, a model for its DEM, and a
    path for itself. What lives in memory, or is None, has no files.
    """
    files: list[str] = []
    for given in inputs:
        if isinstance(given, (Sheet, RasterName)):
            files += Sheet.of(given).inputs
        elif isinstance(given, Model):
            files += given.terrain.files if given.terrain else ()
        elif isinstance(given, (str, os.PathLike)):
            files.append(os.fspath(given))
    return files
