"""IIIF Georeference Annotations, as Allmaps writes them: pixels to WGS 84."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ...coordinates.crs import to_wkt
from ...coordinates.frame import SourceFrame
from ...engine.errors import RbncError
from ...model.points import ControlPoints
from ..cells import cell_text
from ..file import GcpFile, check_count
from ..table import read_fields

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
        chosen = maps[file.choose([_name(annotation) for annotation in maps], "map")]
        rows = [_cells(feature) for feature in chosen["body"]["features"]]
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RbncError(
            "It is not a whole Georeference Annotation: each of its features needs a pair of "
            "resourceCoords and a point geometry."
        ) from error
    points = read_fields(("column", "row", "longitude", "latitude"), list(enumerate(rows, 1)))
    return replace(points, crs=to_wkt(4326), frame=SourceFrame("pixel", size=_size(chosen)))


def _annotations(node: Any) -> list[Any]:
    """Those with points, in a page, or in the canvases of a manifest."""
    if isinstance(node, list):
        return [annotation for item in node for annotation in _annotations(item)]
    if isinstance(node.get("body"), dict) and "features" in node["body"]:
        return [node]
    return _annotations(node.get("items", []) + node.get("annotations", []))


def _name(annotation: Any) -> str:
    return str(annotation.get("id") or "unnamed").rpartition("/")[2]


def _cells(feature: Any) -> list[str]:
    properties = feature["properties"]
    column, row = properties.get(_KEYS[0]) or properties[_KEYS[1]]
    longitude, latitude = feature["geometry"]["coordinates"][:2]
    return [cell_text(value) for value in (column, row, longitude, latitude)]


def _size(annotation: Any) -> tuple[int, int] | None:
    target = annotation.get("target")
    image = target.get("source", target) if isinstance(target, dict) else None
    if not isinstance(image, dict):
        return None
    size: Any = image.get("width"), image.get("height")
    return size if all(isinstance(side, int) and 0 < side < 2**31 for side in size) else None
