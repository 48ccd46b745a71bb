"""The part of a DEM that a model needs, and knowing that DEM again when the model is loaded."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array, lengths
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import rounded
from ..coordinates.dem import FOOT, Dem
from ..coordinates.site import Site
from ..engine.neighbours import spread_out
from ..engine.terrain.rays import footprint
from ..engine.terrain.sensor import Sensor
from ..engine.terrain.surface import Surface, curvature_drop
from ..engine.terrain.view import DemRecord, View

_MARGIN = 0.15  # of the image, for tracings that stray over its edge
_REACH = 12  # towards a horizon, times the farthest control point
_MOST_CELLS = 2**27  # that are read once through
_PROBES = 32  # control points, and about as many other places


def survey_surface(
    dem: Dem,
    site: Site,
    sensor: Sensor,
    image: Bounds,
    ground: Array,
    unit: float,
    cell: float,
    resolution: float,
    feedback: Feedback,
) -> tuple[Surface, DemRecord]:
    """The surface under an `image`, whose control points lie at the (n, 3) places `ground`.

    How far the rays spread depends on the lowest and highest ground among them, so the box grows
    until it holds them. `unit`, `cell` and `resolution` are the metres in the DEM's unit of height,
    in its cell, and in the finest detail that matters.
    """
    size, middle = sensor.units.size, sensor.units.origin[2]
    reach = _REACH * max(lengths(ground - sensor.units.origin).max(initial=0), size)
    low, high = ground[:, 2].min(initial=middle), ground[:, 2].max(initial=middle)
    for _ in range(4):
        slack = (high - low) / 2 + 0.05 * size
        bounds = footprint(sensor, image.padded(_MARGIN), (low - slack, high + slack), reach)
        span = bounds.size / cell
        cells = np.minimum(span.prod(), np.prod(dem.frame.size or 1, dtype=float))
        stride = int(max(resolution / 3 / cell, np.ceil(np.sqrt(cells / _MOST_CELLS)), 1))
        surface = dem.surface(site, bounds, unit, stride, feedback)
        if np.isnan(surface.ceiling.low):
            raise RbncError(f"The DEM {dem.name} has no heights where the image lies.")
        if surface.ceiling.low >= low - slack and surface.ceiling.high <= high + slack:
            break
        low, high = min(low, surface.ceiling.low), max(high, surface.ceiling.high)

    seen = footprint(sensor, image, (middle, middle), reach / 4)
    places = np.vstack([ground[spread_out(ground[:, :2], _PROBES), :2], grid_over(seen, 8, 8)])
    probes = surface.drape(places)
    tolerance = max(0.15 * cell * stride, 0.3 * resolution)
    probes = probes[np.isfinite(probes[:, 2])]
    return surface, DemRecord(site.origin, bounds, unit, stride * cell, probes, tolerance)


def reopened(view: View, record: DemRecord, crs: str | None, source: Any) -> View:
    """`view`, with the surface of the DEM `source`. Refused if that is not the one of the fit."""
    dem = Dem.open(source)
    site = Site.at(crs, record.origin)
    stride = max(int(record.cell / dem.cell_size(site) + 0.01), 1)
    xy, fitted = record.probes[:, :2], record.probes[:, 2]
    fitted = fitted + curvature_drop(xy, site.earth_radius)
    found = dem.grid(1.0, stride)(dem.to_cells(site, stride)(xy))
    other = f"The DEM {dem.name} is not the one that the model was fitted on"
    advice = "Choose that DEM, or fit the model again with this one."
    if np.isfinite(found).sum() < len(found) / 2:
        raise RbncError(f"{other}: it lacks most of that ground. {advice}")

    def mismatch(unit: float) -> float:
        return float(np.nanquantile(np.abs(found * unit - fitted), 0.8)) if len(found) else 0

    unit = min([dem.stated_unit] if dem.stated_unit else [record.unit, 1.0, FOOT], key=mismatch)
    if mismatch(unit) > record.tolerance:
        differences = found * unit - fitted
        offset = np.nanmedian(differences)
        how = f"differ by {rounded(mismatch(unit))} m or more at a fifth of the places tested"
        if np.nanquantile(np.abs(differences - offset), 0.8) <= record.tolerance:
            side = "higher" if offset > 0 else "lower"
            how = f"are all {rounded(abs(offset))} m {side}, as on another vertical datum"
        raise RbncError(f"{other}: its heights {how}. {advice}")
    surface = dem.surface(site, record.bounds, unit, stride, DEFAULT_FEEDBACK)
    return replace(view, surface=surface, dem_files=dem.files)
