"""Writing a IIIF Georeference Annotation, which Allmaps and other viewers read."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np

from ...base.arrays import Array
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...coordinates.crs import crs_name, reprojection, to_wkt
from ...model.points import ControlPoints

_CONTEXT = [
    "http://iiif.io/api/extension/georef/1/context.json",
    "http://iiif.io/api/presentation/3/context.json",
]


def write(points: ControlPoints, image_url: str, bends: bool, feedback: Feedback) -> str:
    """One annotation, or a page of them if the mask has several parts.

    image_url: The address of the image's IIIF service.
    bends: Whether to ask viewers for a thin plate spline, in place of an affine fit.
    """
    frame = points.frame
    if frame.size is None:
        raise RbncError("A Georeference Annotation states its image's size. Give the source.")
    width, height = frame.size
    address = image_url.removesuffix("/info.json")
    kind = "ImageService3" if re.search("/(v?3|iiif3)/", address) else "ImageService2"
    service = {"id": address, "type": kind, "width": width, "height": height}
    affine = {"type": "polynomial", "options": {"order": 1}}
    body = {
        "type": "FeatureCollection",
        "transformation": {"type": "thinPlateSpline"} if bends else affine,
        "features": _features(points),
    }
    annotations = [
        {
            "type": "Annotation",
            "@context": _CONTEXT,
            "motivation": "georeferencing",
            "target": {
                "type": "SpecificResource",
                "source": service,
                "selector": {"type": "SvgSelector", "value": _svg(outline, width, height)},
            },
            "body": body,
        }
        for outline in _outlines(points, feedback)
    ]
    page = {"type": "AnnotationPage", "@context": _CONTEXT[1], "items": annotations}
    return json.dumps(annotations[0] if len(annotations) == 1 else page, indent=1) + "\n"


def _features(points: ControlPoints) -> list[dict[str, Any]]:
    if points.crs is None:
        raise RbncError("A Georeference Annotation is in WGS 84. Give the control points' CRS.")
    lonlat = reprojection(points.crs, str(to_wkt(4326)))(points.target)
    if len(lost := np.flatnonzero(np.isnan(lonlat[:, 0]))):
        raise RbncError(f"Point {points.label(lost[0])} lies outside {crs_name(points.crs)}.")
    return [
        {
            "type": "Feature",
            "properties": {"resourceCoords": pixel},
            "geometry": {"type": "Point", "coordinates": place},
        }
        for pixel, place in zip(points.frame.to_pixels(points.source).tolist(), lonlat.tolist())
    ]


def _outlines(points: ControlPoints, feedback: Feedback) -> list[Array]:
    """In pixels. An annotation has one polygon, without holes."""
    frame = points.frame
    if frame.mask is None:
        return [np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * frame.size]
    if any(len(rings) > 1 for rings in frame.mask.polygons):
        feedback.warn("A Georeference Annotation's mask can have no holes, so they are filled.")
    return [frame.to_pixels(rings[0]) for rings in frame.mask.polygons]


def _svg(outline: Array, width: int, height: int) -> str:
    corners = " ".join(
        ",".join(np.format_float_positional(value + 0.0, 4, trim="-") for value in corner)
        for corner in outline
    )
    return f'<svg width="{width}" height="{height}"><polygon points="{corners}" /></svg>'
