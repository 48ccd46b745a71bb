"""The QGIS Georeferencer's .points files.

QGIS 3.22 heeds `enable` only in rows of exactly five cells, and no version reads the headings.
So what five columns cannot hold, such as ids, travels as a last heading: our CSV, URL-encoded.
"""

from __future__ import annotations

from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np

from ...model.points import ControlPoints
from ..file import GcpFile
from . import delimited

_HEADINGS = "mapX,mapY,sourceX,sourceY,enable"
_DETAILS = ",rbnc:"


def recognises(file: GcpFile) -> bool:
    return file.path.suffix.lower() == ".points" or (_HEADINGS + _DETAILS).lower() in file.start


def read(file: GcpFile) -> ControlPoints:
    points = _read_rows(file)
    return replace(points, georeferencer_ids=np.arange(len(points)))


def _read_rows(file: GcpFile) -> ControlPoints:
    lines, details = list(file.lines), ""
    for index, line in enumerate(lines[:4]):
        if line.startswith(_HEADINGS + _DETAILS):
            lines[index], _, details = line.partition(_DETAILS)
    points = delimited.read_lines(lines, file, f"{_HEADINGS},dX,dY,residual".split(","))
    if not details:
        return points
    full = delimited.read_lines(unquote(details).split("\n"), GcpFile(decimal="."))
    if np.array_equal(full.source, points.source) and np.array_equal(full.target, points.target):
        return replace(full, crs=points.crs, enabled=points.enabled)
    file.feedback.warn(
        f"The rows of {file.path.name} have been edited, so the ids, heights, check points and "
        "standard deviations that were saved with them are left out."
    )
    return points


def write(points: ControlPoints) -> str:
    plain = (
        points.ids == tuple(map(str, range(1, len(points) + 1)))
        and not (points.check | points.keep).any()
        and points.heights is None
        and points.map_crs is None
        and points.target_covariance is points.source_covariance is None
    )
    details = (
        ""
        if plain
        else _DETAILS + quote(delimited.write(replace(points, crs=None)), errors="replace")
    )
    rows = zip(points.target.tolist(), points.source.tolist(), points.enabled.tolist())
    lines = [
        *([f"#CRS: {' '.join(points.crs.splitlines())}"] if points.crs else []),
        _HEADINGS + details,
        *(",".join(map(repr, (*target, *source, int(on)))) for target, source, on in rows),
    ]
    return "\n".join(lines) + "\n"
