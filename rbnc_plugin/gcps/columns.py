"""Telling what each column of a table holds, from its heading or from its place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..base.errors import RbncError
from .cells import is_number

COORDINATES = ("source_x", "source_y", "target_x", "target_y")
ASK_FOR_COLUMNS = (
    "Head the columns source_x, source_y, target_x and target_y, or list what they hold under "
    "'Column order' (columns=)."
)


def _pairs(words: str, *others: str) -> list[tuple[str, ...]]:
    """The headings of an x and a y column: each word before or after the axis, and `others`."""
    forms = [(f"{word}x {word}y", f"x{word} y{word}") for word in words.split()]
    return [tuple(pair.split()) for pair in (*(pair for both in forms for pair in both), *others)]


_SOURCE = _pairs("source src from old local")
_ROWS = _pairs(
    "pixel pix px image img im", "pixel line", "sample line", "col row", "column row", "px py"
)
_DEGREES = _pairs("", "lon lat", "long lat", "lng lat", "longitude latitude")
_TARGET = _DEGREES + _pairs(
    "target map dst dest destination to new world ground geo ref",
    *("easting northing", "east north", "e n"),
)
_PLAIN = ("x", "y")
_OPTIONAL = {  # the headings of each, the preferred one first
    "id": "id pointid gcpid name label point gcp link no nr number",
    "enabled": "enabled enable active use used",
    "check": "check checkpoint",
    "keep": "keep",
    "sigma": "sigma targetsigma sd stddev",
    "sigma_x": "sigmax targetsigmax sdx",
    "sigma_y": "sigmay targetsigmay sdy",
    "rho": "rho correlation",
    "source_sigma": "sourcesigma",
    "source_sigma_x": "sourcesigmax srcsigx",
    "source_sigma_y": "sourcesigmay srcsigy",
    "source_rho": "sourcerho srcrho",
    "height": "height targetz mapz elevation elev altitude alt z h",
    "quality": "quality",
    "matched_to": "matchedto",
    "ref_left": "refleft",
    "ref_top": "reftop",
    "map": "mapid mapname sheetid imageid imagename filename map sheet image",
    "crs": "crs",
    "map_crs": "mapcrs",
    "source_crs": "sourcecrs",
}


@dataclass(frozen=True)
class ColumnRoles:
    """Where each role stands, and whether source y is as QGIS shows it, a row, or either."""

    places: dict[str, int]
    source_y: Literal["shown", "row", "either"]
    map_warper: bool = False  # x, y, lon, lat


def named_layout(header: Sequence[str]) -> ColumnRoles | None:
    """The layout that the headings give, in any order and case; None if they give none."""
    keys = _keys(header)
    sources, targets = _present(_SOURCE + _ROWS, keys), _present(_TARGET, keys)
    plain = _present([_PLAIN], keys)
    sources, targets = sources or plain, targets or plain
    if not sources or not targets or sources == targets:
        return None
    for side, pairs in (("source", sources), ("target", targets)):
        rivals = [name for name, key in zip(header, keys) if any(key in pair for pair in pairs)]
        if len(rivals) > 2:
            raise RbncError(
                f"The columns {', '.join(rivals[:8])} could all hold the {side} position. "
                + ASK_FOR_COLUMNS
            )
    source, target = sources[0], targets[0]
    places = {role: keys.index(key) for role, key in zip(COORDINATES, source + target)}
    places.update(optional_places(header))
    if source == _PLAIN:
        return ColumnRoles(places, "either", map_warper=target in _DEGREES)
    if source + target == ("pixelx", "pixely", "mapx", "mapy"):
        # Older QGIS wrote "pixelX" even over map coordinates; "pixel_x" is someone else's.
        return ColumnRoles(
            places, "shown" if header[places["source_x"]].strip().isalpha() else "either"
        )
    return ColumnRoles(places, "shown" if source in _SOURCE else "row")


def optional_places(header: Sequence[str]) -> dict[str, int]:
    """Where the columns other than the coordinates stand."""
    keys, places = _keys(header), {}
    for role, names in _OPTIONAL.items():
        if found := [name for name in names.split() if name in keys]:
            places[role] = keys.index(found[0])
    return places


def source_places(header: Sequence[str]) -> dict[str, int]:
    """Where the source's two columns stand, as source_x and source_y or as column and row."""
    keys = _keys(header)
    for pair in _present(_SOURCE + _ROWS, keys):
        headings = COORDINATES[:2] if pair in _SOURCE else ("column", "row")
        return dict(zip(headings, map(keys.index, pair)))
    return {}


def unnamed_layout(rows: Sequence[Sequence[str]]) -> ColumnRoles:
    """Source, then target, perhaps after an id: the order of ArcGIS, GDAL and MapAnalyst."""
    width = len(rows[0])
    firsts = [row[0].strip() for row in rows]
    counted = len(rows) > 2 and firsts == [str(number + 1) for number in range(len(rows))]
    # Four with an id are a list of plain points. ArcGIS may add one or three columns of residuals.
    if not ((width == 4 and not counted) or (width in (5, 6, 8) and are_ids(firsts))):
        raise RbncError(
            f"It has {width} columns and no headings that tell what they hold. {ASK_FOR_COLUMNS}"
        )
    roles = COORDINATES if width == 4 else ("id", *COORDINATES)
    return ColumnRoles({role: place for place, role in enumerate(roles)}, "either")


def _keys(header: Sequence[str]) -> list[str]:
    """For example, "Easting (m)" becomes "easting", and "X_Map" "xmap"."""
    return [re.sub(r"[(\[].*|[\W_]", "", name[:80].casefold()) for name in header]


def _present(pairs: list[tuple[str, ...]], keys: list[str]) -> list[tuple[str, ...]]:
    return [pair for pair in pairs if set(pair) <= set(keys)]


def are_ids(cells: list[str]) -> bool:
    """Names, or whole numbers that count up with few gaps."""
    if not any(map(is_number, cells)):
        return True
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    numbers = set(map(int, cells))
    return len(numbers) == len(cells) and max(numbers) - min(numbers) < 3 * len(numbers)
