"""A sheet's outline on the map, and how deep within it each pixel of the output lies."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from osgeo import gdal, ogr

from ...base.arrays import Array, blockwise, lengths
from ...base.bounds import Bounds, grid_over
from ...coordinates.mask import Mask
from ...coordinates.polygons import geometry_of, hull_of, mended, polygons_of
from ...raster.bands import Bands
from ...raster.patches import Window
from ...raster.placement import Placement
from ...raster.resample import Reader
from ...runtime.gdal_state import gdal_errors

_PIECES = 48  # along the image's longer side, so that edges bend with the model
_MOST_VERTICES = 600
_CELLS = 48  # of a depth map, each way


def outline_of(placement: Placement, extent: Bounds) -> Mask:
    """What is kept of the image, in the output's CRS. It ends at `extent`, short of a horizon."""
    with gdal_errors("Cannot trace its outline"):
        kept = _box(Bounds(0, 0, *placement.size))
        if placement.mask is not None:
            kept = kept.Intersection(_geometry(placement.mask))
        pixels = Mask.of(polygons_of(_simplified(kept))).densified(placement.size.max() / _PIECES)
        landed = placement.forward(pixels.vertices)
        if np.isfinite(landed).all():
            shape = _geometry(pixels.mapped(placement.forward))
        else:  # a horizon or the edge of a DEM crosses the image
            mesh = placement.mesh(_PIECES).reshape(-1, 2)
            landed = np.vstack([landed, placement.forward(mesh[pixels.contains(mesh)])])
            shape = hull_of(landed[np.isfinite(landed).all(axis=1)])
        shape = shape.Intersection(_box(extent))
        return Mask.of(polygons_of(shape) or polygons_of(_box(extent)))


def touches(outline: Mask, extent: Bounds) -> bool:
    with gdal_errors("Cannot compare an outline with the extent"):
        return bool(_geometry(outline).Intersection(_box(extent)).GetArea())


def _geometry(mask: Mask) -> ogr.Geometry:
    return mended(geometry_of(mask.polygons))


def _box(bounds: Bounds) -> ogr.Geometry:
    return hull_of(grid_over(bounds, 2, 2))


def _simplified(pixels: ogr.Geometry) -> ogr.Geometry:
    """Within a quarter of a pixel, or as near as a few hundred vertices can come."""
    for tolerance in 0.25 * 2.0 ** np.arange(8):
        simpler = pixels.SimplifyPreserveTopology(tolerance)
        if simpler.WkbSize() <= 16 * _MOST_VERTICES:
            break
    return simpler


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


_ROW = 1 << 30  # a pixel is one number: its row times this, plus half of this, plus its column
_NEIGHBOURS = np.array([-1, 1, -_ROW, _ROW, -_ROW - 1, -_ROW + 1, _ROW - 1, _ROW + 1])
_MOST_PIXELS = 1_000_000


class CollarlessReader(Reader):
    """Reads a sheet as if its picture went on for `reach` pixels beyond the `mask`, in pixels."""

    def __init__(self, dataset: gdal.Dataset, bands: Bands, mask: Mask, reach: float) -> None:
        super().__init__(dataset, bands)
        self._outer, self._inner = _rim(mask, math.ceil(reach) + 1)  # one more for corners

    def read(self, window: Window) -> Array:
        planes = np.require(super().read(window), requirements="W")
        here = slice(*np.searchsorted(self._outer[1], (window.row, window.row + window.rows)))
        corner, size = np.array(window).reshape(2, 2, 1)
        outer, inner = self._outer[:, here] - corner, self._inner[:, here] - corner
        read = ((outer >= 0) & (outer < size) & (inner >= 0) & (inner < size)).all(axis=0)
        planes[:, outer[1, read], outer[0, read]] = planes[:, inner[1, read], inner[0, read]]
        return planes


def _rim(mask: Mask, rings: int) -> tuple[Array, Array]:
    """The (2, n) columns and rows of the pixels outside, row by row, and of one inside for each."""
    length = sum(lengths(ring - np.roll(ring, 1, axis=0)).sum() for ring in mask.rings)
    columns, rows = np.floor(mask.densified(max(length / _MOST_PIXELS, 1)).vertices).T
    on_edge = (rows.astype(np.int64) * _ROW + columns.astype(np.int64)) + _ROW // 2
    seen = _spread(on_edge, np.append(0, _NEIGHBOURS))[0]
    front = donors = seen = seen[mask.contains(_centres(seen))]
    outer, inner = [], []
    for _ring in range(min(rings, max(int(_MOST_PIXELS / length), 1))):
        reached, origins = _spread(front, _NEIGHBOURS)
        new = np.flatnonzero(~np.isin(reached, seen, assume_unique=True))
        new = new[~mask.contains(_centres(reached[new]))]
        seen, front, donors = np.append(front, reached[new]), reached[new], donors[origins[new]]
        outer.append(front)
        inner.append(donors)
    order = np.argsort(np.concatenate(outer), kind="stable")
    first, second = (np.floor(_centres(np.concatenate(each)[order])) for each in (outer, inner))
    return first.T.astype(int), second.T.astype(int)


def _spread(pixels: Array, steps: Array) -> tuple[Array, Array]:
    """The pixels that the `steps` lead to, each once, and the index of the one that got there."""
    reached, first = np.unique(steps[:, None] + pixels, return_index=True)
    return reached, first % max(len(pixels), 1)


def _centres(pixels: Array) -> Array:
    rows, columns = np.divmod(pixels, _ROW)
    return np.column_stack([columns - _ROW // 2, rows]) + 0.5
