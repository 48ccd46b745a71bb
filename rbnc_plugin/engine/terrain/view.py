"""A sensor and a surface together: a geometric model between the source and the plane."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...base.arrays import Array, determinants, jacobians, lengths, solve_pairs
from ...base.bounds import Bounds
from ..geometric import Affine, Geometry
from ..sample import Sample
from ..scaling import Scaling
from ..transform import Transform
from .chart import Chart
from .rays import first_hits
from .sensor import Sensor
from .surface import Surface
from .tied_ground import TiedGround

# A field that the model file leaves out, and that `load` fills once it has the DEM.
ATTACHED = {"saved": False}
NOT_YET: Any = None


@dataclass(frozen=True, eq=False)
class DemRecord:
    """What a model keeps of its DEM: enough to read it as the fit did, and to know it again."""

    origin: Array  # the target position from which metres count
    bounds: Bounds  # of the surface
    unit: float  # the metres in one of its units of height
    cell: float  # metres; a finer DEM is averaged to this
    probes: Array  # (k, 3) places on the surface
    tolerance: float  # metres by which the same DEM, resampled, may differ there


@dataclass(frozen=True, eq=False)
class View(Geometry):
    """From the source along the sensor's ray to the surface; and back, by the sensor's formula."""

    start_sensor: Sensor  # with any coefficients: see `sensor`
    to_ground: Chart  # from the plane to metres east and north
    dem: DemRecord | TiedGround
    surface: Surface = field(default=NOT_YET, metadata=ATTACHED)
    dem_files: tuple[str, ...] = field(default=(), metadata=ATTACHED)

    label = "three-dimensional"
    minimum = 0
    linear = False

    @cached_property
    def sensor(self) -> Sensor:
        """With this model's coefficients."""
        return replace(self.start_sensor, coefficients=self.coefficients)

    @classmethod
    def start(cls, sample: Sample) -> Geometry:
        raise NotImplementedError("A view needs heights: see `fit_terrain`.")

    def hits(self, source: Array, polished: bool = True) -> Array:
        """(n, 3): the ground that image positions show. Unpolished, RPCs miss by a hair."""
        with np.errstate(all="ignore"):
            hits, aims = first_hits(self.surface, *self.sensor.rays(source)), source.copy()
            for _ in range(3 * polished):  # the rays of RPCs are not quite straight
                misses = source - self.sensor(hits)
                rows = np.flatnonzero(lengths(misses) > 1e-10 * self.sensor.units.image.scale[0])
                if not len(rows):
                    break
                aims[rows] += misses[rows]
                hits[rows] = first_hits(self.surface, *self.sensor.rays(aims[rows]))
        return hits

    def evaluate(self, unit: Array) -> Array:
        return self.target_scaling.apply(self(self.source_scaling.undo(unit)))

    def __call__(self, source: Array) -> Array:
        """(n, 2) positions; NaN for the sky, and for ground that the DEM lacks."""
        return self.to_ground.inverse(self.hits(source)[:, :2])

    def ground(self, target: Array) -> Array:
        """(n, 3): the surface at positions in the plane."""
        return self.surface.drape(self.to_ground(target))

    def rough_inverse(self, target: Array) -> Array:
        """Exact; and also for hidden ground, which lies behind whatever hides it."""
        return self.sensor(self.ground(target))

    def derivatives(self, unit: Array) -> Array:
        """A change in the image moves the ray, and its hit slides along the slope."""
        target = self(self.source_scaling.undo(unit))
        slopes = jacobians(self.rough_inverse, target, self.target_scaling.scale[0])
        design = np.moveaxis(self.sensor.design(self.ground(target)), -1, 0)
        return -np.moveaxis(solve_pairs(slopes, design), 0, -1) / self.target_scaling.scale[0]

    def describe(self) -> tuple[str, dict[str, float]]:
        return self.sensor.describe()


def identity(scaling: Scaling) -> Geometry:
    """The geometric model of a fit within the image, where the sensor has left nothing to do."""
    return Affine(scaling, scaling, np.array([0.0, 1, 0, 0, 0, 1]))


@dataclass(frozen=True, eq=False)
class TerrainTransform(Transform):
    """Corrections in the image, then a `View`. Where a ridge hides ground, it jumps."""

    @property
    def view(self) -> View:
        return next(stage for stage in self.stages if isinstance(stage, View))

    @cached_property
    def in_image(self) -> Transform:
        """From the source to where the sensor's formula puts the same ground."""
        return Transform((*self.stages[:-1], identity(self.view.source_scaling)), self.anchors)

    @cached_property
    def orientation(self) -> float:
        view = self.view
        slopes = jacobians(view.rough_inverse, view(self.anchors), view.target_scaling.scale[0])
        return -1.0 if np.nansum(np.sign(determinants(slopes))) < 0 else 1.0

    def folds(self, bounds: Bounds, nodes: int = 64) -> Array:
        return self.in_image.folds(bounds, nodes)

    def inverse(self, target: Array, start: Array | None = None) -> Array:
        with np.errstate(all="ignore"):
            return self.uncorrect(self.view.rough_inverse(target), start)

    def uncorrect(self, projected: Array, start: Array | None = None) -> Array:
        """The source positions of those that the sensor's formula gives."""
        return self.in_image.inverse(projected, start) if self.corrected else projected
