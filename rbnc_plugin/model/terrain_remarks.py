"""What the user must hear about a fit with a DEM: the camera, the heights, and what is weak."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import jacobians
from ..base.units import rounded
from ..coordinates.site import Site
from ..engine.fit import Findings
from ..engine.geometric.validation import Parameter
from ..engine.terrain.camera import Camera
from ..engine.terrain.resection import Resection
from ..engine.terrain.rpc import Rpc
from ..engine.terrain.surface import curvature_drop
from ..engine.terrain.view import View
from .heights import Heights

_NAMED = 20
_NARROW = 0.15  # the share of the relief that the points must span


def with_terrain_remarks(
    findings: Findings,
    view: View,
    resection: Resection,
    heights: Heights,
    site: Site,
    lost: list[str],
) -> Findings:
    """`lost` names the points that were left out for want of a height."""
    if isinstance(sensor := view.sensor, Camera):
        findings = with_camera(findings, sensor, site)
    notes, warnings = [*findings.notes, *heights.notes], list(heights.warnings)
    if not heights.unit_known:
        unit = "metres" if heights.unit == 1 else "feet"
        notes.append(f"The DEM does not state the unit of its heights. They are taken as {unit}.")
    notes.append(f"The DEM's heights are reckoned good to {rounded(resection.dem_error)} m.")
    if lost:
        listed = ", ".join(lost[:_NAMED]) + (" and more" if len(lost) > _NAMED else "")
        warnings.append(f"The DEM has no height for these points, so they are left out: {listed}.")

    ceiling, ground = view.surface.ceiling, resection.sightings.ground
    if isinstance(sensor, Rpc):
        warnings += _about_rpcs(sensor, len(ground), ceiling.low, ceiling.high)
    elif (span := np.ptp(ground[:, 2])) < _NARROW * (ceiling.high - ceiling.low):
        warnings.append(
            f"The control points span {rounded(span)} m of height, but the ground spans "
            f"{rounded(ceiling.high - ceiling.low)} m, so the displacement of hills and valleys is "
            "partly a guess. Add a point on high ground and one on low ground."
        )
    return replace(findings, notes=tuple(notes), warnings=tuple(warnings))


def with_camera(findings: Findings, camera: Camera, site: Site) -> Findings:
    """With its place on the map among the parameters, and a note on it after the first."""
    parameters = (*_position(camera, findings.parameters, site), *findings.parameters[3:])
    first, *others = findings.notes
    return replace(findings, parameters=parameters, notes=(first, _camera(parameters), *others))


def _position(camera: Camera, parameters: tuple[Parameter, ...], site: Site) -> list[Parameter]:
    """The camera's first three parameters, in the targets' CRS and on the DEM's datum."""
    place, (east, north, up) = camera.position[None], parameters[:3]
    slopes = jacobians(site.to_target, place[:, :2], 1e6)[0]
    deviations = np.hypot(*(slopes * [east.deviation, north.deviation]).T)
    x, y = site.to_target(place[:, :2])[0]
    height = up.value + curvature_drop(place, site.earth_radius)[0]
    return [
        Parameter("Camera X", float(x), float(deviations[0])),
        Parameter("Camera Y", float(y), float(deviations[1])),
        replace(up, value=float(height)),
    ]


def _camera(parameters: tuple[Parameter, ...]) -> str:
    x, y, height, tilt, _, focal = (parameter.value for parameter in parameters[:6])
    return (
        f"The camera stood at {x:.8g}, {y:.8g}, at a height of {rounded(height)} m, tilted by "
        f"{tilt:.1f}°, with a focal length of {rounded(focal)} ± "
        f"{rounded(parameters[5].deviation)} source units (pixels, on a plain image)."
    )


def _about_rpcs(sensor: Rpc, count: int, low: float, high: float) -> list[str]:
    warnings = []
    middle, spread = sensor.rpcs[4], abs(sensor.rpcs[9])
    if abs((low + high) / 2 - middle) > spread + 200:
        warnings.append(
            f"The RPCs expect ground between {rounded(middle - spread)} and "
            f"{rounded(middle + spread)} m, but the DEM runs from {rounded(low)} to "
            f"{rounded(high)}. If it is in feet, set the unit of its band."
        )
    if not count and not sensor.geoid:
        warnings.append(
            "RPCs count heights from the ellipsoid, and the DEM's are taken as they are. If they "
            "count from sea level, as most do, the image is shifted by some metres. One control "
            "point takes that out, and so does a DEM with a vertical CRS whose grid PROJ has."
        )
    return warnings
