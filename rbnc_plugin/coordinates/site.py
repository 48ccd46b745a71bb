"""Metres east and north of one place, in which a fit with a DEM works."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Mapping
from ..base.errors import RbncError
from ..engine.geometric.planes import Tangent
from .crs import crs_name, globe_of, reprojection, spatial_reference, to_wkt
from .source_view import unchanged

_LEVEL = 1e30  # the radius of a world that is a plane


def horizontal_crs(crs: str) -> str:
    """A CRS without its heights, as WKT."""
    reference = spatial_reference(crs)
    reference.DemoteTo2D(None)
    return str(to_wkt(reference))


@dataclass(frozen=True, eq=False)
class Site:
    """The plane that touches the Earth at a place; or, for a local grid, that grid in metres."""

    crs: str | None  # the targets', if it is on the Earth
    origin: Array  # as a target position
    from_target: Mapping
    to_target: Mapping
    earth_radius: float

    @classmethod
    def among(cls, crs: str | None, target: Array) -> Site:
        """In the middle of (n, 2) positions in `crs`. A few wild ones do not move it."""
        globe = globe_of(crs) if crs else None
        return cls.at(crs, np.median(globe.near(target, target[0, 0]) if globe else target, axis=0))

    @classmethod
    def at(cls, crs: str | None, origin: Array) -> Site:
        """At the position `origin` in `crs`."""
        reference = spatial_reference(horizontal_crs(crs)) if crs else None
        if not (crs and reference and (reference.IsProjected() or reference.IsGeographic())):
            unit = reference.GetLinearUnits() if reference else 1
            return cls(
                None, origin, lambda xy: (xy - origin) * unit, lambda xy: xy / unit + origin, _LEVEL
            )
        crs, base = horizontal_crs(crs), str(to_wkt(reference.CloneGeogCS()))
        there, back = reprojection(crs, base), reprojection(base, crs)
        globe, lonlat = globe_of(base), there(origin[None])[0]
        if globe is None or np.isnan(lonlat[0]):
            raise RbncError(f"The control points lie outside the domain of {crs_name(crs)}.")
        plane = Tangent(globe, lonlat)
        return cls(
            crs,
            origin,
            lambda xy: plane.from_target(there(xy)),
            lambda xy: back(plane.to_target(xy)),
            globe.major,
        )

    def to_crs(self, crs: str | None, longitude: float | None = None) -> Mapping:
        """From metres to another CRS, or to the targets' own if one of the two is unknown.

        Longitudes come within half a turn of `longitude`, by default the site's own.
        """
        onward = reprojection(self.crs, crs) if self.crs and crs else unchanged
        globe = globe_of(crs) if crs else None

        def move(xy: Array) -> Array:
            return onward(self.to_target(xy))

        if globe is None:
            return move
        middle = move(np.zeros((1, 2)))
        middle = middle if longitude is None else globe.near(middle, longitude)
        return lambda xy: globe.near(move(xy), middle[0, 0])
