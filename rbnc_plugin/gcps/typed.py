"""A position as someone types it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..base.errors import RbncError
from ..coordinates.crs import crs_name, to_wkt
from .angles import Angle, degrees_to_crs, parse_angle
from .cells import Column


def parse_position(x: str, y: str, crs: Any = None) -> tuple[float, float]:
    """Two typed coordinates as numbers in `crs`, easting or longitude first.

    x: A number with either decimal mark, or an angle such as 7°30'00"E or 7 30 E.
    y: The same. The letters N, S, E and W put the two in order.
    crs: The position's CRS. If that is projected, angles are taken on its datum and projected.
    """
    angles = [parse_angle(text) for text in (x, y)]
    first, second = (angle or Angle(_number(text), None) for angle, text in zip(angles, (x, y)))
    if first.axis is not None and first.axis == second.axis:
        raise RbncError(f"{x} and {y} are both {'latitudes' if first.axis else 'longitudes'}.")
    if first.axis == 1 or second.axis == 0:
        first, second = second, first
    xy = np.array([[first.degrees, second.degrees]])
    if any(angles) and (np.abs(xy) > (360, 90)).any():
        raise RbncError(f"{x} and {y} are no longitude and latitude. Give both in degrees.")
    if any(angles) and (wkt := to_wkt(crs)):
        xy = degrees_to_crs(xy, wkt)
        if np.isnan(xy).any():
            raise RbncError(f"{x}, {y} lies outside {crs_name(wkt)}.")
    return float(xy[0, 0]), float(xy[0, 1])


def _number(text: str) -> float:
    """A point is a decimal mark where it can be. A comma is one where it can be nothing else."""
    by_point, by_comma = (float(Column("", [text], [1]).numbers_or_nan(mark)[0]) for mark in ".,")
    if np.isnan(by_point) and np.isnan(by_comma):
        raise RbncError(f"'{text[:40]}' is neither a number nor an angle such as 7°30'00\"E.")
    if "," in text and not np.isnan(by_point + by_comma):
        raise RbncError(
            f"The comma in {text} may be a decimal mark or a thousands separator. Use a point for "
            "decimals, or leave it out."
        )
    return by_comma if np.isnan(by_point) else by_point
