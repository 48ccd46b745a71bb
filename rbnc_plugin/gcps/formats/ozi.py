"""OziExplorer's .map. GDAL needs the image for it, and version 3.6 uses excluded points."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from ...base.arrays import Array
from ...base.errors import RbncError
from ...coordinates.crs import reprojection, spatial_reference, to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...model.points import ControlPoints
from ..cells import Column
from ..file import GcpFile
from ..table import Row
from . import ozi_systems

# Point01,xy,column,row,in,deg,degrees,minutes,N,degrees,minutes,E,grid,zone,easting,northing,N
_COLUMN, _ROW, _USE, _LATITUDE, _LONGITUDE = 2, 3, 4, 6, 9
_ZONE, _EASTING, _NORTHING, _HEMISPHERE, _CELLS = 13, 14, 15, 16, 17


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
    target[on_grid] += _square_corners(grid)
    try:
        keys = [
            (cells[_ZONE], cells[_HEMISPHERE]) if not cells[_LATITUDE] else None
            for _, cells in rows
        ]
        known = {key: _system(key, file) for key in set(keys)}
        systems = [known[key] for key in keys]
    except RbncError as error:
        if grid and degrees:
            raise
        crs = file.unknown_crs(str(error))
    else:
        crs = systems[int(np.argmax(on_grid))]
        for system in set(systems):
            within = np.array([each == system for each in systems])
            target[within] = reprojection(system, crs)(target[within])
    stated = re.search(
        r"^IWH,[^,\n]*, *([1-9]\d{0,8}) *, *([1-9]\d{0,8})\s", file.text, re.MULTILINE
    )
    size = (int(stated[1]), int(stated[2])) if stated else None
    points = ControlPoints.of(
        np.column_stack([_numbers(rows, _COLUMN), -_numbers(rows, _ROW)]),
        target,
        ids=[cells[0] for _, cells in rows],
        enabled=[cells[_USE].lower() != "ex" for _, cells in rows],
        frame=SourceFrame("pixel", size=size, mask=_border(size, file)),
    )
    return replace(points, crs=crs, map_crs=_map_crs(target, crs, file))


def _border(size: tuple[int, int] | None, file: GcpFile) -> Mask | None:
    """The corner markers, unless they were left at the image's own corners."""
    markers = [re.match(r"MMPXY *,[^,]*,([^,]*),([^,]*)", line) for line in file.lines]
    corners = [marker.groups() for marker in markers if marker]
    if not corners:
        return None
    try:
        border = Mask.of([[corners]])
    except RbncError as error:  # the points are still good
        file.feedback.warn(f"The map's border cannot be used, so nothing is cut off. {error}")
        return None
    if size and (np.minimum(border.vertices, size - border.vertices) <= 1).all():
        return None
    return border.mapped(lambda xy: xy * (1, -1))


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


def _square_corners(rows: list[Row]) -> Array:
    """(n, 2): what the letters of a grid reference such as SU 48000 51000 add to its numbers."""
    corners, zones = np.zeros((len(rows), 2)), _column(rows, _ZONE)
    farthest = np.maximum(_numbers(rows, _EASTING), _numbers(rows, _NORTHING))
    for index, zone in enumerate(zones.cells):
        if square := ozi_systems.lettered_square(zone.upper()):
            if farthest[index] > ozi_systems.SQUARE_SIDE:
                raise zones.complaint(index, "is a 100 km square, but the point lies beyond it")
            corners[index] = square[1]
        elif zone and not re.fullmatch("[0-9]{1,3}[A-Za-z]?", zone):
            raise zones.complaint(index, "is neither a UTM zone nor a British or Irish square")
    return corners


def _system(grid: tuple[str, str] | None, file: GcpFile) -> str:
    """The CRS of a point in degrees (None), or of one with this zone and hemisphere."""
    if grid is None:
        return ozi_systems.datum(file.lines)
    zone, hemisphere = map(str.upper, grid)
    if square := ozi_systems.lettered_square(zone):
        return str(to_wkt(square[0]))
    name = ozi_systems.projection_name(file.lines)
    has_own_grid = name == ozi_systems.USER_GRID or name in ozi_systems.NATIONAL_GRIDS
    number = int(re.sub("[A-Z]", "", zone) or 0)
    if 1 <= number <= 60 and not has_own_grid:
        return ozi_systems.utm(ozi_systems.datum(file.lines), number, hemisphere != "S")
    if name in (ozi_systems.UTM, ozi_systems.DEGREES):
        raise RbncError("Its grid coordinates have no UTM zone")
    return ozi_systems.projection(file.lines)


def _map_crs(target: Array, crs: str, file: GcpFile) -> str | None:
    """The projection that the sheet is drawn in, if it is known."""
    try:
        if ozi_systems.projection_name(file.lines) != ozi_systems.UTM:
            return ozi_systems.projection(file.lines)
    except RbncError as error:
        file.feedback.warn(f"{str(error).rstrip('.')}, so the fit cannot use its projection.")
        return None
    if not spatial_reference(crs).IsGeographic():
        return crs
    middle = np.degrees(np.angle(np.exp(1j * np.radians(target[:, 0])).mean()))
    return ozi_systems.utm(crs, int((middle + 180) // 6) % 60 + 1, bool(target[:, 1].mean() >= 0))
