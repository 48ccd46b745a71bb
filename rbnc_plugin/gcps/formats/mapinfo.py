"""MapInfo's raster .tab. GDAL would turn points that fit well into a geotransform."""

from __future__ import annotations

import re
from dataclasses import replace

from osgeo import osr

from ...base.errors import RbncError
from ...coordinates.crs import to_wkt
from ...model.points import ControlPoints
from ...runtime.gdal_state import gdal_errors
from ..file import GcpFile
from ..table import read_fields

_PAIR = r"\(([^(),]*),([^(),]*)\)"
_POINT = re.compile(rf'{_PAIR}\s*{_PAIR}(?:\s*label\s*"(.*)")?[\s,]*', re.IGNORECASE)


def recognises(file: GcpFile) -> bool:
    return file.start.startswith("!table") and bool(re.search(r'type\s+"?raster', file.start))


def read(file: GcpFile) -> ControlPoints:
    rows = []
    for number, line in enumerate(map(str.strip, file.lines), 1):
        if found := _POINT.fullmatch(line):
            # Labels are in the code page that the file names, so those beyond ASCII are lost.
            label = found[5] if found[5] and "\ufffd" not in found[5] else ""
            rows.append((number, [*found.groups()[:4], label]))
        elif line.startswith("("):
            raise RbncError(f'Row {number} should read (x,y) (column,row) Label "name".')
    points = read_fields(("target_x", "target_y", "column", "row", "id"), rows)
    return replace(points, crs=_crs(file))


def _crs(file: GcpFile) -> str | None:
    clause = re.search(r"^[ \t]*(coordsys .*)", file.text, re.IGNORECASE | re.MULTILINE)
    if clause is None or "nonearth" in clause[1].lower():
        return None
    reference = osr.SpatialReference()
    complaint = "Its CoordSys is not known"
    try:
        with gdal_errors(complaint):
            if reference.ImportFromMICoordSys(clause[1]):
                raise RbncError(complaint)
    except RbncError as error:
        return file.unknown_crs(str(error))
    # The points of a projected sheet may be given in longitude and latitude.
    in_degrees = re.search(r'units\s+"degree"', file.text, re.IGNORECASE)
    return to_wkt(reference.CloneGeogCS() if in_degrees else reference)
