"""Finding and reading the control-point file that lies beside an image."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..base.errors import RbncError
from ..coordinates.frame import SourceFrame
from ..coordinates.raster_source import raster_frame
from ..gcps.file import GcpFile
from ..gcps.formats import aux_xml, global_mapper, mapinfo, odm, ozi
from ..gcps.formats.qgis import Notes
from ..gcps.on_source import PIXELS, lie_on_image
from ..model.points import ControlPoints
from ..runtime.output import PathLike
from ..runtime.raster_file import open_raster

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


IMAGE_ENDINGS = ".tif", ".tiff", ".jpg", ".jpeg", ".jp2", ".png", ".gif", ".bmp", ".webp", ".pdf"


def sidecar_of(image: PathLike) -> Path | None:
    """The file of control points beside an image, from us or from another program."""
    return next(_sidecars(os.fspath(image)), None)


def refuse_shared(sidecar: Path, image: str, frame: SourceFrame) -> None:
    """Raise if a file such as a.points may just as well be that of an a.png of another size."""
    stem = os.path.splitext(image)[0]
    endings = (spelt for ending in IMAGE_ENDINGS for spelt in (ending, ending.upper()))
    for other in filter(os.path.isfile, (stem + ending for ending in endings)):
        if os.path.samefile(other, image) or sidecar_of(other) != sidecar:
            continue
        try:
            theirs = raster_frame(open_raster(other))
        except RbncError:
            continue
        if theirs.kind == frame.kind == "pixel" and theirs.size != frame.size:
            name, other = os.path.basename(image), os.path.basename(other)
            raise RbncError(
                f"{sidecar.name} is ambiguous: it may hold the points of {name} or of {other}, "
                f"which differ in size. Name it after its image, as in {name}{sidecar.suffix}."
            )


def on_their_pixels(
    points: ControlPoints, file: GcpFile, frame: SourceFrame, has_world_file: bool
) -> ControlPoints:
    """An image's own points stay on their pixels when it gains, changes or loses a world file."""
    notes, now = Notes.in_file(file), frame.size or ()
    if notes.size not in (None, now):
        sizes = (" × ".join(map(str, size)) for size in (notes.size or (), now))
        raise RbncError(
            "The points in {} were picked on an image of {} pixels, but this one has {}. Use the "
            "original image, or pick them again.".format(file.path.name, *sizes)
        )
    if notes.warped and not frame.shown_warped:
        raise RbncError(
            f"The points in {file.path.name} were picked on the image as its embedded control "
            "points or RPCs placed it, which they no longer do. Remove its world file."
        )
    if notes.geotransform not in (None, frame.geotransform):
        pixels = SourceFrame(geotransform=notes.geotransform).to_pixels(points.source)
        return replace(points, source=pixels * (1, -1), frame=PIXELS)
    source = points.source[points.enabled]
    if (
        has_world_file
        and not notes.size
        and not lie_on_image(frame, source)
        and lie_on_image(SourceFrame(size=frame.size), source)
    ):
        file.feedback.info("The points were picked before the image had its world file.")
        return replace(points, frame=PIXELS)
    return points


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
    # OpenDroneMap's list lies beside the images, or beside their folder "images".
    image = Path(name)
    above = [image.parent.parent] if image.parent.name == "images" else []
    for folder in image.parent, *above:
        if odm.names(file := GcpFile(str(folder / "gcp_list.txt")), image.name):
            yield file.path
