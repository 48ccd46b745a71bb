"""The work on one sheet of a folder: its points, its mask, its fit, its warp and its report."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any

from ...base.errors import Cancelled, RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...coordinates.crs import reprojection
from ...coordinates.datum_shifts import Choices, choosing, current_chooser
from ...coordinates.mask import Mask
from ...coordinates.mask_input import as_mask
from ...engine.settings import Settings
from ...gcps.file import GcpFile
from ...margins.frame import mask_on
from ...margins.grid import grid_on
from ...margins.index import IndexEntry
from ...margins.placing import by_index, cut_at_footprint
from ...margins.scan import Scan
from ...matching.drawn import Drawable
from ...matching.match import match_points
from ...model.fitting import fit
from ...model.model import Model, load
from ...model.points import ControlPoints, with_focal_length
from ...raster.warp import warp_raster
from ...report.model_page import write_report
from ...runtime.output import staged, together
from ...runtime.raster_names import RasterName
from ...sheet.backups import replace_file
from ...sheet.inputs import files_of
from ...sheet.mask_file import is_as_found, mask_text
from ...sheet.models import agrees
from ...sheet.sheet import Sheet
from ..mosaic.models import fits_in_memory
from ..records import REPORT, Record, digest, in_the_way
from .summary import NO_POINTS, SKIPPED, SheetResult


@dataclass(frozen=True)
class Run:
    """What the sheets of a run share."""

    folder: Path
    output: Path
    crs: str | None
    map_crs: str | None
    settings: Settings
    warp: dict[str, Any]
    reference: RasterName | Drawable | None
    dem: RasterName | None
    find_masks: bool
    mask: Mask | None  # for images without their own
    focal_length: float | None  # in pixels
    grid_crs: str | None
    reports: bool
    report_options: dict[str, Any]  # keyword arguments of `write_report`
    id: str  # Dask reuses the result of a call with equal arguments, but the files may be new

    @cached_property
    def rasters(self) -> dict[str, Sheet]:
        """The reference and the DEM, where they are files."""
        given = {"reference": self.reference, "DEM": self.dem}
        return {
            role: Sheet.of(name) for role, name in given.items() if isinstance(name, RasterName)
        }

    @cached_property
    def inputs(self) -> list[str]:
        return files_of(*self.rasters.values())

    @cached_property
    def fingerprint(self) -> str:
        """Of what every sheet's model depends on."""
        parts: list[Any] = [self.crs, self.map_crs, self.settings, self.reference]
        parts += filter(None, (self.grid_crs, self.mask and self.mask.wkt, self.focal_length))
        for raster in self.rasters.values():
            # QGIS saves statistics in an .aux.xml whenever it has shown a raster.
            files = [name for name in raster.files if not name.endswith(".aux.xml")]
            parts += [_stamps(files), raster.frame.geotransform, raster.frame.crs]
        return repr(parts)


@dataclass(frozen=True)
class Task:
    """All that a worker needs, in values that can travel to another machine."""

    run: Run
    sheet: Sheet
    name: str  # the image's path within the folder, and which map on it this is
    stem: str  # of its outputs, relative to the output folder
    entry: IndexEntry | None = None  # in the index, if it has no points of its own
    unlisted: str = ""  # why it has no entry
    adjusted: Path | None = None  # the file of its model, if it was fitted with its neighbours
    model: Model | None = None  # the same, while it is in memory
    warnings: tuple[str, ...] = ()  # of that adjustment
    datum_choices: Choices | None = None  # for a worker, which cannot ask the project
    models_kept: int = 0  # how many sheets hand their models back; a distant worker hands none

    @property
    def record(self) -> Record:
        return Record(self.run.output, self.stem)

    def has_points(self) -> bool:
        """Whether it has its own, a footprint in the index, or RPCs that a DEM makes enough."""
        by_sensor = self.run.dem is not None and self.sheet.frame.rpcs is not None
        return bool(self.sheet.points_source or self.entry or by_sensor)

    def datum_shifts(self, *, warp: bool = True) -> Choices | None:
        """Inside QGIS, the transformations between all CRSs that the sheet will meet."""
        chooser, choices, run = current_chooser(), Choices(), self.run
        if chooser is None:
            return None
        with choosing(choices.noting(chooser)):
            systems = {run.warp["crs"] if warp else None, run.map_crs, run.grid_crs}
            systems |= {self.entry.crs} if self.entry else set()
            systems |= {raster.frame.crs for raster in run.rasters.values()}
            if any(systems):
                with suppress(RbncError):  # placing the sheet meets the same fault, and reports it
                    if self.adjusted:
                        points = (self.model or load(self.adjusted, run.dem)).points
                    else:
                        points = self.sheet.read_points(run.crs, DEFAULT_FEEDBACK.muted())
                    systems |= {points.crs, points.map_crs}
            for source, target in permutations(filter(None, systems), 2):
                with suppress(RbncError):
                    reprojection(source, target)
        return choices

    def fingerprint(self, *, warp: bool = True) -> str:
        """Images count by size, time and a sample; text by its content.

        Without `warp`, it covers only what the model depends on.
        """
        run, sheet, sidecar = self.run, self.sheet, self.sheet.sidecar
        files = _stamps([name for name in sheet.files if Path(name) != sidecar])
        parts = [
            repr((self.name, files, warp and run.warp)),
            sheet.sample,
            run.fingerprint,
        ]
        if sidecar:
            parts.append(GcpFile(str(sidecar)).text)
        if sheet.mask_file and sheet.has_mask:
            parts.append(sheet.mask_file.read_text("utf-8", "replace"))
        elif run.find_masks:
            parts.append("a mask was looked for")
        if self.entry:
            parts.append(repr(self.entry))
        if self.adjusted:
            parts.append(self.adjusted.read_text("utf-8"))
        if shifts := self.datum_shifts(warp=warp):
            parts += sorted(filter(None, shifts.pipelines.values()))
        return digest(*parts)


def _stamps(files: list[str]) -> list[tuple[int, int]]:
    return [(stamp.st_size, stamp.st_mtime_ns) for stamp in map(os.stat, files)]


def georeference(task: Task, feedback: Feedback) -> tuple[SheetResult, Model | None]:
    """Write what is missing or out of date of the sheet's outputs. Gives its model if it may."""
    if not (task.adjusted or task.has_points() or task.run.reference is not None):
        hint = "It has GPS tags. To place a flight by them, adjust the sheets together."
        message = task.unlisted or (hint if task.sheet.frame.tags else "")
        return SheetResult(task.name, NO_POINTS, message=message), None
    fingerprint, model = task.fingerprint(), task.model
    if finished := task.record.result(fingerprint):
        result = replace(SheetResult(**finished), status=SKIPPED)
    else:
        result, model = _place(task, fingerprint, feedback.part(0, 0.85 if task.run.reports else 1))
    if task.run.reports:
        try:
            result = replace(result, verdict=_report(task, model, feedback.muted().part(0.85, 1)))
        except Cancelled:
            raise
        except RbncError as error:  # the sheet is placed all the same
            result = replace(result, message=f"{result.message} It has no report: {error}".strip())
    kept = model and task.models_kept and fits_in_memory(model, task.models_kept)
    return result, model if kept else None


def points_and_warnings(task: Task, feedback: Feedback) -> tuple[ControlPoints, list[str]]:
    """The sheet's control points, perhaps none, with its frame and its mask."""
    run, sheet, warnings = task.run, task.sheet, list[str]()
    feedback = replace(feedback.muted(), warn=warnings.append)
    points = sheet.read_points(run.crs, feedback)
    points = replace(points, map_crs=run.map_crs or points.map_crs)
    reading, framing, placing = feedback.split([1, 1, 3])
    scan, mask = cache(partial(Scan.read, sheet.image, reading)), points.frame.mask
    found_before = sheet.mask_file and is_as_found(sheet.mask_file)
    if run.mask and mask is None and not sheet.title:
        mask = as_mask(run.mask, sheet.frame)
    if task.entry:
        own = by_index(scan(), None if found_before else mask, task.entry, run.grid_crs, placing)
        points, mask = replace(own, map_crs=run.map_crs or own.map_crs), mask or own.frame.mask
    # The frame that is found is not an inset's.
    elif run.find_masks and (found_before or mask is None) and not sheet.title:
        mask = _kept(mask_on(scan(), framing), sheet) or mask
    points = replace(points, frame=replace(points.frame, mask=mask))
    if run.grid_crs and len(points) and not task.entry:
        points = _on_grid(scan(), points, run.grid_crs, placing)
    elif run.reference is not None:
        rough = points if task.has_points() else None
        matches = match_points(sheet, run.reference, rough, dem=run.dem, feedback=placing)
        frame, map_crs = replace(matches.frame, mask=mask), run.map_crs or matches.map_crs
        points = replace(matches, frame=frame, map_crs=map_crs)
    return with_focal_length(points, run.focal_length), warnings


def _on_grid(scan: Scan, points: ControlPoints, crs: str, feedback: Feedback) -> ControlPoints:
    """A person's points place the sheet even where its grid cannot be read."""
    try:
        return grid_on(scan, points, crs, None, feedback)
    except Cancelled:
        raise
    except RbncError as error:
        feedback.warn(f"It is placed by its own points, and not by its grid. {error}")
        return points


def _kept(mask: Mask | None, sheet: Sheet) -> Mask | None:
    """It is kept beside the image, where it can be corrected, unless the archive is read-only."""
    path = sheet.mask_file
    if (
        mask
        and path
        and os.access(path.parent, os.W_OK)
        and (is_as_found(path) or not path.exists())
    ):
        with together():
            replace_file(path, mask_text(mask, sheet.frame, found=True))
    return mask


def _place(task: Task, fingerprint: str, feedback: Feedback) -> tuple[SheetResult, Model]:
    run, sheet, record = task.run, task.sheet, task.record
    record.check(sheet, [*sheet.inputs, *run.inputs])
    warnings = list(task.warnings)
    feedback = replace(feedback.muted(), warn=warnings.append)
    if task.adjusted:
        model, fitted = task.model or load(task.adjusted, run.dem), 0.0
    else:
        looks = run.find_masks or run.grid_crs or task.entry or run.reference is not None
        read = 0.4 if looks else 0
        points, doubts = points_and_warnings(task, feedback.part(0, read))
        warnings += doubts
        fingerprint = task.fingerprint() if run.find_masks else fingerprint
        fitting = feedback.part(read, fitted := read + 0.3)
        model = fit(points, dem=run.dem, settings=sheet.settings(run.settings), feedback=fitting)
        if task.entry and not sheet.has_mask:
            model = cut_at_footprint(model, task.entry)
    raster, model_file = record.files
    if record.image is None and raster.exists() and model_file.exists():
        _refuse_another_place(raster, load(model_file, run.dem), model)
    with together():
        warping, mask = feedback.part(fitted, 1), model.frame.mask or False
        warp_raster(model, sheet, raster, mask=mask, feedback=warping, **run.warp)
        if task.adjusted:
            with staged(model_file) as draft:
                shutil.copyfile(task.adjusted, draft)
        else:
            model.save(model_file)
        result = SheetResult.of(task.name, model, f"{task.stem}.tif", " ".join(warnings))
        record.write(sheet, fingerprint, result.row)
    return result, model


def _refuse_another_place(raster: Path, older: Model, model: Model) -> None:
    """Where the record names no image, only the place tells whose an earlier result is."""
    if not agrees(older, model.points):
        raise in_the_way(raster, "it shows another place")


def _report(task: Task, model: Model | None, feedback: Feedback) -> str | None:
    """It has a record of its own, so that asking for reports later warps nothing again."""
    model_file, record = task.record.files[1], replace(task.record, endings=REPORT)
    sheet, options = task.sheet, task.run.report_options
    fingerprint = digest(model_file.read_text("utf-8"), repr(options))
    if finished := record.result(fingerprint):
        return finished.get("verdict")
    record.check(sheet, task.run.inputs)
    with together():
        verdict = write_report(
            model or load(model_file, task.run.dem),
            record.files[0],
            subject=task.name,
            source=sheet,
            feedback=feedback,
            **options,
        )
        record.write(sheet, fingerprint, {"image": task.name, "verdict": verdict})
    return verdict
