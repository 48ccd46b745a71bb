"""A mask from whatever a user gives: vertices, a geometry, a vector file or a QGIS layer."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from osgeo import ogr

from ..base.arrays import Array, lengths
from ..base.bounds import bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..runtime.gdal_state import gdal_errors
from ..runtime.vector_file import one_layer
from .crs import reprojection, to_wkt
from .frame import SourceFrame
from .mask import Mask
from .source_view import SourceView, defined_crs, layer_view, shown_view, unchanged

_PIECES = 400  # along a mask's diagonal, where its edges have to bend
_WKT_STARTS = ("POLYGON", "MULTIPOLYGON", "CURVEPOLYGON", "MULTISURFACE")


@dataclass(frozen=True)
class _Drawing:
    """Polygons in coordinates that are yet to be told."""

    polygons: list[Any]
    crs: str | None = None


def as_mask(
    given: Any,
    frame: SourceFrame,
    placed: SourceView | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Mask | None:
    """The mask in `frame`, or None if `given` holds nothing. Raises if it misses the raster.

    given: a `Mask`, a ring or a list of rings, WKT, GeoJSON as a dictionary, a geometry of QGIS,
    OGR or shapely, the path of a vector file, or a QGIS layer or feature source.
    placed: the way back from the map, if a model knows it. Then a layer may also have been drawn
    over the georeferenced image.
    """
    if isinstance(given, Mask):
        mask = given
    elif (drawing := _drawing(given)).polygons:
        mask = _in_frame(Mask.of(drawing.polygons), drawing.crs, frame, placed, feedback)
    else:
        feedback.warn("The mask holds no polygons, so nothing is cut off.")
        return None
    if frame.size and not _share_on(frame, mask) and not _covered(frame, mask):
        span = "x {0:.10g} to {2:.10g} and y {1:.10g} to {3:.10g}".format
        raise RbncError(
            f"The mask spans {span(*mask.bounds)}, which misses the image's "
            f"{span(*frame.bounds or ())}. Draw it on the image as QGIS shows it: on a scan "
            "without georeferencing, x is the column and y is minus the row."
        )
    return mask


def as_shown(mask: Mask, frame: SourceFrame) -> Mask:
    """`mask` in the coordinates in which QGIS shows the raster of `frame`, for a layer on top."""
    if not frame.shown_warped:
        return mask
    return _bendable(mask).mapped(shown_view(frame).from_source)


def polygons_in(geojson: Any) -> list[Any]:
    """The polygons, as lists of rings, in a GeoJSON geometry, feature or collection."""
    kind = str(geojson["type"]) if geojson else None
    if kind in ("FeatureCollection", "GeometryCollection"):
        members = geojson["features" if kind == "FeatureCollection" else "geometries"]
        return [polygon for member in members for polygon in polygons_in(member)]
    if kind == "Feature":
        return polygons_in(geojson["geometry"])
    if kind not in (None, "Polygon", "MultiPolygon"):
        raise RbncError(f"A mask is made of polygons, but this one holds a {kind}.")
    polygons = [] if kind is None else geojson["coordinates"]
    return list(filter(None, [polygons] if kind == "Polygon" else polygons))


def _drawing(given: Any) -> _Drawing:
    if hasattr(given, "getFeatures"):
        crs = to_wkt(given.sourceCrs())
        shapes = [each.geometry() for each in given.getFeatures() if each.hasGeometry()]
        return _Drawing(polygons_of(ogr.CreateGeometryFromWkt(s.asWkt()) for s in shapes), crs)
    if hasattr(given, "asWkt"):
        given = given.asWkt()
    if isinstance(given, str) and given.lstrip().upper().startswith(_WKT_STARTS) and "(" in given:
        with gdal_errors("The mask is not well-known text"):
            return _Drawing(polygons_of([ogr.CreateGeometryFromWkt(given).Clone()]))
    if isinstance(given, (str, os.PathLike)):
        return _read_file(given)
    if isinstance(given, ogr.Geometry):
        return _Drawing(polygons_of([given]))
    try:
        if isinstance(geojson := getattr(given, "__geo_interface__", given), dict):
            return _Drawing(polygons_in(geojson))
        return _Drawing(_nested(list(given)))
    except (TypeError, LookupError) as error:
        raise RbncError(
            "A mask is a list of (x, y) corners, a list of such rings, a polygon, or a layer or "
            f"file of polygons; not {given!r:.60}."
        ) from error


def _nested(items: list[Any]) -> list[Any]:
    """A ring, a list of rings, or a list of polygons."""
    if not items:
        return []
    if np.isscalar(items[0][0]):
        return [[items]]
    return list(Mask.of_rings(items).polygons) if np.isscalar(items[0][0][0]) else items


def _read_file(path: Any) -> _Drawing:
    with one_layer(path, "mask") as layer:
        features = list(layer)
        polygons = polygons_of(feature.GetGeometryRef() for feature in features)
        return _Drawing(polygons, to_wkt(layer.GetSpatialRef()))


def polygons_of(geometries: Iterable[ogr.Geometry | None]) -> list[Any]:
    straight = (each.GetLinearGeometry(1.0) for each in geometries if each and not each.IsEmpty())
    return [rings for each in straight for rings in polygons_in(json.loads(each.ExportToJson()))]


def _in_frame(
    drawn: Mask, crs: str | None, frame: SourceFrame, placed: SourceView | None, feedback: Feedback
) -> Mask:
    """A layer on a raw scan has any label, so where its polygons lie tells what they mean."""
    crs = defined_crs(crs)
    messages: list[str] = []
    view = layer_view(frame, crs, drawn.vertices, Feedback(info=messages.append))
    dense = _bendable(drawn)
    as_source = drawn if view.to_source is unchanged else _moved(dense, view.to_source)
    if placed and placed.crs and crs and frame.kind == "pixel" and view.to_source is unchanged:
        to_target = reprojection(crs, placed.crs)
        as_placed = _moved(dense, lambda xy: placed.to_source(to_target(xy)))
        if as_placed and _likelihood(frame, as_placed) > _likelihood(frame, drawn):
            feedback.info(
                "The mask lies over the georeferenced image, and is taken back from there."
            )
            return as_placed
    if as_source is None:
        raise RbncError("The mask has no place on the image. Is its CRS right?")
    for message in messages:
        feedback.info(f"The mask: {message[0].lower()}{message[1:]}")
    return as_source


def _bendable(mask: Mask) -> Mask:
    return mask.densified(float(lengths(np.ptp(mask.vertices, axis=0))) / _PIECES or 1)


def _moved(mask: Mask, mapping: Any) -> Mask | None:
    """None if a vertex has no place."""
    return mask.mapped(mapping) if np.isfinite(mapping(mask.vertices)).all() else None


def _likelihood(frame: SourceFrame, mask: Mask) -> float:
    """A mask as it was meant covers much of the image, and reaches little beyond it."""
    left, bottom, right, top = bounds_of(frame.to_pixels(mask.vertices) / frame.size)
    return _covered(frame, mask) ** 2 / max((right - left) * (top - bottom), 1e-12)


def _covered(frame: SourceFrame, mask: Mask) -> float:
    """Roughly the share of the raster that is kept."""
    centres = grid_over((0.005, 0.005, 0.995, 0.995), 100, 100) * frame.size
    return float(mask.contains(frame.from_pixels(centres)).mean())


def _share_on(frame: SourceFrame, mask: Mask) -> float:
    """The share of the vertices that lie on the raster, off its very edge."""
    pixels: Array = frame.to_pixels(mask.vertices)
    return float(((pixels > 0) & (pixels < frame.size)).all(axis=1).mean())
