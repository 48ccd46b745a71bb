"""Coordinate reference systems, through OSR. We carry a CRS as WKT, always easting first."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from osgeo import osr

from ..base.arrays import Array, Mapping
from ..base.errors import RbncError
from ..engine.geometric.planes import Globe
from ..runtime.gdal_state import gdal_errors
from .datum_shifts import pipeline_between


def spatial_reference(text: str) -> osr.SpatialReference:
    """An OSR object with easting first, from WKT, an authority code or a PROJ string."""
    text = text.strip()
    complaint = f"'{text[:60]}' is not a coordinate reference system"
    # OSR would fetch these, and a CRS can come from any file.
    if text.lower().startswith(("http", "/vsi")) and "opengis.net/def/crs" not in text[:32]:
        raise RbncError(f"{complaint}.")
    reference = osr.SpatialReference()
    with gdal_errors(complaint):
        if reference.SetFromUserInput(text):
            raise RbncError(f"{complaint}.")
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def to_wkt(crs: Any) -> str | None:
    """WKT2 from text, an EPSG number, or a CRS of OSR, QGIS or pyproj. None if it is empty."""
    if isinstance(crs, (int, np.integer)):
        crs = f"EPSG:{crs}"
    elif isinstance(crs, osr.SpatialReference):
        return str(crs.ExportToWkt(["FORMAT=WKT2_2019"])) or None
    elif hasattr(crs, "toWkt"):
        crs = crs.toWkt(crs.WKT_PREFERRED)
    return to_wkt(spatial_reference(str(crs))) if crs else None


@lru_cache(maxsize=64)
def crs_name(wkt: str) -> str:
    """For example "CH1903 / LV03 (EPSG:21781)"."""
    reference = spatial_reference(wkt)
    code = reference.GetAuthorityCode(None)
    name = str(reference.GetName())
    return f"{name} ({reference.GetAuthorityName(None)}:{code})" if code else name


@lru_cache(maxsize=64)
def same_crs(first: str, second: str) -> bool:
    """Whether easting-first coordinates mean the same in both."""
    options = ["IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"]
    return first == second or bool(
        spatial_reference(first).IsSame(spatial_reference(second), options)
    )


def reprojection(source: str, target: str) -> Mapping:
    """A mapping of (n, 2) arrays between two CRSs, with NaN where there is no answer.

    Inside QGIS it puts positions where the canvas does. The mapping serves any thread.
    """
    if same_crs(source, target):
        return lambda xy: xy
    complaint = f"There is no way from {crs_name(source)} to {crs_name(target)}"
    start, end = spatial_reference(source), spatial_reference(target)
    with gdal_errors(complaint):
        by_gdal = _mapping(osr.CoordinateTransformation(start, end), complaint)
    if start.IsSameGeogCS(end):
        return by_gdal
    pipeline = pipeline_between(str(to_wkt(start)), str(to_wkt(end)))
    if pipeline is None:
        return by_gdal
    with gdal_errors(complaint):
        options = osr.CoordinateTransformationOptions()
        options.SetOperation(pipeline)
        chosen = _mapping(osr.CoordinateTransformation(None, None, options), complaint)

    def move(xy: Array) -> Array:
        moved = chosen(xy)
        lost = np.isnan(moved[:, 0])  # beyond the edge of a grid, where QGIS falls back too
        moved[lost] = by_gdal(xy[lost])
        return moved

    return move


def in_crs(xy: Array, crs: str | None, other: str | None) -> Array:
    """Positions in `crs`, taken into `other`. They stay as they are unless both are known."""
    return reprojection(crs, other)(xy) if crs and other else xy


def _mapping(operation: osr.CoordinateTransformation, complaint: str) -> Mapping:
    lock = threading.Lock()  # a PROJ transformation serves one thread at a time

    def move(xy: Array) -> Array:
        moved = np.full(xy.shape, np.nan)
        finite = np.flatnonzero(np.isfinite(xy).all(axis=1))
        pending = [finite] if len(finite) else []
        while pending:
            rows, answer = pending.pop(), None
            with lock, suppress(RbncError), gdal_errors(complaint):
                answer = operation.TransformPoints(xy[rows].tolist())
            if answer is not None:
                moved[rows] = np.array(answer)[:, :2]
            elif len(rows) > 1:  # with exceptions on, one bad point can fail the whole call
                pending += np.array_split(rows, 2)
        moved[~np.isfinite(moved).all(axis=1)] = np.nan
        return moved

    return move


@lru_cache(maxsize=64)
def globe_of(wkt: str) -> Globe | None:
    """The ellipsoid and angular unit of a longitude/latitude CRS; None for any other."""
    reference = spatial_reference(wkt)
    if not reference.IsGeographic():
        return None
    return Globe(reference.GetSemiMajor(), reference.GetSemiMinor(), reference.GetAngularUnits())


@lru_cache(maxsize=64)
def world_width(wkt: str) -> float | None:
    """The x that once round the globe adds, in degrees or a cylindrical projection. Else None."""
    if globe := globe_of(wkt):
        return globe.turn
    base = _unit_and_base(wkt)[1]
    if base is None or (globe := globe_of(base)) is None:
        return None
    places = np.array([(x, y) for y in (0, 50) for x in range(-170, 180, 60)]) * globe.turn / 360
    steps = np.diff(reprojection(base, wkt)(places)[:, 0].reshape(2, -1))
    step = float(np.median(steps))
    # Each step is a sixth of the way round, but for one that may cross the projection's own cut.
    regular = np.isclose(steps, step, rtol=1e-6) | np.isclose(steps, -5 * step, rtol=1e-6)
    return 6 * step if step > 0 and regular.all() else None


def geographic(wkt: str) -> str | None:
    """The longitude/latitude CRS that this one is, or projects. None for a site's."""
    return wkt if globe_of(wkt) else _unit_and_base(wkt)[1]


def utm_zone(longitude: float, latitude: float) -> str:
    """The one on WGS 84 that holds a place; near a pole, the polar stereographic grid."""
    zone = 61 if not -80 < latitude < 84 else int((longitude + 180) % 360 // 6) + 1
    return str(to_wkt((32600 if latitude >= 0 else 32700) + zone))


def true_to_shape(wkt: str, xy: Array) -> str | None:
    """A conformal projection round the position `xy`, on its datum, as most maps have."""
    if (base := geographic(wkt)) is None:
        return None
    plane = spatial_reference(base)
    longitude, latitude = np.degrees(in_crs(xy[None], wkt, base)[0] * plane.GetAngularUnits())
    plane.SetOS(float(latitude), float(longitude), 1, 0, 0)
    return to_wkt(plane)


def ground_jacobian(wkt: str, xy: Array) -> Array:
    """(n, 2, 2): ground metres east and north for each unit of the CRS, at `xy`."""
    if globe := globe_of(wkt):
        return globe.ground_jacobian(xy)
    unit, base = _unit_and_base(wkt)
    nominal = np.broadcast_to(np.eye(2) * unit, (len(xy), 2, 2))
    if base is None or (globe := globe_of(base)) is None:
        return nominal
    step = 1 / unit
    shifts = np.array([[[0, 0]], [[step, 0]], [[0, step]]])
    landed = reprojection(wkt, base)((xy + shifts).reshape(-1, 2))
    here, *beside = np.split(landed, 3)
    measured = np.stack([globe.offsets(here, there) for there in beside], axis=-1) / step
    return np.where(np.isfinite(measured), measured, nominal)


@lru_cache(maxsize=64)
def _unit_and_base(wkt: str) -> tuple[float, str | None]:
    """The metres in a unit of the CRS, and the longitude/latitude CRS that it projects, if any."""
    reference = spatial_reference(wkt)
    base = to_wkt(reference.CloneGeogCS()) if reference.IsProjected() else None
    return reference.GetLinearUnits(), base
