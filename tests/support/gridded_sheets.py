"""Scans of made-up topographic sheets, with a frame along the graticule and a printed grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
import rbnc
from osgeo import ogr
from rbnc.rbnc_plugin.coordinates.crs import in_crs, spatial_reference, to_wkt

UP = np.array([1, -1])


@dataclass(frozen=True)
class Quad:
    box: tuple = (9.0, 47.0, 9.25, 47.125)  # west, south, east, north
    drawn_in: str = "EPSG:32632"
    grid_crs: str = "EPSG:32632"
    step: tuple = (2000, 2000)
    style: str = "lines"  # or "crosses", "dotted" or "none"
    width: int = 1200
    turn: float = 1.0  # degrees
    warp: float = 2.0  # pixels, by which the paper is distorted
    seed: int = 0

    @property
    def corners(self):
        """In degrees, clockwise from the north-west."""
        west, south, east, north = self.box
        return np.array([(west, north), (east, north), (east, south), (west, south)])

    @cached_property
    def _layout(self):
        edge = np.vstack(np.linspace(self.corners, np.roll(self.corners, -1, axis=0), 9))
        turned = (self._projected(edge, 4326) @ [1, -1j]) * np.exp(1j * np.radians(self.turn))
        low = turned.real.min() + 1j * turned.imag.min()
        scale = 0.8 * self.width / np.ptp(turned.real)
        return low, scale, round(scale * np.ptp(turned.imag) + 0.2 * self.width)

    def _projected(self, xy, crs):
        return in_crs(np.asarray(xy, float), to_wkt(crs), to_wkt(self.drawn_in))

    def pixels(self, xy, crs=4326):
        """Where places lie on the scan, as (column, row)."""
        low, scale, _ = self._layout
        turned = (self._projected(xy, crs) @ [1, -1j]) * np.exp(1j * np.radians(self.turn))
        flat = (turned - low) * scale + 0.1 * self.width * (1 + 1j)
        x, y = 5 * flat.real / self.width, 5 * flat.imag / self.width
        bent = flat + self.warp * (
            np.sin(y + self.seed) * np.cos(0.7 * x) + 1j * np.sin(x + 0.5 * y)
        )
        return np.column_stack([bent.real, bent.imag])

    def points(self, xy=None, crs=4326, off=0):
        """Control points at these places, by default the corners, clicked `off` pixels away."""
        xy = self.corners if xy is None else np.asarray(xy, float)
        return rbnc.ControlPoints.of((self.pixels(xy, crs) + off) * UP, xy, crs)

    def misses(self, points):
        """How many pixels each lies from where its target was drawn."""
        return np.hypot(*(points.source * UP - self.pixels(points.target, points.crs)).T)

    def error(self, model):
        """The mean of the pixels by which a model misplaces the sheet."""
        places = np.random.default_rng(0).uniform(self.box[:2], self.box[2:], (50, 2))
        found = model.inverse(in_crs(places, to_wkt(4326), model.crs)) * UP
        return np.hypot(*(found - self.pixels(places)).T).mean()

    def scan(self):
        """(rows, columns) of bytes."""
        ndimage = pytest.importorskip("scipy.ndimage")
        rng, shape = np.random.default_rng(self.seed), (self._layout[2], self.width)
        ring = np.vstack(np.linspace(self.corners, np.roll(self.corners, -1, 0), 300, axis=1))
        frame = self._ink(shape, self.pixels(ring))
        inside = ndimage.binary_fill_holes(frame > 0.2)
        hills = ndimage.zoom(rng.normal(size=np.add(shape, 120) // 60), 60)[: shape[0], : shape[1]]
        contours = np.abs(hills * 3 % 1 - 0.5) / (3 * np.hypot(*np.gradient(hills)) + 1e-6)
        drawn = 0.4 * np.clip(1 - contours, 0, 1)
        if self.style != "none":
            drawn = np.maximum(drawn, 0.7 * self._grid(shape, ring))
        ink = np.maximum(drawn * inside, frame)
        return (255 * (0.92 - 0.8 * ink + rng.normal(0, 0.01, shape))).clip(0, 255).astype(np.uint8)

    def _grid(self, shape, ring):
        places = in_crs(ring, to_wkt(4326), to_wkt(self.grid_crs))
        first, last = (
            np.floor(places.min(axis=0) / self.step),
            np.ceil(places.max(axis=0) / self.step),
        )
        ink = np.zeros(shape)
        for axis in 0, 1:
            along = np.linspace(
                first[1 - axis], last[1 - axis], 40 * int(last[1 - axis] - first[1 - axis]) + 1
            )
            for value in np.arange(first[axis], last[axis] + 1):
                line = np.column_stack([np.full(len(along), value), along])[:, :: 1 - 2 * axis]
                shown = np.abs(along - along.round()) < (0.11 if self.style == "crosses" else 1)
                pixels = self.pixels(line * self.step, self.grid_crs)
                ink = np.maximum(
                    ink,
                    self._ink(
                        shape, np.where(shown[:, None], pixels, np.nan), self.style == "dotted"
                    ),
                )
        return ink

    @staticmethod
    def _ink(shape, path, dotted=False):
        """A line about 1.5 pixels wide along (n, 2) pixels; NaN breaks it."""
        fine = np.linspace(path[:-1], path[1:], 24, endpoint=False, axis=1).reshape(-1, 2)
        lengths = np.nan_to_num(np.hypot(*np.gradient(fine, axis=0).T))
        kept = (lengths > 0) & (lengths.cumsum() % 6 < (2 if dotted else 6))
        (x, y), ink = (fine[kept] - 0.5).T, np.zeros(shape)
        for column, row in (
            np.add(np.floor([x, y]).astype(int), [[a], [b]])
            for a in range(-1, 3)
            for b in range(-1, 3)
        ):
            on = (column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0])
            weights = 0.55 * lengths[kept] * np.exp(-((column - x) ** 2 + (row - y) ** 2) / 0.9)
            np.add.at(ink, (row[on], column[on]), weights[on])
        return ink.clip(0, 1)


def write_index(path, footprints, crs=4326):
    """A GeoPackage with the field "sheet". A footprint is a ring, or a list of them."""
    path.unlink(missing_ok=True)
    store = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = store.CreateLayer("index", crs and spatial_reference(to_wkt(crs)), ogr.wkbMultiPolygon)
    kinds = {str: ogr.OFTString, int: ogr.OFTInteger, float: ogr.OFTReal}
    layer.CreateField(ogr.FieldDefn("sheet", kinds[type(next(iter(footprints)))]))
    for name, rings in footprints.items():
        feature = ogr.Feature(layer.GetLayerDefn())
        feature["sheet"] = name
        parts = np.reshape(rings, (-1, 1, 4, 2)).astype(float)
        feature.SetGeometry(ogr.CreateGeometryFromWkt(rbnc.Mask(tuple(map(tuple, parts))).wkt))
        layer.CreateFeature(feature)
    return path
