"""The outputs that are of a folder's whole series: the mosaic, the footprints and the report."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...assess.footprints import Footprint, write_footprints
from ...base.errors import RbncError
from ...base.feedback import Feedback, listed
from ...gcps.formats import iiif
from ...model.model import load
from ...raster.formats import PUBLISHING, Format, parsed_options
from ...report.series_page import Listing, write_series_report
from ...runtime.destination import MANIFEST, split_address
from ...runtime.optional import require
from ...runtime.output import PathLike, check_output, joined, readable, staged
from ...vector.writer import pick_driver
from ..mosaic.job import check_blend, check_outputs, footprints_of, mosaic
from ..mosaic.models import naming
from ..records import DONE, REPORT, WRITTEN, blocks_of, digest
from .summary import SheetResult
from .task import Run, Task

_RECORD = "mosaic"  # among the output's records. Those of the sheets end in .json.


@dataclass(frozen=True)
class Whole:
    run: Run
    mosaic: PathLike | None
    blend: float
    balance: bool
    footprints: PathLike | bool | None
    report: PathLike | None
    annotations: PathLike | None
    image_url: str | None

    def is_own_mosaic(self, image: Path) -> bool:
        """Whether an image in the folder is only the mosaic of an earlier run."""
        return bool(self.mosaic) and image.resolve() == self._file and self._recorded(WRITTEN) != {}

    def check(self, tasks: list[Task], summary: PathLike, inputs: list[str]) -> None:
        """Raise now if an output cannot be written, or would take another's place."""
        check_blend(self.blend)
        layer = self._layer
        if self.mosaic:
            check_outputs(self.mosaic, self._format, layer, inputs)
        elif layer:
            pick_driver(layer, None)
            check_output(layer, inputs, "vector")
        if self.report:
            require("jinja2", "The report")
            check_output(self.report, inputs)
        if self.annotations:
            if not any(field in (self.image_url or "") for field in ("{name}", "{stem}")):
                raise RbncError(
                    "Annotations need the images' IIIF address, with {name} or {stem} for each "
                    "one's file, as in https://example.org/iiif/3/{name}."
                )
            check_output(self.annotations, inputs)
        records = [task.record for task in tasks]
        records += [replace(record, endings=REPORT) for record in records if self.report]
        files = [Path(summary), *(file for record in records for file in record.files)]
        taken = {os.path.realpath(file).casefold() for file in files}
        for path in filter(None, (self.mosaic, layer, self.report, self.annotations)):
            if os.path.realpath(path).casefold() in taken:
                raise RbncError(f"{path} is the name of another output of this run. Rename it.")

    def write(
        self, tasks: list[Task], results: list[SheetResult], warnings: list[str], feedback: Feedback
    ) -> list[SheetResult]:
        """Write those that are asked for, and return the `results` with their footprints."""
        if self.annotations:
            self._annotate(self.annotations, tasks, results, feedback)
        if not (self.mosaic or self.footprints or self.report):
            return results
        placed, doubts = self._placed(tasks, results, feedback), list[str]()
        with joined():
            found = self._draw(placed, replace(feedback.part(0, 0.9), warn=doubts.append))
            for doubt in doubts:
                feedback.warn(doubt)
            outlines = dict(zip((task.name for task in placed), found))
            results = [replace(each, footprint=outlines.get(each.image)) for each in results]
            if self._layer and found:
                write_footprints(found, self._layer, (), feedback)
            if self.report:
                notes = [*warnings, *doubts]
                self._report(self.report, placed, results, notes, feedback.part(0.9, 1))
        return results

    def _annotate(
        self, path: PathLike, tasks: list[Task], results: list[SheetResult], feedback: Feedback
    ) -> None:
        """One page of IIIF annotations. An image's name is its path within the folder."""
        placed, page = {result.image for result in results if result.output}, []
        for task in (task for task in tasks if task.name in placed):
            feedback.step(0)
            name = task.sheet.path.relative_to(self.run.folder).as_posix()
            address = str(self.image_url).replace("{name}", quote(name, safe=""))
            address = address.replace("{stem}", quote(os.path.splitext(name)[0], safe=""))
            try:
                if task.sheet.image.page[1] > 1:
                    raise RbncError("Only a file's first page has an address.")
                model = task.model or load(task.record.files[1], self.run.dem)
                points, log = model.points.take(model.used), naming(task.name, feedback)
                page += iiif.annotations_of(points, model, address, log)
            except RbncError as error:
                feedback.warn(f"{task.name} has no annotation. {error}")
        with staged(path) as draft:
            draft.write_text(iiif.write(page, as_page=True), "ascii")

    def _placed(
        self, tasks: list[Task], results: list[SheetResult], feedback: Feedback
    ) -> list[Task]:
        """The sheets that have a place on one map. Errors are in metres wherever there is a CRS."""
        units = {result.image: result.unit for result in results if result.output}
        if not units and self.mosaic:
            reason = next((f" {r.image}: {r.message}" for r in results if r.message), "")
            raise RbncError(f"No sheet was placed, so there is no mosaic.{reason}")
        unit = "m" if "m" in units.values() else "target units"
        for name in (name for name in units if units[name] != unit):
            feedback.warn(f"{name} has no CRS, so it is left out of the series.")
        return [task for task in tasks if units.get(task.name) == unit]

    def _draw(self, tasks: list[Task], feedback: Feedback) -> list[Footprint]:
        """Write the mosaic unless it is up to date or fuller, and return the sheets' footprints."""
        models = [(task.sheet, task.model or task.record.files[1]) for task in tasks]
        warp, dem = dict(self.run.warp), self.run.dem
        if not (self.mosaic and tasks):
            return footprints_of(models, None, warp["crs"], dem, feedback) if tasks else []
        if self._format.pyramid:  # which has its own CRS and pixel sizes
            warp.update(crs=None, resolution=None)
        if self._format.driver not in ("GTiff", "COG"):  # most options are the GeoTIFFs'
            given = parsed_options(warp["creation_options"])
            warp.update(creation_options={key: given[key] for key in PUBLISHING if key in given})
        asked = repr((os.path.abspath(self.mosaic), float(self.blend))) + "balanced" * self.balance
        fingerprint = digest(asked, *(task.record.fingerprint for task in tasks))
        images = {task.name: os.path.realpath(task.sheet.path) for task in tasks}
        if self._recorded(DONE).get("fingerprint") == fingerprint:
            feedback.info("The mosaic is up to date.")
        elif self._may_replace(images, feedback):
            warp.update(blend=self.blend, balance=self.balance)
            found = mosaic(models, self.mosaic, dem=dem, feedback=feedback, **warp)
            saved = {"fingerprint": fingerprint, "images": images, "stamp": self._stamp()}
            saved["blocks"] = blocks_of(readable(self._file))
            for folder in (DONE, WRITTEN):
                with staged(self.run.output / folder / _RECORD) as draft:
                    draft.write_text(json.dumps(saved), "ascii")
            return found
        return footprints_of(models, self._format, warp["crs"], dem, feedback)

    def _may_replace(self, images: dict[str, str], feedback: Feedback) -> bool:
        """Not if the earlier mosaic shows sheets that are still there, but were not placed now."""
        earlier = self._recorded(WRITTEN).get("images", {})
        others = {name: path for name, path in earlier.items() if images.get(name) != path}
        if missing := [name for name, path in others.items() if os.path.exists(path)]:
            feedback.warn(
                f"The mosaic {self.mosaic} is kept as it was, since a new one would lack "
                f"{listed(missing)}. Mend those, or delete the mosaic to have one without them."
            )
        elif gone := [name for name in others if name not in images]:
            feedback.warn(f"The mosaic no longer shows {listed(gone)}, whose images are gone.")
        return not missing

    def _report(
        self,
        path: PathLike,
        tasks: list[Task],
        results: list[SheetResult],
        warnings: list[str],
        feedback: Feedback,
    ) -> None:
        records = {task.name: replace(task.record, endings=REPORT) for task in tasks}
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
        subject = self.run.folder.name
        write_series_report(
            entries, path, subject, shown, warnings, feedback, **self.run.report_options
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
            return [str(self._file), readable(self._file.parent).is_dir()]
        with suppress(OSError):
            facts = readable(self._file).stat()
            return [facts.st_size, facts.st_mtime_ns]
        return [None]

    def _recorded(self, folder: str) -> dict[str, Any]:
        """The record of the mosaic, if its file is still the one that an earlier run wrote."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads((self.run.output / folder / _RECORD).read_bytes())
            if isinstance(saved, list):  # as release 0.2.0 wrote it
                saved = {"stamp": saved[1:], "blocks": ""}
            if saved["stamp"] == self._stamp() or (saved["blocks"] or None) == blocks_of(
                self._file
            ):
                return saved
        return {}
