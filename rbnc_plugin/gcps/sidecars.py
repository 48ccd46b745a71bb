"""Finding the control-point file that lies beside an image or a layer."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..runtime.output import PathLike
from .file import GcpFile
from .formats import aux_xml, global_mapper, mapinfo, ozi

# The QGIS Georeferencer saves its points beside its result, which it names like this by default,
# in each of its languages.
_RESULT_MARKS = [
    "_modified",
    "_modifiziert",
    "_modificado",
    "_modificato",
    "_modificat",
    "_georef",
    "_aangepast",
    "_alterado",
    "_modifierad",
    "_modifisert",
    "_modifikasi",
    "_endret",
    "_breytt",
    "_muokattu",
    "_muudetud",
    "_módosított",
    "_nowy",
    "_pakeistas",
    "_spremenjeno",
    "_upravený",
    "_aldatua",
    "_degistirilmis",
    "-mainits",
    "-promijenjen",
    "_τροποποιημένο",
    "_معدلة",
    "_已修改",
    "_已更改",
    "_수정됨",
    "_bị thay đổi",
]


def sidecar_of(image: PathLike) -> Path | None:
    """The file beside a raster from which `read_gcps` takes its points, if there is one."""
    return next(_sidecars(os.fspath(image)), None)


def _sidecars(name: str) -> Iterator[Path]:
    """The likeliest first."""
    stem, own_ending = os.path.splitext(name)
    yield from map(Path, filter(os.path.isfile, (f"{name}.points", f"{stem}.points")))
    # Other programs use these endings too, so the content decides.
    for start, ending, form in (
        (stem, ".map", ozi),
        (stem, ".tab", mapinfo),
        (name, ".aux.xml", aux_xml),
        (stem, ".gcp", global_mapper),
    ):
        for file in (GcpFile(start + ending), GcpFile(start + ending.upper())):
            if form.recognises(file):
                yield file.path
    for mark in _RESULT_MARKS:
        for ending in dict.fromkeys((".tif", own_ending)):
            if os.path.isfile(candidate := f"{stem}{mark}{ending}.points"):
                yield Path(candidate)
