"""OziExplorer's .map. GDAL needs the image for it, and version 3.6 uses excluded points."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from osgeo import osr

from ...coordinates.crs import reprojection, to_wkt
from ...coordinates.frame import SourceFrame
from ...engine.arrays import Array
from ...engine.errors import RbncError
from ...model.points import ControlPoints
from ...runtime.gdal_errors import gdal_errors
from ..cells import Column
from ..file import GcpFile
from ..table import Row

# Point01,xy,column,row,in,deg,degrees,minutes,N,degrees,minutes,E,grid,zone,easting,northing,N
_COLUMN, _ROW, _USE, _LATITUDE, _LONGITUDE, _EASTING, _NORTHING, _CELLS = 2, 3, 4, 6, 9, 14, 15, 17


def recognises(file: GcpFile) -> bool:
    return file.start.startswith("oziexplorer map data file")


def read(file: GcpFile) -> ControlPoints:
    """Targets are longitude and latitude on the map's datum, unless some are on its grid."""
    rows = _point_rows(file)
    on_grid = np.array([not cells[_LATITUDE] for _, cells in rows])
    grid, degrees = ([row for row, flag in zip(rows, on_grid) if flag == side] for side in (1, 0))
    target = np.empty((len(rows), 2))
    target[on_grid] = np.column_stack([_numbers(grid, _EASTING), _numbers(grid, _NORTHING)])
    target[~on_grid] = np.column_stack(
        [_angles(degrees, _LONGITUDE, "EW"), _angles(degrees, _LATITUDE, "NS")]
    )
    try:
        projected, geographic = _systems(file)
        crs = projected if grid else geographic
        target[~on_grid] = reprojection(geographic, crs)(target[~on_grid])
    except RbncError as error:
        if grid and degrees:
            raise
        crs = file.unknown_crs(str(error))
    size = re.search(r"^IWH,[^,\n]*, *([1-9]\d{0,8}) *, *([1-9]\d{0,8})\s", file.text, re.MULTILINE)
    points = ControlPoints.of(
        np.column_stack([_numbers(rows, _COLUMN), -_numbers(rows, _ROW)]),
        target,
        ids=[cells[0] for _, cells in rows],
        enabled=[cells[_USE].lower() != "ex" for _, cells in rows],
        frame=SourceFrame("pixel", size=(int(size[1]), int(size[2])) if size else None),
    )
    return replace(points, crs=crs)


def _point_rows(file: GcpFile) -> list[Row]:
    """The slots that are filled; a file has thirty."""
    rows: list[Row] = []
    for number, line in enumerate(file.lines, 1):
        if re.match(r"Point[0-9]+ *,", line):
            cells = [cell.strip() for cell in line.split(",", 30)]
            if len(cells) != _CELLS:
                raise RbncError(f"Row {number} has {len(cells)} cells, but a point has {_CELLS}.")
            placed = any(cells[place] for place in (_LATITUDE, _LONGITUDE, _EASTING, _NORTHING))
            if placed and (cells[_COLUMN] or cells[_ROW]):
                rows.append((number, cells))
    if not rows:
        raise RbncError("There are no control points in it.")
    return rows


def _column(rows: list[Row], place: int) -> Column:
    return Column(str(place + 1), [cells[place] for _, cells in rows], [row[0] for row in rows])


def _numbers(rows: list[Row], place: int) -> Array:
    return _column(rows, place).numbers()


def _angles(rows: list[Row], place: int, letters: str) -> Array:
    """From degrees, minutes and a hemisphere's letter."""
    sides = _column(rows, place + 2)
    for index, letter in enumerate(sides.cells):
        if letter.upper() not in tuple(letters):
            raise sides.complaint(index, f"is neither {letters[0]} nor {letters[1]}")
    degrees = _numbers(rows, place)
    negative = (
        np.signbit(degrees) | [letter.upper() == letters[1] for letter in sides.cells]
        if rows
        else False
    )
    return np.where(negative, -1, 1) * (np.abs(degrees) + _numbers(rows, place + 1) / 60)


def _systems(file: GcpFile) -> tuple[str, str]:
    """The map's own CRS, and the longitude and latitude of its datum."""
    reference = osr.SpatialReference()
    complaint = "Its datum or projection is not known"
    if len(file.lines) < 5 or not re.match(r" *\w", file.lines[4]):  # GDAL 3.12 would crash
        raise RbncError("Its fifth line names no datum")
    with gdal_errors(complaint):
        if reference.ImportFromOzi(list(file.lines)) or reference.IsLocal():
            raise RbncError(complaint)
        own, geographic = to_wkt(reference), to_wkt(reference.CloneGeogCS())
    if not own or not geographic:
        raise RbncError(complaint)
    return own, geographic
