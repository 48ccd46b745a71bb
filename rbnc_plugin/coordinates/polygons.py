"""Valid polygons from whatever rings were drawn, by way of GEOS."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from osgeo import ogr

from ..base.arrays import Array, determinants
from ..base.bounds import bounds_of
from ..base.errors import RbncError
from ..runtime.gdal_state import gdal_errors

Polygons = Sequence[Sequence[Array]]  # each its outer ring and then its holes, (n, 2), not closed

_COMPLAINT = "Cannot join the mask's rings"
_GRAZING = 0.05  # a ring with less of its area on the kept part lies beside that part
_SLIP = 0.1  # of a ring's area, that may lie in loops which run the other way round


def geometry_of(polygons: Polygons) -> ogr.Geometry:
    """A multipolygon of just these vertices, valid or not."""
    wkb = [struct.pack("<BII", 1, ogr.wkbMultiPolygon, len(polygons))]
    for rings in polygons:
        wkb.append(struct.pack("<BII", 1, ogr.wkbPolygon, len(rings)))
        for ring in rings:
            closed = np.vstack([ring, ring[:1]]).astype("<f8")
            wkb += [struct.pack("<I", len(closed)), closed.tobytes()]
    return ogr.CreateGeometryFromWkb(b"".join(wkb))


def polygons_of(shape: ogr.Geometry) -> tuple[tuple[Array, ...], ...]:
    """Its areas. An overlay may give lines and points as well."""
    parts = [shape.GetGeometryRef(index) for index in range(shape.GetGeometryCount())]
    if shape.GetGeometryName() != "POLYGON":
        return tuple(polygon for part in parts for polygon in polygons_of(part))
    if shape.IsEmpty():
        return ()
    return (tuple(np.array(ring.GetPoints())[:-1, :2] for ring in parts),)


def made_valid(polygons: Polygons) -> Polygons:
    """What lies in any polygon, but not in that one's holes. Valid ones keep their vertices."""
    with gdal_errors(_COMPLAINT):
        if geometry_of(polygons).IsValid():
            return polygons
        parts = (
            _enclosed(outer).Difference(_union(map(_enclosed, holes)))
            if holes
            else _enclosed(outer)
            for outer, *holes in polygons
        )
        return polygons_of(_union(parts))


def with_rings(polygons: Polygons, rings: Sequence[Array]) -> Polygons:
    """The valid `polygons`, with each of the `rings` in turn cut out or added.

    A ring cuts if it lies on what is kept so far, also in part, as one round a legend in the map's
    corner does. It adds if it lies beside that, or takes in most of it and more.
    """
    with gdal_errors(_COMPLAINT):
        steps = [(geometry_of([polygon]), True) for polygon in polygons]
        boxes = np.array([bounds_of(ring) for ring in (*(each[0] for each in polygons), *rings)])
        for ring in rings:
            shape, box, earlier = _enclosed(ring), boxes[len(steps)], boxes[: len(steps)]
            near = ((earlier[:, :2] < box[2:]) & (earlier[:, 2:] > box[:2])).all(axis=1)
            kept = _outcome([steps[index] for index in np.flatnonzero(near)])
            shared = _area(kept.Intersection(shape))
            share = shared / _area(shape)
            cuts = share > 1 - _GRAZING or (share > _GRAZING and shared < _area(kept) / 2)
            steps.append((shape, not cuts))
        # GEOS starts each ring where it likes. One that is left whole stays as it was drawn.
        drawn = {_edges(ring): ring for each in (*polygons, rings) for ring in each}
        outcome = polygons_of(_outcome(steps))
        return [[drawn.get(_edges(ring), ring) for ring in polygon] for polygon in outcome]


def mended(shape: ogr.Geometry) -> ogr.Geometry:
    """All that polygons enclose which overlap or cross themselves, as a model's fold makes them."""
    parts = (geometry_of([rings]) for rings in polygons_of(shape))
    return _union(each for part in parts for each in (part.MakeValid(), part.Buffer(0)))


def hull_of(positions: Array) -> ogr.Geometry:
    return geometry_of([[np.tile(positions, (3, 1))]]).ConvexHull()  # a ring needs three


def _enclosed(ring: Array) -> ogr.Geometry:
    """The area within a ring, which may go round twice, or overshoot where it closes."""
    shape = geometry_of([[ring]])
    if shape.IsValid():
        return shape
    shape, centred = mended(shape), ring - ring[0]
    swept = abs(determinants(np.stack([centred, np.roll(centred, -1, axis=0)], axis=1)).sum()) / 2
    if swept > (1 - _SLIP) * _area(shape) > 0:
        return shape
    # Corners in another order, such as row by row, have one meaning if none points inwards.
    hull = polygons_of(hull_of(ring))
    if hull and len(hull[0][0]) == len(np.unique(ring, axis=0)):
        return geometry_of(hull)
    fault = "crosses itself" if hull else "encloses nothing"
    raise RbncError(
        f"The mask's ring from ({ring[0, 0]:.10g}, {ring[0, 1]:.10g}) {fault}. Give its corners "
        "in order, once round the part."
    )


def _edges(ring: Array) -> tuple[int, frozenset[frozenset[complex]]]:
    """The same wherever the ring starts, and whichever way round it runs."""
    corners = (ring @ [1, 1j]).tolist()
    return len(ring), frozenset(map(frozenset, zip(corners, [*corners[1:], corners[0]])))


def _outcome(steps: Sequence[tuple[ogr.Geometry, bool]]) -> ogr.Geometry:
    """Of shapes that each add, or else cut."""
    kept = geometry_of([])
    for adds, run in groupby(steps, lambda step: step[1]):
        shapes = [shape for shape, _adds in run]
        kept = _union([kept, *shapes]) if adds else kept.Difference(_union(shapes))
    return kept


def _union(shapes: Iterable[ogr.Geometry]) -> ogr.Geometry:
    parts = geometry_of([polygon for shape in shapes for polygon in polygons_of(shape)])
    return parts.UnionCascaded() if parts.GetGeometryCount() > 1 else parts


def _area(shape: ogr.Geometry) -> float:
    return float(geometry_of(polygons_of(shape)).GetArea())
