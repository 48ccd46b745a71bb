"""A scan turned and bent by a rough model, so that its grid runs along the rows and columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, jacobians, lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.sampling import between_rows, bilinear
from ..coordinates.crs import crs_name, globe_of, in_crs
from ..coordinates.mask import Mask
from ..model.model import Model
from .scan import Scan

_MESH = 49  # nodes along a side
_BEYOND = 0.03  # of the map's size: room for a crossing on the neatline, however rough the model


@dataclass(frozen=True, eq=False)
class GridView:
    """*Places* are coordinates in the grid's CRS, and *pixels* are GDAL's (pixel, line)."""

    scan: Scan
    area: Mask  # the map, in pixels
    bounds: Bounds  # of the places
    mesh: Array  # (2, rows, columns): the pixels of evenly spaced places over `bounds`
    scale: Array  # (2,): pixels for a unit along each axis

    @classmethod
    def of(cls, scan: Scan, area: Mask, rough: Model, crs: str | None) -> GridView:
        inner = grid_over(area.bounds, 9, 9)
        pixels = np.vstack([area.densified(area.bounds.size.max() / 16).vertices, inner[40]])
        places = in_crs(rough.forward(scan.frame.from_pixels(pixels)), rough.crs, crs)
        if crs and (globe := globe_of(crs)) and crs != rough.crs:
            places = globe.near(places, places[-1, 0])
        if np.isnan(places[-1]).any():
            name = crs_name(crs) if crs else "its coordinates"
            raise RbncError(f"By its points, the sheet lies where {name} has no place.")

        def to_pixels(xy: Array) -> Array:
            return scan.frame.to_pixels(rough.inverse(in_crs(xy, crs, rough.crs)))

        bounds = bounds_of(places[np.isfinite(places[:, 0])]).padded(_BEYOND)
        mesh = to_pixels(grid_over(bounds, _MESH, _MESH)).T.reshape(2, _MESH, _MESH)
        slopes = jacobians(to_pixels, places[-1:], 1e3 * bounds.size.max())[0]
        return cls(scan, area, bounds, np.ascontiguousarray(mesh), lengths(slopes.T))

    @property
    def size(self) -> float:
        """The map's longer side, in pixels."""
        return float(self.area.bounds.size.max())

    def pixels(self, places: Array) -> Array:
        """Where the rough model puts (..., 2) places; NaN beyond `bounds`."""
        x, y = np.moveaxis((places - self.bounds.low) / self.bounds.size * (_MESH - 1), -1, 0)
        return np.stack([bilinear(plane, x, y) for plane in self.mesh], axis=-1)

    def slopes(self, places: Array) -> Array:
        """(..., 2, 2): the pixels' change with each coordinate of the places."""
        steps = 0.002 * self.size / self.scale
        changes = [self.pixels(places + way) - self.pixels(places - way) for way in np.diag(steps)]
        return np.stack(changes, axis=-1) / (2 * steps)

    def on_map(self, pixels: Array, margin: float) -> tuple[Array, Array]:
        """Which of (..., 2) pixels lie within `margin` of the map, and which of its edge."""
        beside = pixels[..., None, :] + margin * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        inside = self.area.contains(beside.reshape(-1, 2)).reshape(beside.shape[:-1])
        near = np.asarray(inside.any(axis=-1))
        return near, near & ~inside.all(axis=-1)

    def picture(self, longest: int) -> tuple[Array, Array]:
        """The brightness, with rows from the south; and a value's size in the grid's units.

        The first value lies on the low corner of `bounds`. Off the image it is that of paper.
        """
        scan = self.scan.reduced(longest * self.scan.size.max() / self.size)
        units = np.maximum(scan.step / self.scale, self.bounds.size / (1.6 * longest))
        columns, rows = (
            np.arange(0, _MESH - 1, step) for step in units / self.bounds.size * (_MESH - 1)
        )
        wide = [between_rows(plane.T.astype(np.float32), columns).T for plane in self.mesh]
        strips = np.array_split(rows, len(rows) // 32 + 1)  # they stay in the processor's cache
        values = np.vstack([scan.at(*(between_rows(p, each) for p in wide)) for each in strips])
        values[np.isnan(values)] = 1
        return values, units
