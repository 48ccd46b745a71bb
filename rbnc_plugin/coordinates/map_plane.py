"""The projection that a map was drawn in, as the plane of a fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.arrays import Array, Mapping
from ..base.errors import RbncError
from ..engine.geometric.planes import Degrees, Flat, Globe


@dataclass(frozen=True, eq=False)
class MapPlane:
    """The targets' longitude and latitude, put through the projection of `map_crs`.

    No datum shift is made. It would be all but constant over a sheet, so the fit takes it up, and
    the model does not depend on the grids or the project of whoever uses it.
    """

    crs: str  # the targets', as WKT
    map_crs: str
    grid: Flat | Degrees  # from the coordinates of `map_crs` to the plane
    middle: float | None  # the central longitude, if the targets are in degrees

    def from_target(self, target: Array) -> Array:
        return self.grid.from_target(self._ways[0](target))

    def to_target(self, plane: Array) -> Array:
        target = self._ways[1](self.grid.to_target(plane))
        if self._globe is None or self.middle is None:
            return target
        return self._globe.near(target, self.middle)

    @cached_property
    def _globe(self) -> Globe | None:
        from .crs import globe_of  # a model loads without GDAL

        return globe_of(self.crs)

    @cached_property
    def _ways(self) -> tuple[Mapping, Mapping]:
        (to_globe, from_globe), (map_to_globe, globe_to_map) = map(
            _globe_ways, (self.crs, self.map_crs)
        )
        return lambda xy: globe_to_map(to_globe(xy)), lambda xy: from_globe(map_to_globe(xy))


def _globe_ways(crs: str) -> tuple[Mapping, Mapping]:
    """To and from radians east of Greenwich and north of the equator, on the CRS's own datum."""
    from .crs import crs_name, reprojection, spatial_reference, to_wkt

    reference = spatial_reference(crs)
    if not (reference.IsProjected() or reference.IsGeographic()):
        raise RbncError(
            f"{crs_name(crs)} is not tied to the globe, so the fit cannot work in the map's own "
            "projection."
        )
    base = reference.CloneGeogCS()
    unit, meridian = base.GetAngularUnits(), np.radians(float(base.GetAttrValue("PRIMEM", 1) or 0))
    there, back = reprojection(crs, str(to_wkt(base))), reprojection(str(to_wkt(base)), crs)
    return lambda xy: there(xy) * unit + (meridian, 0), lambda xy: back((xy - (meridian, 0)) / unit)
