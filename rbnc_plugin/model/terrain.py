"""What a model that was fitted with a DEM, or in a flight, knows about the ground."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, as_points, lengths
from ..engine.geometric.planes import Plane
from ..engine.terrain.horizon import Shadows
from ..engine.terrain.view import DemRecord, TerrainTransform


@dataclass(frozen=True, eq=False)
class Terrain:
    """A model's `terrain`.

    Work on many positions goes through *ground* positions: metres east, north and up from a place
    among the control points. The way there from the target is smooth, and may be interpolated.
    """

    _plane: Plane
    _transform: TerrainTransform

    @property
    def files(self) -> tuple[str, ...]:
        """The DEM's files on disk, which no output may replace."""
        return self._transform.view.dem_files

    @property
    def is_dem(self) -> bool:
        """False for the ground that a flight gave, which the model itself holds."""
        return isinstance(self._transform.view.dem, DemRecord)

    @property
    def cell(self) -> float:
        """The shorter side of the DEM's cells, in metres."""
        return self._transform.view.surface.cell

    def heights(self, xy: Any) -> Array:
        """(n,) metres at the target positions `xy`; NaN outside the DEM and in its holes."""
        surface = self._transform.view.surface
        return surface.grid(surface.to_cells(self.to_ground(xy)))

    def visible(self, xy: Any) -> Array:
        """(n,) bool: whether nothing stands between the sensor and the target positions `xy`."""
        view, ground = self._transform.view, self.drape(self.to_ground(xy))
        return lengths(view.hits(view.sensor(ground)) - ground) < self.cell / 2

    def resolution(self, xy: Any) -> Array:
        """(n,) metres across the line of sight that a source unit covers at the targets `xy`."""
        slopes = self._transform.view.sensor.slopes(self.drape(self.to_ground(xy)))
        return np.sqrt(2 / (slopes**2).sum(axis=(1, 2)))

    def to_ground(self, xy: Any) -> Array:
        """The (n, 2) metres east and north of the target positions `xy`."""
        with np.errstate(all="ignore"):
            return self._transform.view.to_ground(self._plane.from_target(as_points(xy)))

    def to_target(self, ground: Array) -> Array:
        """The (n, 2) target positions of `ground` positions."""
        return self._plane.to_target(self._transform.view.to_ground.inverse(ground[:, :2]))

    def drape(self, metres: Array) -> Array:
        """The (n, 3) ground positions on the DEM at (n, 2) `metres` east and north."""
        return self._transform.view.surface.drape(metres)

    def project(self, ground: Array) -> Array:
        """Where the sensor alone puts (n, 3) `ground` positions in the source."""
        return self._transform.view.sensor(ground)

    def uncorrect(self, projected: Array) -> Array:
        """The source positions of `projected` ones: the correction, undone. It is smooth."""
        return self._transform.uncorrect(projected)

    def on_level(self, source: Array, height: float | None = None) -> Array:
        """The (n, 2) metres at which the rays of `source` positions meet level ground.

        `height` is that ground's, by default about the control points'. NaN is the sky.
        """
        sensor = self._transform.view.sensor
        viewpoints, directions = sensor.rays(self._transform.in_image(source))
        height = sensor.units.origin[2] if height is None else height
        with np.errstate(all="ignore"):
            distances = (height - viewpoints[:, 2:]) / directions[:, 2:]
        return np.where(distances > 0, viewpoints + distances * directions, np.nan)[:, :2]

    def shadows(self, ground: Array, spacing: float) -> Shadows:
        """What is hidden in the area of `ground` positions, sampled every `spacing` metres.

        They must lie together, and one of them in front of the sensor.
        """
        view, some = self._transform.view, ground[:: len(ground) // 200 + 1]
        distances = lengths(view.sensor.units.image.apply(view.sensor(some)))
        middle = some[np.nan_to_num(distances, nan=np.inf).argmin()]
        viewpoint = view.sensor.rays(view.sensor(middle[None]))[0][0]
        return Shadows.around(view.surface, viewpoint, ground, spacing)
