"""A control-point file as the readers see it, with what the user says about it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import to_wkt
from ..coordinates.frame import SourceFrame
from ..model.points import MAX_POINTS
from ..runtime.gdal_state import gdal_errors, gdal_options
from ..runtime.raster_names import is_address

MAX_FILE_BYTES = 100_000_000


@dataclass(frozen=True, eq=False)
class GcpFile:
    """See `read_gcps` for the options."""

    name: str = ""  # a path, or any other name that GDAL takes
    source: str | None = None  # the source's path, if there is one
    frame: SourceFrame | None = None  # the source's
    crs: str | None = None
    pick: int | str | None = None
    columns: str | Sequence[str] | None = None
    decimal: str | None = None
    pixels_per_unit: float | None = None
    feedback: Feedback = DEFAULT_FEEDBACK

    @property
    def path(self) -> Path:
        return Path(self.name)

    @cached_property
    def start(self) -> str:
        """Enough of the text to tell the format, in lower case; empty if this is no file."""
        if is_address(self.name):
            return self.text[:4096].lstrip().lower()
        return self._decode(4096).lstrip().lower() if os.path.isfile(self.name) else ""

    @cached_property
    def text(self) -> str:
        if is_address(self.name):
            return _fetched(self.name)
        if not os.path.isfile(self.name):
            raise RbncError(f"There is no file {self.name}.")
        check_size(self.path.stat().st_size)
        return self._decode(MAX_FILE_BYTES)

    def _decode(self, size: int) -> str:
        # Titles and CRS remarks are often in a Windows code page, and numbers survive that.
        try:
            with self.path.open("rb") as opening:
                wide = opening.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with self.path.open(
                encoding="utf-16" if wide else "utf-8-sig", errors="replace"
            ) as stream:
                return stream.read(size)
        except OSError as error:
            raise RbncError(f"{self.name} cannot be opened: {error.strerror}.") from error

    @cached_property
    def lines(self) -> list[str]:
        if (count := self.text.count("\n")) > 3 * MAX_POINTS:  # leaves room for blank lines
            check_count(count)
        lines = self.text.split("\n")
        if (count := sum(map(bool, lines))) > 1.01 * MAX_POINTS:  # and this for headings
            check_count(count)
        return lines

    def stated_crs(self, crs: Any) -> str | None:
        """The CRS that the file names, as WKT. If it makes no sense, the user's may stand in."""
        try:
            return to_wkt(crs)
        except RbncError as error:
            return self.unknown_crs(str(error))

    def unknown_crs(self, reason: str) -> str:
        """The user's CRS, for a file that names one which we cannot use."""
        if self.crs is None:
            raise RbncError(f"{reason.rstrip('.')}. Give the control points' CRS (crs=).")
        self.feedback.warn(f"{reason.rstrip('.')}. The CRS that you gave is used.")
        return self.crs

    def choose(self, names: Sequence[str], kind: str, advice: str = "") -> int:
        """The index of the map, image or sheet to read: by name, or by number from 1."""
        if self.pick is None and len(names) == 1:
            return 0
        wanted = "" if self.pick is None else str(self.pick).strip().casefold()
        numbers = [str(number) for number in range(1, len(names) + 1)]
        for keys in ([name.casefold() for name in names], numbers):
            if wanted and keys.count(wanted) == 1:
                return keys.index(wanted)
        listed = "; ".join(f"{number}: {name[:80]}" for number, name in zip(numbers, names[:40]))
        missing = "" if self.pick is None else f" '{self.pick}' is not one of them."
        raise RbncError(
            f"It holds {len(names)} {kind}{'s' * (len(names) != 1)} ({listed}).{missing} Choose "
            f"one by number or name under 'Map, image or sheet' (pick=){advice}."
        )

    def choose_part(self, names: Sequence[str], kind: str, has_maps: bool) -> tuple[int, GcpFile]:
        """The index of a layer or a worksheet, and the file with what remains to be picked."""
        if has_maps and len(names) == 1 and str(self.pick).casefold() != names[0].casefold():
            return 0, self
        return self.choose(names, kind), replace(self, pick=None)


def _fetched(address: str) -> str:
    """Through GDAL, which follows the proxy settings of QGIS."""
    with gdal_errors(f"Cannot fetch {address}"), gdal_options(GDAL_HTTP_TIMEOUT="60"):
        gdal.VSICurlPartialClearCache(name := f"/vsicurl_streaming/{address}")
        if not (stream := gdal.VSIFOpenExL(name, "rb", True)):
            raise RbncError(f"Cannot fetch {address}. {gdal.VSIGetLastErrorMsg()}".strip())
        try:
            content = bytes(gdal.VSIFReadL(1, MAX_FILE_BYTES + 1, stream) or b"")
        finally:
            gdal.VSIFCloseL(stream)
    check_size(len(content))
    return content.decode("utf-8-sig", "replace")


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise RbncError(
            f"It holds {size / 1e6:,.0f} MB; the limit for a control-point file is "
            f"{MAX_FILE_BYTES / 1e6:,.0f} MB."
        )


def check_count(rows: int) -> None:
    if rows > MAX_POINTS:
        raise RbncError(f"It has {rows:,} rows; the limit is {MAX_POINTS:,} control points.")
