"""What goes into a flight, and what comes out. A photographed map has GPS tags too."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...base.arrays import lengths
from ...coordinates.crs import in_crs, to_wkt
from ...coordinates.photo_tags import GPS_CRS
from ...coordinates.site import Site
from ...engine.settings import Settings
from ...model.model import Model
from ...model.photos import taken_there
from ...model.points import ControlPoints
from ...sheet.sheet import Sheet

_MOVED = 15.0  # metres, over which the cameras must be spread unless they were a drone's
_MOVED_IN_VIEW = 0.1  # the same, as a share of what one photo's control points span


@dataclass(frozen=True)
class FlightOptions:
    dem: Any
    reference: Any
    crs: str | None  # for photos without control points
    settings: Settings
    executor: Executor | None = None


class Placed(NamedTuple):
    models: dict[str, Model]
    left: dict[str, str]  # why each other photo is not placed


def may_have_flown(sheets: Mapping[str, Sheet]) -> list[str]:
    """Those with a GPS position, and others from the same cameras, which may have lost the fix."""
    frames = {name: sheet.frame for name, sheet in sheets.items() if not sheet.title}
    cameras = {(f.size, f.focal_length) for f in frames.values() if f.tags and f.focal_length}
    return [name for name, f in frames.items() if f.tags or (f.size, f.focal_length) in cameras]


def did_fly(points: Mapping[str, ControlPoints]) -> bool:
    """Whether a drone took them, or a camera that moved; and their points lie below it."""
    tags = [each.frame.tags for each in points.values() if each.frame.tags]
    controlled = [each for each in points.values() if each.frame.tags and each.to_fit.any()]
    if not tags or not all(map(taken_there, controlled)):
        return False
    if any(np.isfinite(each.height) or np.isfinite(each.dip) for each in tags):
        return True
    degrees = np.array([(each.longitude, each.latitude) for each in tags])
    site = Site.among(to_wkt(GPS_CRS), degrees)
    targets = (in_crs(each.target[each.to_fit], each.crs, site.crs) for each in controlled)
    moved, *spans = (lengths(np.ptp(site.from_target(xy), axis=0)) for xy in (degrees, *targets))
    return bool(moved > max([_MOVED, *(_MOVED_IN_VIEW * span for span in spans)]))
