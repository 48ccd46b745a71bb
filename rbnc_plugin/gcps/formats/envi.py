"""ENVI Classic's .pts files, whose images have (1, 1) at their top-left corner."""

from __future__ import annotations

import re
from dataclasses import replace

from osgeo import osr

from ...base.errors import RbncError
from ...coordinates.crs import to_wkt
from ...model.points import ControlPoints
from ..file import GcpFile
from ..table import read_fields

_COLUMNS = {  # by the legend above the numbers, without its spaces
    "map(x,y),image(x,y)": "target_x target_y column row",
    "map(x,y,elev),image(x,y)": "target_x target_y elevation column row",
    "baseimage(x,y),warpimage(x,y)": "target_x target_y column row",
}
_DATUMS = {
    "wgs-84": "WGS84",
    "wgs-72": "WGS72",
    "north america 1927": "NAD27",
    "north america 1983": "NAD83",
}
_DATUM = f"(?P<datum>{'|'.join(_DATUMS)})"
_UTM = re.compile(rf"utm, ([1-9]|[1-5][0-9]|60), (north|south), {_DATUM}(, units=meters)?")
_GEOGRAPHIC = re.compile(rf"geographic lat/lon, {_DATUM}(, units=degrees)?")


def recognises(file: GcpFile) -> bool:
    return bool(re.match(r"; *envi\b", file.start))


def read(file: GcpFile) -> ControlPoints:
    remarks = [line.strip("; \t") for line in file.lines if line.lstrip().startswith(";")]
    legend = next(filter(_COLUMNS.get, (text.lower().replace(" ", "") for text in remarks)), None)
    if legend is None:
        raise RbncError(
            "Only ENVI's image-to-map and image-to-image files are known, with a line such as "
            "'; Map (x,y), Image (x,y)' above the numbers."
        )
    rows = [
        (number, line.split(maxsplit=30))
        for number, line in enumerate(file.lines, 1)
        if line.strip() and not line.lstrip().startswith(";")
    ]
    points = read_fields(_COLUMNS[legend].split(), rows)
    points = replace(points, source=points.source - (1, -1))
    if legend.startswith("base"):
        return replace(points, target=(points.target - 1) * (1, -1))
    return replace(points, crs=_crs(" ".join(remarks), file))


def _crs(remarks: str, file: GcpFile) -> str | None:
    stated = remarks.partition("projection info")[2].partition("{")[2].partition("}")[0]
    text = ", ".join(part.strip() for part in stated.lower().split(","))
    if not text or text.startswith("arbitrary"):
        return None
    found = _UTM.fullmatch(text) or _GEOGRAPHIC.fullmatch(text)
    if found is None:
        return file.unknown_crs(f"ENVI's projection '{stated[:80]}' is not known")
    reference = osr.SpatialReference()
    reference.SetWellKnownGeogCS(_DATUMS[found["datum"]])
    if found.re is _UTM:
        reference.SetUTM(int(found[1]), found[2] == "north")
        reference.SetProjCS(f"{_DATUMS[found['datum']]} / UTM zone {found[1]}{found[2][0].upper()}")
    return to_wkt(reference)
