"""GRASS's POINTS file. GRASS counts a plain image's y up from its lower edge."""

from __future__ import annotations

import re

import numpy as np

from ...model.points import ControlPoints
from ..columns import COORDINATES
from ..file import GcpFile
from ..orientation import from_sheet_units
from ..table import read_fields

_OPENING = re.compile(r"#\s*(ground control points file|image\s+target\s+status)")


def recognises(file: GcpFile) -> bool:
    return file.path.name == "POINTS" or bool(_OPENING.match(file.start))


def read(file: GcpFile) -> ControlPoints:
    rows = [
        (number, line.split(maxsplit=30))
        for number, line in enumerate(file.lines, 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    points = read_fields((*COORDINATES, "enabled"), rows)
    on_plain_image = file.frame and file.frame.kind == "pixel" and file.frame.size
    if on_plain_image and np.median(points.source[:, 1]) >= 0:
        return from_sheet_units(points, file, file.pixels_per_unit or 1)
    return points
