"""`Sheet`: one map on a scan, and where its points, mask and options are kept."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.raster_source import raster_frame
from ..engine.settings import Settings
from ..gcps.file import GcpFile
from ..gcps.formats.qgis import Notes, holds_no_rows
from ..gcps.on_source import on_source
from ..gcps.read import read_file
from ..model.points import ControlPoints
from ..runtime.raster_file import open_raster, pages_in, raster_files
from ..runtime.raster_names import RasterName, raster_name
from ..runtime.sidecars import world_file_endings
from .mask_file import mask_in
from .points_file import on_their_pixels, refuse_shared, sidecar_of

POINTS, MASK, MODEL = ".points", ".mask.geojson", ".rbnc.json"  # the endings of its files
_TITLE = re.compile(r"\w([\w -]{0,58}\w)?")  # it names files on any system
_SAMPLE = 2**16  # bytes, from each of three places in an image


@dataclass(frozen=True, eq=False)
class Sheet:
    """It holds no open file, can travel to a worker, and serves wherever its image's path does.

    The first map on atlas.jpg has its files beside it: atlas.jpg.points and atlas.jpg.mask.geojson.
    A further one, such as an inset, has atlas.jpg.maps/inset.points, and its mask there too.
    """

    image: RasterName
    frame: SourceFrame  # with no mask
    files: tuple[str, ...]  # on disk, that hold the image and place it
    base: Path | None  # the start of its own files' names; None where it has no folder
    title: str = ""  # empty for the first map
    later_pages: tuple[str, ...] = ()  # of a PDF or a TIFF that was named as a whole

    @classmethod
    def of(cls, image: Any, dataset: gdal.Dataset | None = None) -> Sheet:
        """The first map on an image, which may be open already. A sheet is given back as it is."""
        if isinstance(image, Sheet):
            return image
        name = raster_name(image)
        dataset = dataset or open_raster(name)
        files, pages = tuple(raster_files(dataset)), tuple(pages_in(dataset))
        return cls(name, raster_frame(dataset), files, _base(name, files), "", pages)

    def __fspath__(self) -> str:
        return self.image

    def label(self, start: str) -> str:
        """A name for it that begins with `start`, such as "atlas (page 2, inset)"."""
        return labelled(start, self.image.page[1], self.title)

    @property
    def path(self) -> Path:
        """The image's, without the page."""
        return Path(self.image.page[0])

    @property
    def name(self) -> str:
        return self.label(self.path.name)

    @property
    def stem(self) -> str:
        return self.label(self.path.stem)

    @cached_property
    def sample(self) -> str:
        """A fingerprint that a copy shares. Reading all of an archive's images would take hours."""
        parts = hashlib.sha256()
        with suppress(OSError), open(self.files[0] if self.files else self.path, "rb") as file:
            parts.update(b"%d" % (size := file.seek(0, os.SEEK_END)))
            for start in 0, size // 2, max(size - _SAMPLE, 0):
                file.seek(start)
                parts.update(file.read(_SAMPLE))
        return parts.hexdigest()

    # The other maps on the scan.

    def maps(self) -> list[Sheet]:
        """All on this page: the first, and the further ones that have points or a mask."""
        folder = Path(f"{self.base}.maps")
        names = os.listdir(folder) if self.base and os.path.isdir(folder) else []
        titles = {n.removesuffix(end) for n in names for end in (POINTS, MASK) if n.endswith(end)}
        further = (replace(self, title=t) for t in sorted(titles) if not t.startswith("."))
        return [
            replace(self, title=""),
            *(each for each in further if each.points_source or each.has_mask),
        ]

    def with_pages(self) -> list[Sheet]:
        """`maps`, and then those on the later pages."""
        pages = (Sheet.of(self.image.renamed(page)) for page in self.later_pages)
        return [sheet for page in (self, *pages) for sheet in page.maps()]

    def titled(self, title: str) -> Sheet:
        """The further map of this name, in any case, which may be a new one."""
        if not _TITLE.fullmatch(title):
            raise RbncError(f"A map's name is up to 60 letters, digits and spaces, not '{title}'.")
        known = (each for each in self.maps() if each.title.casefold() == title.casefold())
        return next(known, replace(self, title=title))

    def picked(self, pick: int | str | None) -> Sheet:
        """The map with this name, or number from 1. For None, the only one that has points."""
        if pick is None and (self.title or self.points_source):
            return self
        maps = self.maps()
        if pick is None and len(maps := [each for each in maps if each.points_source]) < 2:
            return maps[0] if maps else self
        try:
            return maps[GcpFile(pick=pick).choose([m.title or m.name for m in maps], "map")]
        except RbncError as error:
            raise RbncError(f"Which map on {self.name} is meant? {error}") from error

    def holding(self, points: ControlPoints) -> Sheet | None:
        """The map that these points were picked on. None if there are several, and none has any."""
        if self.title or len(maps := self.maps()) == 1:
            return self

        def shared(sheet: Sheet) -> int:
            try:
                own = sheet.saved_points(GcpFile(feedback=DEFAULT_FEEDBACK.muted()))
            except RbncError:
                return 0
            return shared_sources(own, points)

        count, sheet = max(((shared(each), each) for each in maps), key=lambda pair: pair[0])
        return sheet if count else None

    # Its files.

    @property
    def points_file(self) -> Path | None:
        """Where its points are saved. The QGIS Georeferencer looks there for the first map's."""
        return None if self.image.startswith("/vsi") else self._file(POINTS)  # not for an archive

    @property
    def mask_file(self) -> Path | None:
        """A raster in a container may have its mask under the name that 0.2.0 gave it."""
        if not self.title and self.files and self.image != self.files[0]:
            part = re.sub(r"\W", "_", _part(self.image, self.files[0])).strip("_")
            if os.path.isfile(released := f"{self.files[0]}.{part}{MASK}"):
                return Path(released)
        return self._file(MASK)

    @property
    def sidecar(self) -> Path | None:
        """The file with its points: its own, or else one that another program left."""
        if (own := self.points_file) and os.path.isfile(own):
            return own
        return sidecar_of(self.path) if self.base == self.path and not self.title else None

    @property
    def points_source(self) -> str | None:
        """What holds its points: the sidecar, or the image itself. None if it has no points."""
        if sidecar := self.sidecar:
            return None if holds_no_rows(GcpFile(str(sidecar))) else str(sidecar)
        return self.image if self.frame.view_gcps is not None and not self.title else None

    @property
    def has_mask(self) -> bool:
        return bool(self.mask_file and os.path.isfile(self.mask_file))

    @property
    def inputs(self) -> list[str]:
        """What no output may replace: the image, and the points and masks of all maps on it."""
        kept = (file for each in self.maps() for file in (each.sidecar, each.mask_file) if file)
        return [self.image, *self.files, *map(str, kept)]

    def _file(self, ending: str) -> Path | None:
        start = f"{self.base}.maps/{self.title}" if self.title else self.base
        return self.base and Path(f"{start}{ending}")

    # What they hold.

    def read_points(self, crs: str | None, feedback: Feedback) -> ControlPoints:
        """Its points, perhaps none, with its mask. `crs` serves where their file names none."""
        return self.masked(self.saved_points(GcpFile(crs=crs, feedback=feedback)))

    def saved_points(self, how: GcpFile) -> ControlPoints:
        """Its points, perhaps none, read with the options in `how`."""
        if (source := self.points_source) is None:
            return ControlPoints.of([], [], frame=self.frame)
        if source != self.image:
            how.feedback.info(f"Reading the control points in {Path(source).name}.")
        return self.own_points_in(replace(how, name=source))

    def own_points_in(self, file: GcpFile) -> ControlPoints:
        """Those in a file that belongs to the sheet, or in a copy of it."""
        file = replace(file, source=self.image, frame=self.frame)
        points = read_file(file)
        if file.path == self.sidecar != self.points_file and not points.frame.size:
            refuse_shared(file.path, self.image.page[0], self.frame)
        if self.frame.size:
            endings = (*world_file_endings(self.path), ".wld")
            has_world_file = any(name.lower().endswith(endings) for name in self.files)
            points = on_their_pixels(points, file, self.frame, has_world_file)
        return on_source(points, self.frame, file.feedback)

    def read_mask(self) -> Mask | None:
        return mask_in(file, self.frame) if (file := self.mask_file) else None

    def masked(self, points: ControlPoints) -> ControlPoints:
        """The points, which are in its frame, with the mask that serves for them."""
        return replace(points, frame=replace(points.frame, mask=self.mask_for(points)))

    def mask_for(self, points: ControlPoints) -> Mask | None:
        """Their map's saved mask, or else the one that came with the points or their model."""
        own, sheet = self.frame.inheriting_mask(points.frame).mask, self.holding(points)
        if own and sheet is None:
            return own
        saved = (sheet or self).read_mask()
        if own and saved and len(points):  # they may be those of a map that was never saved
            in_own, in_saved = (mask.contains(points.source).mean() for mask in (own, saved))
            return own if in_own > 0.5 and in_saved == 0 else saved
        return saved or own

    def settings(self, given: Settings | None) -> Settings:
        """The `given` ones, and where those leave a choice open, what is saved with its points."""
        given, sidecar = given or Settings(), self.sidecar
        notes = Notes.in_file(GcpFile(str(sidecar))) if sidecar else Notes()
        geometry = notes.geometry if given.geometry == "auto" else given.geometry
        return replace(given, geometry=geometry, exact=given.exact or notes.exact)


def shared_sources(first: ControlPoints, second: ControlPoints) -> int:
    """How many source positions both have."""
    ours, theirs = (set(map(tuple, each.source.round(3).tolist())) for each in (first, second))
    return len(ours & theirs)


def labelled(start: str, page: int, title: str = "") -> str:
    parts = ", ".join(filter(None, (f"page {page}" * (page > 1), title)))
    return f"{start} ({parts})" if parts else start


def base_in(file: str, part: str) -> Path:
    """For one of a file's several layers. That of the file's own name counts as the file."""
    part = "" if part == Path(file).stem else re.sub(r"[^\w-]", "_", part)
    return Path(f"{file}.{part}" if part else file)


def _base(name: RasterName, files: tuple[str, ...]) -> Path | None:
    """A raster inside an archive or a container has its files beside that."""
    file, page = name.page
    if os.path.exists(file) and page == 1:
        return Path(file)
    return base_in(files[0], _part(name, files[0]).strip('":/}')) if files else None


def _part(name: str, file: str) -> str:
    """What stands after the file in a raster's name, or else before it, as in PDF:2:atlas.pdf."""
    before, _, after = name.partition(file)
    return after or before
