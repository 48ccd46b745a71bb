"""A photo's place on level ground, from its GPS position and whatever its tags say of its aim."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..coordinates.crs import to_wkt
from ..coordinates.dem import Dem
from ..coordinates.exif import gps_position
from ..coordinates.site import Site
from ..engine.arrays import Array, Mapping
from .raster import Raster

GPS_CRS = "EPSG:4326"
_USUAL_HEIGHT, _LOWEST = 100.0, 10.0  # metres above the ground
_USUAL_FOCAL_LENGTH = 0.6  # of the diagonal
_LEAST_DIP = 0.15  # the sine of a ray's angle below the horizon


def place_by_gps(image: Raster, dem: Any) -> Mapping | None:
    """From (pixel, line) to longitude and latitude; None without a position in the tags."""
    position = gps_position(image.dataset)
    if position is None or abs(position[0]) > 180 or abs(position[1]) > 89:
        return None
    site = Site.at(to_wkt(GPS_CRS), np.array(position[:2]))
    xmp = "".join(image.dataset.GetMetadata_List("xml:XMP") or ())
    height = _number(xmp, "RelativeAltitude")
    if height is None and dem is not None and position[2] is not None:
        ground = Dem.open(dem)
        height = (
            position[2]
            - ground.grid(ground.likely_unit)(ground.to_cells(site)(np.zeros((1, 2))))[0]
        )
    height = height if height is not None and height > _LOWEST else _USUAL_HEIGHT
    yaw = np.radians(_number(xmp, "GimbalYawDegree", "Yaw") or 0)
    pitch = _number(xmp, "GimbalPitchDegree")
    dip = np.radians(90 if pitch is None else -pitch)
    # The camera's axes in metres east, north and up: ahead, to the right, and down the image.
    ahead = np.array([np.sin(yaw) * np.cos(dip), np.cos(yaw) * np.cos(dip), -np.sin(dip)])
    right = np.array([np.cos(yaw), -np.sin(yaw), 0])
    focal_length = image.frame.focal_length or _USUAL_FOCAL_LENGTH * np.hypot(*image.size)
    axes = np.array([right, np.cross(ahead, right)]) / focal_length

    def to_map(pixels: Array) -> Array:
        rays = ahead + (pixels - image.size / 2) @ axes
        down = np.where(rays[:, 2:] < -_LEAST_DIP, -rays[:, 2:], np.nan)
        return site.to_target(height * rays[:, :2] / down)

    return to_map


def _number(xmp: str, *names: str) -> float | None:
    """The first of these properties that is there, as an attribute or as an element."""
    for name in names:
        if found := re.search(rf':{name}(?:="|>)\s*([+-]?\d{{1,6}}(?:\.\d+)?)', xmp):
            return float(found[1])
    return None
