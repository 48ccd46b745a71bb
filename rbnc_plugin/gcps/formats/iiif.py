"""IIIF Georeference Annotations, as Allmaps writes them: pixels to WGS 84."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import Array, Mapping
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...coordinates.crs import crs_name, reprojection, to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...model.model import Model
from ...model.points import ControlPoints
from ..cells import cell_text
from ..file import GcpFile, check_count
from ..table import read_fields
from ..xml_tree import Element
from .allmaps import nearest_in_allmaps

Size = tuple[int, int]
_KEYS = "resourceCoords", "pixelCoords"  # the second is the draft's


def recognises(file: GcpFile) -> bool:
    return file.start.startswith(("{", "[")) and any(f'"{key}"' in file.text for key in _KEYS)


def read(file: GcpFile) -> ControlPoints:
    check_count(sum(file.text.count(key) for key in _KEYS))
    try:
        document = json.loads(file.text)
    except (ValueError, RecursionError) as error:
        raise RbncError(f"Its JSON is damaged or cut short: {error}.") from error
    try:
        maps = _annotations(document)
        chosen, canvas = maps[file.choose([_name(annotation) for annotation, _ in maps], "map")]
        rows = [_cells(feature) for feature in chosen["body"]["features"]]
        resource = _resource(chosen, canvas)
        painting = _painting(resource)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RbncError(
            "It is not a whole Georeference Annotation: each of its features needs a pair of "
            "resourceCoords and a point geometry."
        ) from error
    header = "column", "row", "longitude", "latitude", "height"
    points = read_fields(header, list(enumerate(rows, 1)))
    source, size, mask = points.source, _size(resource), _mask(chosen, file)
    if resource.get("type") == "Canvas" and size:
        to_image, size = _on_image(size, painting, file)
        source, mask = to_image(source), mask and mask.mapped(to_image)
    frame = SourceFrame("pixel", size=size, mask=mask)
    map_crs = _projection(chosen["body"].get("resourceCrs"), file)
    return replace(points, source=source, crs=to_wkt(4326), frame=frame, map_crs=map_crs)


def _projection(stated: Any, file: GcpFile) -> str | None:
    """A `resourceCrs` holds a PROJ string or WKT."""
    try:
        return to_wkt(str(stated["definition"])) if stated else None
    except (RbncError, LookupError, TypeError):
        file.feedback.warn("The annotation's resourceCrs cannot be read, and is left out.")
        return None


def _mask(annotation: Any, file: GcpFile) -> Mask | None:
    try:
        return selected(annotation.get("target"))
    except RbncError as error:  # the points are still good
        file.feedback.warn(f"The annotation's mask cannot be used, so nothing is cut off. {error}")
        return None


def _on_image(
    canvas: Size, painting: tuple[Size, Array] | None, file: GcpFile
) -> tuple[Mapping, Size]:
    """From a canvas, whose units are its own, to the source's pixels or the painted image's."""
    size, (left, top, *extent) = painting or (canvas, np.array([0, 0, *canvas]))
    given = file.frame.size if file.frame else None
    if given:
        across, down = np.divide(given, size)
        if abs(across / down - 1) > 0.01 + 1 / min(*size, *given):
            raise RbncError(
                "Its canvas shows an image of {} × {}, but the source has another shape: "
                "{} × {} pixels. Use the whole image.".format(*size, *given)
            )
        size = given
    if (left, top, *extent) != (0, 0, *size):
        file.feedback.info("The points are scaled from the canvas to {} × {} pixels.".format(*size))
    scale = np.divide(size, extent)
    return (lambda xy: (xy - (left, -top)) * scale), size


def _annotations(node: Any, canvas: Any = None) -> list[tuple[Any, Any]]:
    """Those with points, in a page or a manifest, each with the canvas that holds it, if any."""
    if isinstance(node, list):
        return [found for item in node for found in _annotations(item, canvas)]
    if isinstance(node.get("body"), dict) and "features" in node["body"]:
        return [(node, canvas)]
    canvas = node if node.get("type") == "Canvas" else canvas
    return _annotations(node.get("items", []) + node.get("annotations", []), canvas)


def _name(annotation: Any) -> str:
    return str(annotation.get("id") or "unnamed").rpartition("/")[2]


def _cells(feature: Any) -> list[str]:
    properties = feature["properties"]
    column, row = properties.get(_KEYS[0]) or properties[_KEYS[1]]
    longitude, latitude, *height = feature["geometry"]["coordinates"][:3]
    return [cell_text(value) for value in (column, row, longitude, latitude, *height)]


def _resource(annotation: Any, canvas: Any) -> dict[str, Any]:
    """The canvas or the image service whose coordinates the points are in."""
    target = annotation.get("target")
    resource = target.get("source", target) if isinstance(target, dict) else target
    resource = resource if isinstance(resource, dict) else {"id": resource}
    if canvas and str(resource.get("id")).partition("#")[0] == canvas.get("id"):
        return {**resource, **canvas}
    return resource


def _painting(canvas: dict[str, Any]) -> tuple[Size, Array] | None:
    """The size of the one image on a canvas, and the left, top, width and height that it fills."""
    painted = [item for page in canvas.get("items", []) for item in page.get("items", [])]
    if len(painted) != 1 or not isinstance(body := painted[0].get("body"), dict):
        return None
    services = body.get("service")
    sizes = map(_size, [*(services if isinstance(services, list) else [services]), body])
    part = re.search(r"xywh=(\d+),(\d+),([1-9]\d*),([1-9]\d*)", str(painted[0].get("target")))
    box = np.array(part.groups() if part else (0, 0, *(_size(canvas) or (1, 1))), dtype=float)
    size = next(filter(None, sizes), None)
    return (size, box) if size else None


def _size(resource: Any) -> Size | None:
    if not isinstance(resource, dict):
        return None
    size: Any = resource.get("width"), resource.get("height")
    return size if all(isinstance(side, int) and 0 < side < 2**31 for side in size) else None


_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def selected(target: Any) -> Mask | None:
    """The mask of an annotation's `target`, as (x, -y) in its resource's units; None if whole."""
    selectors = target.get("selector") if isinstance(target, dict) else None
    for selector in selectors if isinstance(selectors, list) else [selectors]:
        value = str(selector.get("value", "")) if isinstance(selector, dict) else ""
        if value.lstrip().startswith("<"):
            return Mask.of_rings(ring * (1, -1) for ring in _rings(Element.parse(value)))
        if re.match(r"xywh=(pixel:)?\d", value):
            return Mask.of([[_rectangle(_numbers(value)) * (1, -1)]])
    return None


def _rings(document: Element) -> list[Array]:
    """The standard allows one polygon or rectangle. A path of straight lines can have holes."""
    rings = [_pairs(shape.text("points")) for shape in document.all("svg", "polygon")]
    for shape in document.all("svg", "rect"):
        box = " ".join(shape.text(name) or "0" for name in ("x", "y", "width", "height"))
        rings.append(_rectangle(_numbers(box)))
    for shape in document.all("svg", "path"):
        if re.search("[A-DF-KN-Ya-df-y]", shape.text("d")):
            raise RbncError("Its path has other commands than M, L and Z.")
        rings += [_pairs(part) for part in shape.text("d").split("M")[1:]]
    return rings


def _numbers(text: str) -> Array:
    return np.array(re.findall(_NUMBER, text), dtype=float)


def _pairs(text: str) -> Array:
    if len(numbers := _numbers(text)) % 2:
        raise RbncError("One of its corners lacks a coordinate.")
    return numbers.reshape(-1, 2)


def _rectangle(box: Array) -> Array:
    if len(box) != 4:
        raise RbncError("Its rectangle needs four numbers.")
    return box[:2] + box[2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


_CONTEXT = [
    "http://iiif.io/api/extension/georef/1/context.json",
    "http://iiif.io/api/presentation/3/context.json",
]


def write(points: ControlPoints, model: Model, image_url: str, feedback: Feedback) -> str:
    """One annotation, or a page of them if the mask has several parts.

    model: That of the points. Viewers are asked for the transformation that comes nearest to it.
    image_url: The address of the image's IIIF service.
    """
    width, height = check(points)
    address = image_url.removesuffix("/info.json")
    kind = "ImageService3" if re.search("/(v?3|iiif3)/", address) else "ImageService2"
    service = {"id": address, "type": kind, "width": width, "height": height}
    body: dict[str, Any] = {"type": "FeatureCollection", "features": _features(points)}
    body.update(nearest_in_allmaps(points, model, feedback))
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


def check(points: ControlPoints) -> Size:
    """Raise unless the points can be written. Gives their image's size."""
    if points.frame.size is None:
        raise RbncError("A Georeference Annotation states its image's size. Give the source.")
    if points.crs is None:
        raise RbncError("A Georeference Annotation is in WGS 84. Give the control points' CRS.")
    return points.frame.size


def _features(points: ControlPoints) -> list[dict[str, Any]]:
    lonlat = reprojection(str(points.crs), str(to_wkt(4326)))(points.target)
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
