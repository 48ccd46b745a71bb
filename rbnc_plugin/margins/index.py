"""A sheet index: the footprints of a series, each with its sheet's name."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from osgeo import ogr

from ..base.arrays import Array, lengths
from ..base.bounds import bounds_of
from ..base.errors import RbncError
from ..base.feedback import listed
from ..coordinates.crs import globe_of, to_wkt
from ..coordinates.mask import Mask
from ..coordinates.mask_input import polygons_of
from ..coordinates.ring import Ring, clockwise
from ..coordinates.source_view import defined_crs
from ..runtime.vector_file import one_layer
from ..sheet.sheet import Sheet
from .names import Key, key_of, keys_in

MAX_SHEETS = 1_000_000
EDGE_POINTS = 33  # along each, with both its corners


@dataclass(frozen=True, eq=False)
class IndexEntry:
    """A sheet's footprint. Its edges are straight between their vertices, in its own CRS."""

    name: str
    crs: str
    edges: Array  # (4, EDGE_POINTS, 2), clockwise from the north-west corner

    @classmethod
    def of_box(cls, west: float, south: float, east: float, north: float, crs: str) -> IndexEntry:
        if (globe := globe_of(crs)) and east < west and west - east > globe.turn / 2:
            east += globe.turn
        if not (west < east and south < north):
            raise RbncError("West must be less than east, and south less than north.")
        corners = np.array([(west, north), (east, north), (east, south), (west, south)])
        return cls("", crs, np.linspace(corners, np.roll(corners, -1, axis=0), EDGE_POINTS, axis=1))

    @classmethod
    def of_polygons(cls, name: str, polygons: list[Any], crs: str) -> IndexEntry:
        """The parts of a footprint that is split at 180° are joined."""
        rings = [np.array(each[0], float)[:, :2] for each in polygons]
        if len(rings) > 1 and (globe := globe_of(crs)):
            rings = [ring + (globe.near(ring, rings[0][0, 0]) - ring)[0] for ring in rings]
        joined, box = Mask.of([ring] for ring in rings), bounds_of(np.vstack(rings))
        ring = Ring.of((joined.rings[0] - box.low) / box.size)  # as square as may be
        along = ring.corners()
        if len(joined.polygons) > 1 or len(along) != 4:
            raise RbncError(f"The footprint of {name} is not one shape with four corners.")
        edges = [
            ring.at(np.linspace(*ends, EDGE_POINTS))
            for ends in zip(along, [*along[1:], along[0] + ring.length])
        ]
        either_way = np.array([*edges, *(edge[::-1] for edge in edges)])
        first = clockwise(either_way[:4, 0])
        ends = np.stack([first, np.roll(first, -1, axis=0)], axis=1)
        order = lengths(either_way[None][:, :, [0, -1]] - ends[:, None]).sum(axis=2).argmin(axis=1)
        return cls(name, crs, (box.low + either_way[order] * box.size).round(11))

    @property
    def corners(self) -> Array:
        return self.edges[:, 0]

    def __repr__(self) -> str:
        return f"{self.name} {self.crs} {self.edges[:, ::8].tolist()}"


@dataclass(frozen=True, eq=False)
class SheetIndex:
    crs: str
    rows: dict[Key, list[tuple[str, bytes]]]  # the names as written, and the footprints as WKB

    @classmethod
    def read(cls, layer: Any, field: str | None) -> SheetIndex:
        """layer: a vector file's path, or a QGIS layer or feature source."""
        if isinstance(layer, (str, os.PathLike)):
            with one_layer(layer, "index") as table:
                field = _field([each.GetName() for each in table.schema], field, len(table))
                crs = to_wkt(table.GetSpatialRef())
                rows = [(f[field], bytes(g.ExportToIsoWkb())) for f in table if (g := f.geometry())]
        elif hasattr(layer, "getFeatures"):
            field = _field(layer.fields().names(), field, layer.featureCount())
            crs, features = to_wkt(layer.sourceCrs()), layer.getFeatures()
            rows = [(f[field], bytes(f.geometry().asWkb())) for f in features if f.hasGeometry()]
        else:
            raise RbncError(f"An index is a vector file or layer, not {layer!r:.60}.")
        if not (crs := defined_crs(crs)):
            raise RbncError("The index has no CRS. Give its layer the one that it was made in.")
        named = defaultdict(list)
        for value, shape in rows:
            if isinstance(value, (str, int, float)):
                name = f"{value:.15g}" if isinstance(value, float) else str(value)
                named[key_of(name)].append((name, shape))
        return cls(crs, dict(named))

    @property
    def names(self) -> list[str]:
        return [rows[0][0] for key, rows in self.rows.items() if key]

    def entry_of(self, sheet: Sheet) -> IndexEntry:
        """By the name of its file, or of a further map on the scan. Raises if that is unclear."""
        if sheet.image.page[1] > 1 and not sheet.title:
            raise RbncError("Only a file's first page has a name to look up in the index.")
        return self.entry(sheet.title or sheet.path.stem)

    def entry(self, name: str) -> IndexEntry:
        keys, clear = keys_in(name, self.rows)
        if not keys:
            some = ", ".join(f"'{each}'" for each in self.names[:3]) or "none"
            raise RbncError(f"No name in the index matches '{name}'. It has such names as {some}.")
        names = listed([f"'{self.rows[key][0][0]}'" for key in keys])
        if len(keys) > 1 or not clear:
            doubt = f"any of {names}" if len(keys) > 1 else f"{names}, or only a part of that sheet"
            raise RbncError(f"In the index, '{name}' could be {doubt}. Rename the scan.")
        first, *others = (
            IndexEntry.of_polygons(written, _polygons(written, shape), self.crs)
            for written, shape in self.rows[keys[0]]
        )
        near = 1e-4 * np.ptp(first.corners, axis=0)
        if any((np.abs(other.corners - first.corners) > near).any() for other in others):
            raise RbncError(f"The index has several different footprints for {names}.")
        return first


def _field(fields: list[str], wanted: str | None, count: int) -> str:
    if count > MAX_SHEETS:
        raise RbncError(f"The index has {count:,} footprints; the limit is {MAX_SHEETS:,}.")
    matches = [name for name in fields if wanted is None or name.casefold() == wanted.casefold()]
    if len(matches) != 1:
        raise RbncError(
            f"Name the index's field that holds the sheets' names. It has: {listed(fields)}."
        )
    return matches[0]


def _polygons(name: str, shape: bytes) -> list[Any]:
    geometry = ogr.CreateGeometryFromWkb(shape)
    if geometry.GetDimension() != 2 or geometry.IsEmpty():
        raise RbncError(f"The footprint of {name} is no polygon.")
    return polygons_of([geometry])
