"""Catching control points whose numbers cannot mean what they are said to mean."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from osgeo import osr

from ..base.arrays import Array
from ..base.bounds import grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from .crs import crs_name, globe_of, reprojection, spatial_reference, to_wkt
from .frame import SourceFrame

# Margins, in widths and heights of a CRS's area of use. Countries stretch a UTM zone to twice that.
_NEAR, _FAR, _REMOTE = 0.1, 0.5, 2.0
_CORNER = 0.02  # of an image's longer side; inches at 72 dpi reach 0.014
_FALSE_ORIGIN = 10_000  # units; offsets this large are there to keep zero off the map


@dataclass(frozen=True, eq=False)
class _Area:
    """A CRS's area of use, as two boxes of (low, high) corners."""

    degrees: Array
    own: Array  # in the CRS's coordinates

    def holds(self, xy: Array, margin: float) -> Array:
        low, high = self.own + margin * np.ptp(self.own, axis=0) * [[-1], [1]]
        return ((xy >= low) & (xy <= high)).all(axis=1)


def check_sources(frame: SourceFrame, source: Array) -> None:
    """Raise if the (n, 2) `source` positions are too small to be pixels of the image."""
    if frame.kind != "pixel" or frame.size is None:
        return
    reach = float(np.abs(source).max())
    if reach < _CORNER * max(frame.size) and reach < 0.1 * min(frame.size):
        raise RbncError(
            "The control points all lie within {:.3g} pixels of one corner of an image of {} × {} "
            "pixels. Are their source positions inches or centimetres on the sheet? Give the "
            "scan's dpi as 'Pixels per source unit' (pixels_per_unit=), or convert them to "
            "pixels.".format(reach, *frame.size)
        )


def check_targets(crs: str, target: Array, feedback: Feedback) -> None:
    """Raise if most of the (n, 2) `target` positions contradict `crs`; warn if they are far off."""
    area, example = _area_of_use(crs), "({:.10g}, {:.10g})".format(*target[0])
    if globe := globe_of(crs):
        possible = (np.abs(target) <= np.array([1.5, 0.2501]) * globe.turn).all(axis=1)
        if possible.mean() < 0.75:
            x, y = target[np.argmin(possible)]
            raise RbncError(
                f"The CRS is in degrees, but ({x:.10g}, {y:.10g}) is no longitude and latitude. "
                "Are the targets in metres, or is latitude first? Give the CRS that they are "
                "really in."
            )
    elif _look_like_degrees(crs, area, target):
        raise RbncError(
            f"The targets, such as {example}, look like degrees of longitude and latitude, but "
            f"their CRS is {crs_name(crs)}, which is projected. Give the CRS that they are really "
            "in, such as EPSG:4326, or none for a local grid."
        )
    if area is None:
        return
    as_given = globe.near(target, area.own[:, 0].mean()) if globe else target
    if area.holds(as_given, _FAR).mean() > 0.2:
        return
    far = f"The targets, such as {example}, lie far outside the area of {crs_name(crs)}"
    swapped = globe.near(target[:, ::-1], area.own[:, 0].mean()) if globe else target[:, ::-1]
    if area.holds(swapped, _NEAR).mean() >= 0.8:
        first, second = ("longitude", "latitude") if globe else ("easting", "northing")
        raise RbncError(
            f"{far}, but inside it if x and y are swapped. Is the {second} first? Put the {first} "
            "first, whatever order the CRS itself lays down."
        )
    if not area.holds(as_given, _REMOTE).any():
        feedback.warn(f"{far}. Check that this is their CRS.")


def _look_like_degrees(crs: str, area: _Area | None, target: Array) -> bool:
    """Numbers this small are real only on a site that lies at the very origin of a projection."""
    reference = spatial_reference(crs)
    if not reference.IsProjected() or (np.abs(target) <= [360, 90]).all(axis=1).mean() <= 0.8:
        return False
    offsets = (osr.SRS_PP_FALSE_EASTING, osr.SRS_PP_FALSE_NORTHING)
    if max(abs(reference.GetProjParm(name)) for name in offsets) > _FALSE_ORIGIN:
        return True
    if area is None:
        return False
    low, high = area.degrees
    overlap = (target.max(axis=0) >= low).all() and (target.min(axis=0) <= high).all()
    return bool(overlap or not area.holds(target, 0).any())


@lru_cache(maxsize=32)
def _area_of_use(crs: str) -> _Area | None:
    reference = spatial_reference(crs)
    area = reference.GetAreaOfUse()
    if area is None and reference.GetAuthorityName(None) == "EPSG":  # older WKT leaves it out
        with suppress(RbncError):
            area = spatial_reference(f"EPSG:{reference.GetAuthorityCode(None)}").GetAreaOfUse()
    if area is None or not (reference.IsProjected() or reference.IsGeographic()):
        return None
    west, east = area.west_lon_degree, area.east_lon_degree
    box = (west, area.south_lat_degree, east + 360 * (east < west), area.north_lat_degree)
    # The CRS's own datum is near enough, but it may count in grads, or from Paris.
    base = reference.CloneGeogCS()
    meridian = float(base.GetAttrValue("PRIMEM", 1) or 0)
    lonlat = np.radians(grid_over(box, 9, 9) - (meridian, 0)) / base.GetAngularUnits()
    nodes = reprojection(str(to_wkt(base)), crs)(lonlat)
    nodes = nodes[np.isfinite(nodes).all(axis=1)]
    if not len(nodes):
        return None
    return _Area(np.reshape(box, (2, 2)), np.stack([nodes.min(axis=0), nodes.max(axis=0)]))
