"""One sheet of a folder: its points, its mask, its fit, its warp and its report."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

from ...base.errors import Cancelled, RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...coordinates.crs import reprojection, to_wkt
from ...coordinates.datum_shifts import Choices, choosing, current_chooser
from ...coordinates.mask import Mask
from ...coordinates.mask_file import mask_path, save_mask, with_saved_mask
from ...coordinates.raster_source import raster_frame
from ...engine.settings import Settings
from ...gcps.file import GcpFile
from ...gcps.read import read_gcps
from ...gcps.sidecars import sidecar_of
from ...matching.drawn import Drawable
from ...matching.match import match_points
from ...model.fitting import fit
from ...model.model import load
from ...model.points import ControlPoints
from ...raster.neatline.find import find_mask
from ...raster.warp import warp_raster
from ...report.model_page import write_report
from ...runtime.output import together
from ...runtime.raster_file import open_raster, raster_files
from ...runtime.raster_names import RasterName
from .records import REPORT, Record, digest
from .summary import NO_POINTS, SKIPPED, SheetResult


@dataclass(frozen=True)
class Options:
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
    reports: bool
    report_options: dict[str, Any]  # keyword arguments of `write_report`
    run: str  # Dask reuses the result of a call with equal arguments, but the files may be new


@dataclass(frozen=True)
class Sheet:
    """All that a worker needs, in values that can travel to another machine."""

    options: Options
    image: str  # relative to the folder
    stem: str  # of its outputs, relative to the output folder
    adjusted: Path | None = None  # the file of its model, if it was fitted with its neighbours
    warnings: tuple[str, ...] = ()  # of that adjustment
    datum_choices: Choices | None = None  # for a worker, which cannot ask the project

    @property
    def path(self) -> Path:
        return self.options.folder / self.image

    @property
    def record(self) -> Record:
        return Record(self.options.output, self.stem)

    def has_points(self) -> bool:
        """Whether it has its own, or RPCs that a DEM makes enough."""
        dataset = open_raster(self.path)
        has_rpcs = self.options.dem is not None and dataset.GetMetadata("RPC")
        return bool(sidecar_of(self.path) or dataset.GetGCPCount() or has_rpcs)

    def inputs(self) -> list[str]:
        sidecar, options = sidecar_of(self.path), self.options
        own = [*raster_files(open_raster(self.path)), *([str(sidecar)] if sidecar else [])]
        return own + files_of(options.reference) + files_of(options.dem)

    def datum_shifts(self, *, warp: bool = True) -> Choices | None:
        """Inside QGIS, the transformations between all CRSs that the sheet will meet."""
        chooser, choices, options = current_chooser(), Choices(), self.options
        if chooser is None:
            return None
        rasters = [one for one in (options.reference, options.dem) if isinstance(one, RasterName)]
        with choosing(choices.noting(chooser)):
            systems = {options.warp["crs"] if warp else None, options.map_crs}
            systems |= {to_wkt(open_raster(raster).GetSpatialRef()) for raster in rasters}
            if any(systems):
                with suppress(RbncError):  # placing the sheet meets the same fault, and reports it
                    if self.adjusted:
                        points = load(self.adjusted, options.dem).points
                    else:
                        quiet = DEFAULT_FEEDBACK.muted()
                        points = read_gcps(self.path, crs=options.crs, feedback=quiet)
                    systems |= {points.crs, points.map_crs}
            for source, target in permutations(filter(None, systems), 2):
                with suppress(RbncError):
                    reprojection(source, target)
        return choices

    def fingerprint(self, *, warp: bool = True) -> str:
        """Images count by size and time, as hashing an archive would take hours; text by content.

        Without `warp`, it covers only what the model depends on.
        """
        options, sidecar, mask = self.options, sidecar_of(self.path), mask_path(self.path)
        stamps = [os.stat(name) for name in self.inputs() if Path(name) != sidecar]
        files = [(stamp.st_size, stamp.st_mtime_ns) for stamp in stamps]
        parts = [repr((self.image, files, options.crs, options.settings, warp and options.warp))]
        if isinstance(options.reference, RasterName):
            placed = open_raster(options.reference)
            parts.append(
                repr((options.reference, placed.GetGeoTransform(), placed.GetProjection()))
            )
        elif options.reference is not None:
            parts.append(repr(options.reference))
        if options.map_crs:
            parts.append(options.map_crs)
        if sidecar:
            parts.append(GcpFile(str(sidecar)).text)
        if mask.is_file():
            parts.append(mask.read_text("utf-8", "replace"))
        elif options.find_masks:
            parts.append("a mask was looked for")
        if self.adjusted:
            parts.append(self.adjusted.read_text("utf-8"))
        if shifts := self.datum_shifts(warp=warp):
            parts += sorted(filter(None, shifts.pipelines.values()))
        return digest(*parts)


def files_of(raster: RasterName | Drawable | None) -> list[str]:
    """Those of a reference or a DEM."""
    if not isinstance(raster, RasterName):
        return []
    # QGIS saves statistics in an .aux.xml whenever it has shown a raster.
    names = raster_files(open_raster(raster))
    return [name for name in names if os.path.isfile(name) and not name.endswith(".aux.xml")]


def georeference(sheet: Sheet, feedback: Feedback) -> SheetResult:
    """Write what is missing or out of date of the sheet's outputs."""
    if not (sheet.adjusted or sheet.has_points() or sheet.options.reference is not None):
        return SheetResult(sheet.image, NO_POINTS)
    fingerprint = sheet.fingerprint()
    if finished := sheet.record.result(fingerprint):
        result = replace(SheetResult(**finished), status=SKIPPED)
    else:
        result = _place(sheet, fingerprint, feedback.part(0, 0.85 if sheet.options.reports else 1))
    if sheet.options.reports:
        try:
            return replace(result, verdict=_report(sheet, feedback.muted().part(0.85, 1)))
        except Cancelled:
            raise
        except RbncError as error:  # the sheet is placed all the same
            return replace(result, message=f"{result.message} It has no report: {error}".strip())
    return result


def points_and_warnings(sheet: Sheet, feedback: Feedback) -> tuple[ControlPoints, list[str]]:
    """The sheet's control points, perhaps none, with its frame and its mask."""
    options, warnings = sheet.options, list[str]()
    feedback = replace(feedback.muted(), warn=warnings.append)
    if has_points := sheet.has_points():
        points = read_gcps(sheet.path, crs=options.crs, feedback=feedback)
    else:
        frame = with_saved_mask(raster_frame(open_raster(sheet.path)), sheet.path)
        points = ControlPoints.of([], [], frame=frame)
    mask = points.frame.mask
    if mask is None and options.find_masks:
        mask = _found_mask(sheet, feedback.part(0, 0.3))
    if options.reference is not None:
        rough, watch = points if has_points else None, feedback.part(0.3, 1)
        points = match_points(sheet.path, options.reference, rough, dem=options.dem, feedback=watch)
    frame, map_crs = replace(points.frame, mask=mask), options.map_crs or points.map_crs
    return replace(points, frame=frame, map_crs=map_crs), warnings


def _found_mask(sheet: Sheet, feedback: Feedback) -> Mask | None:
    """It is kept beside the image, where it can be corrected, unless the archive is read-only."""
    mask = find_mask(sheet.path, feedback=feedback)
    if mask and os.access(sheet.path.parent, os.W_OK) and not mask_path(sheet.path).exists():
        with together():
            save_mask(sheet.path, mask)
    return mask


def _place(sheet: Sheet, fingerprint: str, feedback: Feedback) -> SheetResult:
    options, record, inputs = sheet.options, sheet.record, sheet.inputs()
    record.check(inputs)
    warnings = list(sheet.warnings)
    feedback = replace(feedback.muted(), warn=warnings.append)
    if sheet.adjusted:
        model, fitted = load(sheet.adjusted, options.dem), 0.0
    else:
        read = 0.4 if options.find_masks or options.reference is not None else 0
        points, doubts = points_and_warnings(sheet, feedback.part(0, read))
        warnings += doubts
        fingerprint = sheet.fingerprint() if options.find_masks else fingerprint
        fitting = feedback.part(read, fitted := read + 0.3)
        model = fit(points, dem=options.dem, settings=options.settings, feedback=fitting)
    raster, model_file = record.files
    with together():
        warping = feedback.part(fitted, 1)
        warp_raster(model, sheet.path, raster, inputs=inputs, feedback=warping, **options.warp)
        model.save(model_file)
        result = SheetResult.of(sheet.image, model, f"{sheet.stem}.tif", " ".join(warnings))
        record.write(fingerprint, result.row)
    return result


def _report(sheet: Sheet, feedback: Feedback) -> str | None:
    """It has a record of its own, so that asking for reports later warps nothing again."""
    model_file, record = sheet.record.files[1], replace(sheet.record, endings=REPORT)
    options = sheet.options.report_options
    fingerprint = digest(model_file.read_text("utf-8"), repr(options))
    if finished := record.result(fingerprint):
        return finished.get("verdict")
    record.check(sheet.inputs())
    with together():
        model = load(model_file, sheet.options.dem)
        verdict = write_report(
            model,
            record.files[0],
            subject=sheet.image,
            source=sheet.path,
            feedback=feedback,
            **options,
        )
        record.write(fingerprint, {"image": sheet.image, "verdict": verdict})
    return verdict
