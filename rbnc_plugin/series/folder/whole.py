"""The outputs that are of a folder's whole series: the mosaic, the footprints and the report."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...assess.footprints import Footprint, write_footprints
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...raster.formats import Format
from ...report.series_page import Listing, write_series_report
from ...runtime.destination import MANIFEST, split_address
from ...runtime.optional import require
from ...runtime.output import PathLike, check_output, joined, readable, staged
from ...vector.writer import pick_driver
from ..mosaic.job import check_blend, check_outputs, footprints_of, mosaic
from .records import REPORT, digest
from .sheet import Options, Sheet
from .summary import SheetResult

_RECORD = ".rbnc_done/mosaic"  # in the output. Those of the sheets end in .json.
_WRITTEN = ".rbnc_written/mosaic"


@dataclass(frozen=True)
class Whole:
    options: Options
    mosaic: PathLike | None
    blend: float
    footprints: PathLike | bool | None
    report: PathLike | None

    def is_own_mosaic(self, image: Path) -> bool:
        """Whether an image in the folder is only the mosaic of an earlier run, or a tile of it."""
        if not self.mosaic:
            return False
        if self._format.kind == "folder":
            return self._file.is_file() and self._file.parent in image.resolve().parents
        return image.resolve() == self._file and self._recorded(_WRITTEN)[1:] == self._stamp()

    def check(self, sheets: list[Sheet], summary: PathLike) -> None:
        """Raise now if an output cannot be written, or would take another's place."""
        check_blend(self.blend)
        images, layer = [sheet.path for sheet in sheets], self._layer
        if self.mosaic:
            check_outputs(self.mosaic, self._format, layer, images)
        elif layer:
            pick_driver(layer, None)
            check_output(layer, images, "vector")
        if self.report:
            require("jinja2", "The report")
            check_output(self.report, images)
        records = [sheet.record for sheet in sheets]
        records += [replace(record, endings=REPORT) for record in records if self.report]
        files = [Path(summary), *(file for record in records for file in record.files)]
        taken = {os.path.realpath(file).casefold() for file in files}
        for path in filter(None, (self.mosaic, layer, self.report)):
            if os.path.realpath(path).casefold() in taken:
                raise RbncError(f"{path} is the name of another output of this run. Rename it.")

    def write(
        self,
        sheets: list[Sheet],
        results: list[SheetResult],
        warnings: list[str],
        feedback: Feedback,
    ) -> list[SheetResult]:
        """Write those that are asked for, and return the `results` with their footprints."""
        if not (self.mosaic or self.footprints or self.report):
            return results
        placed, doubts = self._placed(sheets, results, feedback), list[str]()
        with joined():
            found = self._draw(placed, replace(feedback.part(0, 0.9), warn=doubts.append))
            for doubt in doubts:
                feedback.warn(doubt)
            outlines = dict(zip((sheet.image for sheet in placed), found))
            results = [replace(each, footprint=outlines.get(each.image)) for each in results]
            if self._layer and found:
                write_footprints(found, self._layer, [sheet.path for sheet in sheets], feedback)
            if self.report:
                notes = [*warnings, *doubts]
                self._report(self.report, placed, results, notes, feedback.part(0.9, 1))
        return results

    def _placed(
        self, sheets: list[Sheet], results: list[SheetResult], feedback: Feedback
    ) -> list[Sheet]:
        """The sheets that have a place on one map. Errors are in metres wherever there is a CRS."""
        units = {result.image: result.unit for result in results if result.output}
        if not units and self.mosaic:
            reason = next((f" {r.image}: {r.message}" for r in results if r.message), "")
            raise RbncError(f"No sheet was placed, so there is no mosaic.{reason}")
        unit = "m" if "m" in units.values() else "target units"
        for name in (name for name in units if units[name] != unit):
            feedback.warn(f"{name} has no CRS, so it is left out of the series.")
        return [sheet for sheet in sheets if units.get(sheet.image) == unit]

    def _draw(self, sheets: list[Sheet], feedback: Feedback) -> list[Footprint]:
        """Write the mosaic unless it is up to date, and return the sheets' footprints."""
        models, dem = {sheet.path: sheet.record.files[1] for sheet in sheets}, self.options.dem
        warp = dict(self.options.warp)
        if not (self.mosaic and sheets):
            return footprints_of(models, None, warp["crs"], dem, feedback) if sheets else []
        if self._format.pyramid:  # which has its own CRS and pixel sizes
            warp.update(crs=None, resolution=None)
        if self._format.driver not in ("GTiff", "COG"):  # the options are the GeoTIFFs'
            warp.update(creation_options=None)
        asked = repr((os.path.abspath(self.mosaic), float(self.blend)))
        fingerprint = digest(asked, *(sheet.fingerprint() for sheet in sheets))
        if self._recorded(_RECORD) == [fingerprint, *self._stamp()]:
            feedback.info("The mosaic is up to date.")
            return footprints_of(models, self._format, warp["crs"], dem, feedback)
        found = mosaic(models, self.mosaic, blend=self.blend, dem=dem, feedback=feedback, **warp)
        for name in (_RECORD, _WRITTEN):
            with staged(self.options.output / name) as draft:
                draft.write_text(json.dumps([fingerprint, *self._stamp()]), "ascii")
        return found

    def _report(
        self,
        path: PathLike,
        sheets: list[Sheet],
        results: list[SheetResult],
        warnings: list[str],
        feedback: Feedback,
    ) -> None:
        records = {sheet.image: replace(sheet.record, endings=REPORT) for sheet in sheets}
        pages = {name: each.files[0] for name, each in records.items() if each.wrote(each.files[0])}
        entries = [
            Listing(
                each.image,
                "it has no CRS" if each.output and not each.footprint else each.status,
                each.message,
                each.footprint,
                pages.get(each.image),
                each.verdict,
            )
            for each in results
        ]
        shown = readable(self._file) if self.mosaic and self._format.kind == "raster" else None
        subject = self.options.folder.name
        write_series_report(
            entries, path, subject, shown, warnings, feedback, **self.options.report_options
        )

    @property
    def _layer(self) -> PathLike | None:
        return None if isinstance(self.footprints, bool) else self.footprints

    @property
    def _format(self) -> Format:
        return Format.of(self.mosaic or "")

    @property
    def _file(self) -> Path:
        """The mosaic's file, or the list of its tiles."""
        path = Path(split_address(self._format.address(self.mosaic or ""))[0]).resolve()
        return path / MANIFEST if self._format.kind == "folder" else path

    def _stamp(self) -> list[object]:
        """What tells the mosaic's file from any other, also while it is a draft."""
        if self._format.kind == "folder":
            return [readable(self._file.parent).is_dir()]
        with suppress(OSError):
            facts = readable(self._file).stat()
            return [facts.st_size, facts.st_mtime_ns]
        return [None]

    def _recorded(self, name: str) -> list[object]:
        with suppress(OSError, ValueError, TypeError):
            return list(json.loads((self.options.output / name).read_bytes()))
        return []
