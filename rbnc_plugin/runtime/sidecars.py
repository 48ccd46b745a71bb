"""The files beside a dataset that say where it lies, what it holds or how it looks from afar."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..base.errors import RbncError

# These follow the whole name, as in a.png.ovr, so they can belong to no other file.
_AFTER_NAME = (
    *(".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".msk.aux.xml"),
    *(".vat.dbf", ".vat.cpg", ".mesh.json", "-wal", "-shm", "-journal"),
)
# These take the place of the ending, so a.wld may serve a.jpg as well as a.png.
_OF_ANY_RASTER = (".wld", ".aux", ".rrd", ".rpb", "_rpc.txt")
_OF_FORMAT = {
    ".asc": (".prj",),
    ".bil": (".hdr", ".prj", ".stx", ".clr"),
    ".csv": (".csvt", ".prj"),
    ".gml": (".xsd", ".gfs"),
    ".img": (".ige", ".rde"),
    ".mif": (".mid",),
    ".shp": (".shx", ".dbf", ".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx", ".idm", ".ind"),
    ".tab": (".ind",),
}


def world_file_endings(path: Path) -> tuple[str, ...]:
    """For a.png, .pgw and .pngw."""
    ending = path.suffix.lower()
    return (f"{ending[:2]}{ending[-1]}w", f"{ending}w") if len(ending) > 2 else ()


def sidecars(path: Path, *, raster: bool) -> list[Path]:
    """The files that would pass for parts of a new dataset at `path`, but for other datasets' own.

    Styles and control points are the user's work, and are not among them.
    """
    endings = _OF_FORMAT.get(path.suffix.lower(), ())
    if raster:
        endings = (*endings, *world_file_endings(path), *_OF_ANY_RASTER)
    shared = _existing(path.with_suffix(""), endings)
    claimed = claimed_by_others(path, shared)
    return _existing(path, _AFTER_NAME) + [file for file in shared if file not in claimed]


def claimed_by_others(path: Path, files: list[Path]) -> dict[Path, Path]:
    """Those of `files` that GDAL reads as parts of a namesake of `path`, each with its owner."""
    claimed = {}
    for name in os.listdir(path.parent) if files else ():
        other = path.with_name(name)
        if other.stem.casefold() != path.stem.casefold() or other in files:
            continue
        if name.casefold() != path.name.casefold():
            parts = _parts_of(other)
            if path not in parts:
                claimed.update({file: other for file in files if file in parts})
    return claimed


def _existing(start: Path, endings: Iterable[str]) -> list[Path]:
    names = (f"{start}{spelt}" for ending in endings for spelt in (ending, ending.upper()))
    return [Path(name) for name in names if os.path.isfile(name)]


def _parts_of(path: Path) -> set[Path]:
    from osgeo import gdal  # a model is saved and loaded without it

    from .gdal_state import gdal_errors

    parts = set()
    with suppress(RbncError), gdal_errors(f"Cannot read {path}"):  # most files are no datasets
        parts = set(map(Path, gdal.OpenEx(str(path), gdal.OF_VERBOSE_ERROR).GetFileList()))
    if path.suffix.lower() == ".csv" and path.with_suffix(".csvt").exists():
        parts.add(path.with_suffix(".prj"))  # which GDAL reads but does not list
    return parts
