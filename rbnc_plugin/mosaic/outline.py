"""A sheet's outline on the map, and how deep within it each pixel of the output lies."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from osgeo import ogr

from ..coordinates.mask import Mask
from ..coordinates.mask_input import polygons_in
from ..engine.arrays import Array, Bounds, blockwise, grid_over
from ..raster.patches import Window
from ..raster.placement import Placement
from ..runtime.gdal_errors import gdal_errors

_PIECES = 48  # along the image's longer side, so that edges bend with the model
_MOST_VERTICES = 600
_CELLS = 48  # of a depth map, each way


def outline_of(placement: Placement, extent: Bounds) -> Mask:
    """What is kept of the image, in the output's CRS. It ends at `extent`, short of a horizon."""
    with gdal_errors("Cannot trace its outline"):
        kept = _box((0, 0, placement.size[0], placement.size[1]))
        if placement.mask is not None:
            kept = kept.Intersection(geometry_of(placement.mask))
        pixels = _as_mask(_simplified(kept)).densified(placement.size.max() / _PIECES)
        landed = placement.forward(pixels.vertices)
        if np.isfinite(landed).all():
            shape = geometry_of(pixels.mapped(placement.forward))
        else:  # a horizon or the edge of a DEM crosses the image
            mesh = placement.mesh(_PIECES).reshape(-1, 2)
            landed = np.vstack([landed, placement.forward(mesh[pixels.contains(mesh)])])
            shape = geometry_around(landed[np.isfinite(landed).all(axis=1)])
        shape = shape.Intersection(_box(extent))
        return _as_mask(shape if shape.GetArea() else _box(extent))


def touches(outline: Mask, extent: Bounds) -> bool:
    with gdal_errors("Cannot compare an outline with the extent"):
        return bool(geometry_of(outline).Intersection(_box(extent)).GetArea())


def geometry_of(mask: Mask) -> ogr.Geometry:
    """A valid geometry, also of polygons that overlap or cross themselves."""
    union = ogr.Geometry(ogr.wkbMultiPolygon)
    for polygon in mask.polygons:
        part = ogr.CreateGeometryFromWkt(Mask((polygon,)).wkt)
        part = ogr.ForceToMultiPolygon(part.MakeValid().Buffer(0))
        for index in range(part.GetGeometryCount()):
            union.AddGeometry(part.GetGeometryRef(index))
    return union.UnionCascaded() if union.GetGeometryCount() > 1 else union


def geometry_around(positions: Array) -> ogr.Geometry:
    line = ogr.Geometry(ogr.wkbLineString)
    for x, y in positions.tolist():
        line.AddPoint_2D(x, y)
    return line.ConvexHull()


def _box(bounds: Bounds) -> ogr.Geometry:
    return geometry_around(grid_over(bounds, 2, 2))


def _simplified(pixels: ogr.Geometry) -> ogr.Geometry:
    """Within a quarter of a pixel, or as near as a few hundred vertices can come."""
    for tolerance in 0.25 * 2.0 ** np.arange(8):
        simpler = pixels.SimplifyPreserveTopology(tolerance)
        if simpler.WkbSize() <= 16 * _MOST_VERTICES:
            break
    return simpler


def _as_mask(shape: ogr.Geometry) -> Mask:
    areas = ogr.ForceToMultiPolygon(shape.Buffer(0))  # an intersection may hold lines too
    return Mask.of(polygons_in(json.loads(areas.ExportToJson(["SIGNIFICANT_FIGURES=17"]))))


@dataclass(frozen=True, eq=False)
class DepthMap:
    """The distance to a sheet's outline, in pixels of the output. It is negative outside."""

    window: Window  # of the output
    nodes: Array  # (rows, columns) distances, from one corner of the window to the other

    @classmethod
    def of(cls, outline: Mask, window: Window) -> DepthMap:
        """`outline` is in the output's pixels."""
        outline = outline.mapped(lambda pixels: pixels - window[:2])
        starts = outline.vertices.astype(np.float32)
        edges = np.vstack([np.roll(ring, -1, axis=0) - ring for ring in outline.rings])
        (dx, dy), squares = edges.T.astype(np.float32), np.square(edges).sum(axis=1) + 1e-9
        squares = squares.astype(np.float32)

        def distances(places: Array) -> Array:
            x, y = (places[:, axis, None].astype(np.float32) - starts[:, axis] for axis in (0, 1))
            along = np.clip((x * dx + y * dy) / squares, 0, 1)
            return np.sqrt((np.square(x - along * dx) + np.square(y - along * dy)).min(axis=1))

        places = grid_over((0, 0, window.columns, window.rows), _CELLS + 1, _CELLS + 1)
        depths = blockwise(distances, places, len(starts))
        depths[~outline.contains(places)] *= -1
        return cls(window, depths.reshape(_CELLS + 1, _CELLS + 1))

    def over(self, window: Window) -> Array:
        """(rows, columns) depths of the pixels in a window of the output."""
        x, y = window.centres()
        lines = _between(self.nodes.T, (x - self.window.column) / self.window.columns)
        return _between(np.ascontiguousarray(lines.T), (y - self.window.row) / self.window.rows)


def _between(rows: Array, shares: Array) -> Array:
    """Rows at the given shares of the way from the first of `rows` to the last."""
    first = np.clip((shares * _CELLS).astype(int), 0, _CELLS - 1)
    rest = (shares * _CELLS - first).astype(np.float32)[:, None]
    return rows[first] + np.diff(rows, axis=0)[first] * rest
