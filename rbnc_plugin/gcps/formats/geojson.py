"""GeoJSON points with their pixel as a pair: Orthority's "ji", or OldInsuranceMaps' "image"."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from ...base.errors import RbncError
from ...coordinates.crs import to_wkt
from ...model.points import ControlPoints
from ..cells import cell_text
from ..file import GcpFile, check_count
from ..table import read_fields, rows_of_one_map

_PAIR = re.compile(r'"(ji|image)"\s*:\s*\[')
_HEADER = "id", "filename", "column", "row", "longitude", "latitude", "height"


def recognises(file: GcpFile) -> bool:
    return file.start.startswith("{") and bool(_PAIR.search(file.start))


def read(file: GcpFile) -> ControlPoints:
    check_count(len(keys := _PAIR.findall(file.text)))
    try:
        features = json.loads(file.text)["features"]
        rows = [(number, _cells(number, each)) for number, each in enumerate(features, 1)]
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RbncError("Each of its features needs a pair of pixels and a point.") from error
    points = read_fields(_HEADER, rows_of_one_map(rows, _HEADER, file), file.feedback)
    centre = 0.5 if "ji" in keys else 0  # Orthority counts from the first pixel's centre
    return replace(points, source=points.source - (-centre, centre), crs=to_wkt(4326))


def _cells(number: int, feature: Any) -> list[str]:
    properties = feature["properties"]
    column, row = properties.get("ji") or properties["image"]
    longitude, latitude, height = [*feature["geometry"]["coordinates"], None][:3]
    names = properties.get("id") or number, properties.get("filename")
    return [cell_text(value) for value in (*names, column, row, longitude, latitude, height)]
