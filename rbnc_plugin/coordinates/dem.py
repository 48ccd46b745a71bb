"""A DEM: any raster of heights, in any CRS, read only where it is needed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from osgeo import gdal, osr

from ..base.arrays import Array, Mapping, jacobians
from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..engine.terrain.chart import Chart
from ..engine.terrain.height_grid import HeightGrid
from ..engine.terrain.surface import Surface
from ..runtime.gdal_state import gdal_errors
from ..runtime.raster_file import CacheLimit, name_of, open_raster, raster_files, reading
from .crs import spatial_reference
from .frame import SourceFrame
from .raster_source import raster_frame
from .site import Site, horizontal_crs
from .source_view import defined_crs

FOOT = 0.3048
_UNITS = {"m": 1.0, "met": 1.0, "ft": FOOT, "foo": FOOT, "fee": FOOT}
_UNITS.update(dm=0.1, cm=0.01, cen=0.01, mm=0.001, mil=0.001)
_US_FOOT = 1200 / 3937
_POSSIBLE = -9000, 30_000  # in metres or feet: anything else marks a hole, declared or not
_USUAL_VOIDS = 0.0, -999.0, 9999.0  # which may be true heights too
_HIGHEST_CLIFF = 100  # metres between the sea and the lowest land near it
_AROUND = 2  # windows on each side, in which that land is looked for


@dataclass(frozen=True, eq=False)
class Dem:
    """An open raster whose first band holds heights."""

    dataset: gdal.Dataset
    frame: SourceFrame
    stated_unit: float | None  # the metres in one unit of height, if the file says
    voids: set[float] = field(default_factory=set)  # undeclared marks of holes, as they are met

    @classmethod
    def open(cls, source: Any) -> Dem:
        """`source` is a path, a raster layer or any name that GDAL opens."""
        dataset = open_raster(source)
        frame, band = raster_frame(dataset), dataset.GetRasterBand(1)
        if frame.geotransform is None:
            raise RbncError(f"The DEM {name_of(dataset)} is not georeferenced.")
        if band.GetColorTable() or band.GetColorInterpretation() == gdal.GCI_RedBand:
            raise RbncError(
                f"{name_of(dataset)} is a picture in colours, not a DEM. Choose a raster whose "
                "first band holds heights."
            )
        return cls(dataset, frame, _stated_unit(band, frame.crs))

    @property
    def name(self) -> str:
        return name_of(self.dataset)

    @property
    def files(self) -> tuple[str, ...]:
        """Those on disk, which no output may replace."""
        return tuple(raster_files(self.dataset))

    @property
    def crs(self) -> str | None:
        """Without its heights."""
        crs = defined_crs(self.frame.crs)
        return horizontal_crs(crs) if crs else None

    @property
    def likely_unit(self) -> float:
        """The stated unit; or else feet on a grid in feet, and metres on any other."""
        reference = spatial_reference(self.crs) if self.crs else None
        plan = reference.GetLinearUnits() if reference and not reference.IsGeographic() else 1.0
        return self.stated_unit or (plan if abs(plan - FOOT) < 1e-3 else 1.0)

    def to_cells(self, site: Site, stride: int = 1) -> Mapping:
        """From the site's metres to (pixel, line) in the `grid` of that stride."""
        middle = self.frame.from_pixels(np.array([self.frame.size]) / 2)[0]
        to_map = site.to_crs(self.crs, middle[0])
        return lambda xy: self.frame.to_pixels(to_map(xy)) / stride

    def cell_size(self, site: Site) -> float:
        """The longer side of a cell at the site, in metres."""
        slopes = jacobians(self.to_cells(site), np.zeros((1, 2)), 1e6)[0]
        if not abs(np.linalg.det(np.nan_to_num(slopes))) > 0:
            raise RbncError(f"The control points lie outside the CRS of the DEM {self.name}.")
        return float(np.linalg.norm(np.linalg.inv(slopes), 2))

    def heights(self, site: Site, xy: Array) -> Array:
        """(n,) metres at the site's positions `xy`; NaN where it has none."""
        return self.grid(self.likely_unit)(self.to_cells(site)(xy))

    def grid(self, unit: float, stride: int = 1) -> HeightGrid:
        """Heights in metres, with `stride` cells across and down averaged into one."""
        band, cache = self.dataset.GetRasterBand(1), CacheLimit(self.dataset, megabytes=32)
        scale, offset = band.GetScale() or 1, band.GetOffset() or 0
        nodata, masked = band.GetNoDataValue(), band.GetMaskFlags() & gdal.GMF_PER_DATASET
        lowest, highest = (each * max(FOOT / (self.stated_unit or 1), 1) for each in _POSSIBLE)

        def read(column: int, row: int, columns: int, rows: int) -> Array:
            window = [stride * each for each in (column, row, columns, rows)]
            options = {"resample_alg": gdal.GRIORA_Average} if stride > 1 else {}
            with reading(f"the DEM {self.name}"):
                values = band.ReadAsArray(*window, columns, rows, gdal.GDT_Float32, **options)
                for void in self._voids_in(window, values if stride == 1 else None, nodata):
                    cells = band.ReadAsArray(*window).reshape(rows, stride, columns, stride)
                    values[(cells == void).any(axis=(1, 3))] = np.nan
                if masked:
                    values[band.GetMaskBand().ReadAsArray(*window, columns, rows) == 0] = np.nan
                cache.enforce()
            with np.errstate(all="ignore"):
                if nodata is not None:
                    values[values == np.float32(nodata)] = np.nan
                if (scale, offset) != (1, 0):
                    values = values * np.float32(scale) + np.float32(offset)
                values[(values < lowest) | (values > highest)] = np.nan
            return values if unit == 1 else values * np.float32(unit)

        return HeightGrid(read, band.XSize // stride, band.YSize // stride)

    def _voids_in(
        self, window: list[int], values: Array | None, nodata: float | None
    ) -> list[float]:
        """The usual marks of holes that stand in a window, far from all the ground around them."""
        band = self.dataset.GetRasterBand(1)
        values = (
            band.ReadAsArray(*window, *np.minimum(window[2:], 512).tolist())
            if values is None
            else values
        )
        marks = [mark for mark in _USUAL_VOIDS if mark != nodata and (values == mark).any()]
        if not marks:
            return []
        start, size = np.reshape(window, (2, 2))
        low, high = np.clip(
            [start - _AROUND * size, start + (_AROUND + 1) * size], 0, self.frame.size
        )
        around = band.ReadAsArray(
            *low.tolist(), *(high - low).tolist(), *np.minimum(high - low, 512).tolist()
        )
        ground = np.append(values, around).astype(float)
        ground = ground[~np.isin(ground, [*_USUAL_VOIDS, nodata or 0]) & np.isfinite(ground)]
        cliff = _HIGHEST_CLIFF / self.likely_unit / (band.GetScale() or 1)
        voids = [mark for mark in marks if len(ground) and np.abs(ground - mark).min() > cliff]
        self.voids.update(voids)
        return voids

    def surface(
        self, site: Site, bounds: Bounds, unit: float, stride: int, feedback: Feedback
    ) -> Surface:
        """The ground within `bounds`, which are in the site's metres."""
        to_cells = Chart.of(self.to_cells(site, stride), bounds)
        return Surface.of(self.grid(unit, stride), to_cells, bounds, site.earth_radius, feedback)

    def geoid_height(self, site: Site) -> float | None:
        """What turns its heights into ellipsoidal ones at the site; None if that is unknown."""
        reference = spatial_reference(self.frame.crs) if self.crs and self.frame.crs else None
        if reference is None or reference.GetAxesCount() < 3:
            return None
        if not reference.IsCompound():
            return 0.0
        x, y = site.to_crs(self.crs)(np.zeros((1, 2)))[0].tolist()
        try:
            with gdal_errors("No geoid"):
                operation = osr.CoordinateTransformation(reference, spatial_reference("EPSG:4979"))
                height = operation.TransformPoint(x, y, 0)[2]
        except RbncError:
            return None
        return float(height) if 0 < abs(height) < 200 else None  # without its grid, PROJ adds 0


def _stated_unit(band: gdal.Band, crs: str | None) -> float | None:
    name = (band.GetUnitType() or "").strip().lower()
    if "us" in name and ("ft" in name or "foot" in name or "feet" in name):
        return _US_FOOT
    if name[:3] in _UNITS:
        return _UNITS[name[:3]]
    reference = spatial_reference(crs) if crs else None
    if reference and reference.IsCompound():
        return float(reference.GetTargetLinearUnits("VERT_CS"))
    return None
