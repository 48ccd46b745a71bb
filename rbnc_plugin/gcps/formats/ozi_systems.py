"""The datum, the projection and the grid references of an OziExplorer file."""

from __future__ import annotations

import re
from collections.abc import Sequence

from osgeo import osr

from ...base.errors import RbncError
from ...coordinates.crs import spatial_reference, to_wkt
from ...runtime.gdal_state import gdal_errors

DEGREES, UTM, USER_GRID = "latitude/longitude", "(utm)", "transverse mercator"
# GDAL knows none of these. A national grid has its own datum, whichever the file names.
NATIONAL_GRIDS = {
    "(bng)": 27700,
    "(ig)": 29902,
    "(nzg)": 27200,
    "(nztm2)": 2193,
    "(sg)": 3021,
    "(sui)": 21781,
}
_SETTERS = {  # each with the cells of the line "Projection Setup" that it takes
    "polyconic": (osr.SpatialReference.SetPolyconic, (1, 2, 4, 5)),
    "(a)": (osr.SpatialReference.SetLAEA, (1, 2, 4, 5)),
    "(eqc)": (osr.SpatialReference.SetEC, (6, 7, 1, 2, 4, 5)),
}
_SQUARES = "".join(["VWXYZ", "QRSTU", "LMNOP", "FGHJK", "ABCDE"])  # rows, from the south-west
SQUARE_SIDE = 100_000


def projection_name(lines: Sequence[str]) -> str:
    """The abbreviation in brackets, or else the name before any, in lower case."""
    name = "".join(_cells(lines, "Map Projection")[1:2]).lower()
    short = re.match(r"\(\w+\)|[^(]*", name)
    return short[0].strip() if short else name


def datum(lines: Sequence[str]) -> str:
    """Longitude and latitude on the map's datum."""
    if len(lines) < 5 or not re.match(r" *\w", lines[4]):  # GDAL 3.12 would crash
        raise RbncError("Its fifth line names no datum")
    plain = [*lines[:5], "Map Projection,Latitude/Longitude", "Projection Setup,,,,,,,,,,"]
    return _imported(plain, "Its datum is not known")


def projection(lines: Sequence[str]) -> str:
    """The CRS that the map is drawn in. UTM, which needs a zone, comes from `utm`."""
    name = projection_name(lines)
    if name in NATIONAL_GRIDS:
        return str(to_wkt(NATIONAL_GRIDS[name]))
    reference, complaint = spatial_reference(datum(lines)), f"Its projection '{name}' is not known"
    if name not in _SETTERS:
        return _imported(lines, complaint)
    setter, places = _SETTERS[name]
    cells = _cells(lines, "Projection Setup")
    try:
        setter(reference, *(float(cells[place] or 0) for place in places))
    except (IndexError, ValueError, RuntimeError) as error:
        raise RbncError("Its line 'Projection Setup' is missing or damaged") from error
    return str(to_wkt(reference))


def utm(geographic: str, zone: int, north: bool) -> str:
    reference = spatial_reference(geographic)
    name = f"{reference.GetName()} / UTM zone {zone}{'N' if north else 'S'}"
    reference.SetUTM(zone, north)
    reference.SetProjCS(name)
    return str(to_wkt(reference))


def lettered_square(letters: str) -> tuple[int, tuple[int, int]] | None:
    """The EPSG code and the south-west corner of a square such as Britain's SU or Ireland's N."""
    if not re.fullmatch(f"[{_SQUARES}]{{1,2}}", letters):
        return None
    north, east = divmod(_SQUARES.index(letters[-1]), 5)
    if len(letters) == 1:
        return NATIONAL_GRIDS["(ig)"], (east * SQUARE_SIDE, north * SQUARE_SIDE)
    block_north, block_east = divmod(_SQUARES.index(letters[0]), 5)
    east, north = east + 5 * (block_east - 2), north + 5 * (block_north - 1)  # S is the origin
    return NATIONAL_GRIDS["(bng)"], (east * SQUARE_SIDE, north * SQUARE_SIDE)


def _cells(lines: Sequence[str], title: str) -> list[str]:
    line = next((line for line in lines[5:] if line.lower().startswith(title.lower())), "")
    return [cell.strip() for cell in line.split(",", 30)]


def _imported(lines: Sequence[str], complaint: str) -> str:
    reference = osr.SpatialReference()
    with gdal_errors(complaint):
        failed = reference.ImportFromOzi(list(lines)) or reference.IsLocal()
        if failed or not (wkt := to_wkt(reference)):
            raise RbncError(complaint)
    return wkt
