"""The QGIS Georeferencer's .points files.

QGIS 3.22 heeds `enable` only in rows of exactly five cells, and no version reads the headings.
So what five columns cannot hold, such as ids, travels as a last heading: our CSV, URL-encoded.
A heading before that one holds the `Notes`, as a URL's query.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import numpy as np

from ...base.errors import RbncError
from ...coordinates.frame import Geotransform, SourceFrame
from ...engine.settings import Settings
from ...model.points import ControlPoints
from ..file import GcpFile
from . import delimited

_HEADINGS = "mapX,mapY,sourceX,sourceY,enable"
_NOTES, _DETAILS = ",rbnc-sheet:", ",rbnc:"
_OUR_HEADINGS = re.compile(
    f"{_HEADINGS}(?:{_NOTES}(?P<notes>[^,]*))?(?:{_DETAILS}(?P<details>[^,]*))?,*"
)


@dataclass(frozen=True)
class Notes:
    """What a file says of the image that its points were picked on, and of the choices made."""

    size: tuple[int, int] | None = None
    geotransform: Geotransform | None = None
    warped: bool = False  # the sources are in the view that QGIS warps by the image's GCPs or RPCs
    geometry: str = "auto"
    exact: bool = False
    typing_crs: str | None = None  # in which targets were last typed

    @classmethod
    def in_file(cls, file: GcpFile) -> Notes:
        found = _our_headings(file)[1] if recognises(file) else None
        values: dict[str, Any] = dict(parse_qsl((found and found["notes"]) or ""))
        try:
            for name, kind, count in ("size", int, 2), ("geotransform", float, 6):
                if name in values:
                    numbers = np.array(values[name].split(), kind).reshape(count)
                    values[name] = tuple(numbers.tolist())
            values.update({name: name in values for name in ("warped", "exact")})
            Settings(geometry=values.get("geometry", "auto"))
        except (ValueError, OverflowError, RbncError) as error:
            raise RbncError(f"The last headings of {file.path.name} are damaged.") from error
        return cls(**{name: values[name] for name in vars(cls()) if name in values})

    @property
    def query(self) -> str:
        given = {name: value for name, value in vars(self).items() if value != getattr(Notes, name)}
        return urlencode(
            {
                name: " ".join(map(str, value)) if isinstance(value, tuple) else value
                for name, value in given.items()
            }
        )


def recognises(file: GcpFile) -> bool:
    return file.path.suffix.lower() == ".points" or f"{_HEADINGS},rbnc".lower() in file.start


def read(file: GcpFile) -> ControlPoints:
    points, notes = _read_rows(file), Notes.in_file(file)
    if notes.size and not (notes.geotransform or notes.warped):
        points = replace(points, frame=SourceFrame("pixel", size=notes.size))
    return replace(points, georeferencer_ids=np.arange(len(points)))


def holds_no_rows(file: GcpFile) -> bool:
    """Headings alone are what remains when the last point is deleted."""
    last_line = file.text.strip().rpartition("\n")[2] if recognises(file) else "?"
    return not last_line or last_line.startswith("mapX")


def _our_headings(file: GcpFile) -> tuple[int, re.Match[str] | None]:
    """Their line, and their parts."""
    matches = enumerate(map(_OUR_HEADINGS.fullmatch, file.lines[:4]))
    return next(((index, found) for index, found in matches if found), (0, None))


def _read_rows(file: GcpFile) -> ControlPoints:
    lines, (index, found) = list(file.lines), _our_headings(file)
    if found:
        lines[index] = _HEADINGS
    points = delimited.read_lines(lines, file, f"{_HEADINGS},dX,dY,residual".split(","))
    if not (details := found and found["details"]):
        return points
    full = delimited.read_lines(unquote(details).split("\n"), GcpFile(decimal="."))
    if np.array_equal(full.source, points.source) and np.array_equal(full.target, points.target):
        return replace(full, crs=points.crs, enabled=points.enabled)
    file.feedback.warn(
        f"The rows of {file.path.name} have been edited, so the ids, heights, check points and "
        "standard deviations that were saved with them are left out."
    )
    return points


def write(points: ControlPoints, notes: Notes | None = None) -> str:
    notes = replace(
        notes or Notes(), size=points.frame.size, geotransform=points.frame.geotransform
    )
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
        _HEADINGS + (notes.query and _NOTES + notes.query) + details,
        *(",".join(map(repr, (*target, *source, int(on)))) for target, source, on in rows),
    ]
    return "\n".join(lines) + "\n"
