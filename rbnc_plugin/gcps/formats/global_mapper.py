"""Global Mapper's .gcp: column, row, x, y and a name, then cells that repeat or judge them."""

from __future__ import annotations

import re
from dataclasses import replace

from osgeo import osr

from ...base.errors import RbncError
from ...coordinates.crs import to_wkt
from ...model.points import ControlPoints
from ...runtime.gdal_state import gdal_errors
from ..cells import is_number
from ..columns import are_ids, named_layout
from ..file import GcpFile
from ..table import read_fields

# Not a CSV reader's job: the later cells hold angles whose second marks are bare quotation marks.
_POINT = re.compile(r'([^,]*),([^,]*),([^,]*),([^,]*)(?:, *(?:"([^"]*)"|([^,]*)))?')


def recognises(file: GcpFile) -> bool:
    """Others use the ending too, for tables with headings or with the ids first."""
    if file.path.suffix.lower() != ".gcp" or not file.start or file.columns:
        return False
    rows = [line.split(",") for line in file.lines[:100] if _is_point(line)]
    if not rows or not all(map(is_number, rows[0][:4])) or any(map(named_layout, rows)):
        return False
    numbers_follow = len(rows[0]) > 4 and is_number(rows[0][4])
    return not (numbers_follow and are_ids([row[0].strip() for row in rows]))


def read(file: GcpFile) -> ControlPoints:
    rows = [
        (number, [*found.groups()[:4], found[5] or found[6] or ""])
        for number, line in enumerate(file.lines, 1)
        if _is_point(line) and (found := _POINT.match(line))
    ]
    others = [line.strip() for line in file.lines if line.strip() and not _is_point(line)]
    if cut := next((line for line in others if re.match(r"[-0-9.]+ *,", line)), None):
        raise RbncError(f"The row '{cut[:60]}' should hold a column, a row, x and y.")
    points = read_fields(("column", "row", "target_x", "target_y", "id"), rows)
    return replace(points, crs=_crs(others, file))


def _is_point(line: str) -> bool:
    return line.count(",") >= 3 and not re.match(r'\s*(#[\s0-9]|\w+\[")', line)


def _crs(lines: list[str], file: GcpFile) -> str | None:
    """From the text of a .prj file beside the points: WKT, or ArcInfo's list of keywords."""
    opening = re.compile(r'projection\s|\w+\["', re.IGNORECASE)
    start = next((index for index, line in enumerate(lines) if opening.match(line)), None)
    if start is None:
        return None
    reference, complaint = osr.SpatialReference(), "Its projection is not known"
    try:
        with gdal_errors(complaint):
            if reference.ImportFromESRI(lines[start : start + 100]) or reference.IsLocal():
                raise RbncError(complaint)
            return to_wkt(reference)
    except RbncError as error:
        return file.unknown_crs(str(error))
