"""OpenDroneMap's gcp_list.txt: a CRS, then the sightings of each point in many images."""

from __future__ import annotations

import os
import re
from dataclasses import replace

import numpy as np

from ...base.errors import RbncError
from ...model.points import ControlPoints
from ..file import GcpFile
from ..table import read_fields

_UTM = re.compile(r"wgs84\s+utm\s+([0-9]{1,2})\s*([ns])", re.IGNORECASE)
# A CRS, then five numbers and an image's name.
_OPENING = re.compile(r"(wgs84\s+utm|epsg:|\+proj).*\n\s*([-+.0-9ena]+[ \t]+){5}\S")


def recognises(file: GcpFile) -> bool:
    return bool(_OPENING.match(re.sub(r"(?m)^#.*", "", file.start).lstrip()))


def names(file: GcpFile, image: str) -> bool:
    """Whether it is such a list, and has a row for the image of this name."""
    if not recognises(file) or image.casefold() not in file.text.casefold():
        return False
    return any(
        cell.casefold() == image.casefold() for line in file.lines for cell in _cells(line)[5:6]
    )


def read(file: GcpFile) -> ControlPoints:
    (_, crs), *rows = (
        (number, _cells(line))
        for number, line in enumerate(file.lines, 1)
        if line.strip() and not line.lstrip().startswith("#")
    )
    for number, cells in rows:
        if len(cells) < 6:
            raise RbncError(f"Row {number} should hold x, y, z, column, row and an image's name.")
    header = "target_x", "target_y", "z", "column", "row", "image", "id"
    points = read_fields(header, rows, file.feedback)
    if file.pick is None and file.source:
        file = replace(file, pick=os.path.basename(file.source))
    images = list(dict.fromkeys(cells[5] for _, cells in rows))
    image = images[file.choose(images, "image")]
    points = points.take(np.array([cells[5] == image for _, cells in rows]))
    text = " ".join(crs).strip()
    if utm := _UTM.fullmatch(text):
        text = f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}"
    # OpenDroneMap has (0, 0) at the centre of the top-left pixel.
    return replace(points, source=points.source - (-0.5, 0.5), crs=file.stated_crs(text))


def _cells(line: str) -> list[str]:
    """The label is the rest of the line, unless tabs set it apart from further remarks."""
    tabbed = [cell.strip() for cell in line.strip().split("\t")]
    return tabbed[:7] if len(tabbed) >= 6 else line.strip().split(maxsplit=6)
