"""`georeference_folder`: every sheet of an archive, on any executor, resuming where it stopped."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path
from typing import Any

from ...assess.tolerance import check_requirement
from ...base.errors import RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...coordinates.crs import to_wkt
from ...engine.settings import Settings
from ...matching.drawn import Drawable
from ...runtime.output import PathLike, check_output
from ...runtime.raster_names import raster_name
from ..ties import read_ties
from .adjustment import adjust_sheets
from .search import find_images
from .sheet import Options, Sheet, files_of, georeference
from .summary import LEFT_OUT, SheetResult, check_summary, write_summary
from .tasks import for_each_sheet
from .whole import Whole


def georeference_folder(
    folder: PathLike,
    output: PathLike,
    *,
    summary: PathLike | None = None,
    reference: Any = None,
    dem: Any = None,
    find_masks: bool = False,
    adjust: bool = False,
    ties: Any = None,
    mosaic: PathLike | None = None,
    blend: float = 0,
    footprints: PathLike | bool | None = None,
    report: PathLike | None = None,
    project: str = "",
    author: str = "",
    client: str = "",
    tolerance: float | None = None,
    criterion: str = "every",
    crs: Any = None,
    map_crs: Any = None,
    settings: Settings | None = None,
    target_crs: Any = None,
    resolution: Any = None,
    resampling: str | None = None,
    creation_options: Any = None,
    executor: Executor | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> list[SheetResult]:
    """Write a GeoTIFF and a model for each image in a folder, and return the summary's rows.

    A bad sheet stops no other. What was finished with the same inputs and settings is skipped,
    and in `output` only what an earlier run wrote is ever replaced.

    folder: Holds the images, also in subfolders, with their control points beside or in them.
    output: The folder for each sheet's files.
    summary: A CSV table with a row for each image; by default `output`/summary.csv.
    reference: As `match_points` takes it. Each image is matched to it, and needs no points.
    dem: As `fit` takes it. Each image is orthorectified.
    find_masks: Whether to cut each sheet that has no mask at its neatline. The mask is saved
        beside the image, if that folder can be written.
    adjust: Whether to fit the sheets together, as `adjust_images` does, so that they meet.
    ties: Your own for that, as `adjust_images` takes them. They imply `adjust`.
    mosaic: A raster to write of all sheets, in any format that `mosaic` writes.
    blend: The width of its seams, in pixels.
    footprints: A vector file for the sheets' outlines and errors. With it, with a mosaic or a
        report, or with True, each row that was placed has its `footprint`.
    report: An HTML page on the series. With it, each sheet gets its own page in `output`.
    project: For the reports. This and the next four are as in `write_report`.
    author: For the reports.
    client: For the reports.
    tolerance: Each sheet passes or fails against it, in the reports and in its row's `verdict`.
    criterion: What must lie within the tolerance.
    crs: That of control points which name none.
    map_crs: The projection that the sheets were drawn in, as in `fit`.
    settings: For each sheet's fit. An adjustment chooses its own.
    target_crs: That of the outputs; by default each sheet's own.
    resolution: As in `warp_raster`.
    resampling: As in `warp_raster`.
    creation_options: As in `warp_raster`.
    executor: Runs each sheet as a task. Its workers need this package and the same paths. The
        adjustment and the mosaic run here.
    feedback: Takes the progress and the log, and can cancel.
    """
    folder, output = Path(folder).resolve(), Path(output).resolve()
    _check_folders(folder, output)
    if tolerance is not None:
        check_requirement(tolerance, criterion)
        if not report:
            raise RbncError("The sheets pass or fail in the report. Name a file for it.")
    parties = {"project": project, "author": author, "client": client}
    warp = {
        "crs": to_wkt(target_crs),
        "resolution": resolution,
        "resampling": resampling,
        "creation_options": creation_options,
    }
    options = Options(
        folder,
        output,
        to_wkt(crs),
        to_wkt(map_crs),
        settings or Settings(),
        warp,
        reference if isinstance(reference, (Drawable, type(None))) else raster_name(reference),
        None if dem is None else raster_name(dem),
        find_masks,
        bool(report),
        {**parties, "tolerance": tolerance, "criterion": criterion},
        uuid.uuid4().hex,
    )
    whole = Whole(options, mosaic, blend, footprints, report)
    sheets, results = _find_sheets(options, whole, feedback)
    summary = check_summary(summary, output, [sheet.path for sheet in sheets])
    whole.check(sheets, summary)

    adjusting = adjust or ties is not None
    start, end = 0.4 * adjusting, 0.75 if mosaic else 0.97 if footprints or report else 1
    warnings = []
    if adjusting:
        if options.settings != Settings():
            feedback.warn("The fit settings play no part in an adjustment.")
        ties = read_ties(ties) if isinstance(ties, (str, os.PathLike)) else ties or {}
        adjustment = adjust_sheets(sheets, ties, executor, feedback.part(0, start))
        sheets, warnings = adjustment.adjusted(sheets), adjustment.warnings
        results += adjustment.results()
        for warning in warnings:
            feedback.warn(warning)
    finished = for_each_sheet(georeference, sheets, executor, feedback.part(start, end))
    results = _logged(chain(results, (result for _sheet, result in finished)), feedback)
    write_summary(results, summary)
    return whole.write(sheets, results, warnings, feedback.part(end, 1))


def _check_folders(folder: Path, output: Path) -> None:
    if not folder.is_dir():
        raise RbncError(f"There is no folder {folder}.")
    if folder == output:
        raise RbncError("The outputs would mix with the images. Choose another output folder.")
    check_output(output, kind="folder")


def _find_sheets(
    options: Options, whole: Whole, feedback: Feedback
) -> tuple[list[Sheet], list[SheetResult]]:
    """The sheets, and the rows of what is left out."""
    folder = options.folder
    images, left_out = find_images(folder, feedback)
    for role, raster in ("reference", options.reference), ("DEM", options.dem):
        own = {Path(name).resolve() for name in files_of(raster)}
        left_out.update({n: f"It is the {role}." for n in images if (folder / n).resolve() in own})
    images = [n for n in images if n not in left_out and not whole.is_own_mosaic(folder / n)]
    if not images:
        raise RbncError(f"There are no images in {folder}.")
    sheets = [Sheet(options, *names) for names in zip(images, _output_stems(images))]
    rasters = {sheet.record.files[0].resolve() for sheet in sheets}
    if clashes := rasters & {sheet.path.resolve() for sheet in sheets}:
        raise RbncError(f"The output {min(clashes)} would replace an image. Choose another folder.")
    return sheets, [SheetResult(name, LEFT_OUT, message=why) for name, why in left_out.items()]


def _output_stems(images: list[str]) -> list[str]:
    """sheet.jpg gives sheet.tif, but sheet.jpg.tif where there is also a sheet.png."""
    stems = [os.path.splitext(image)[0] for image in images]
    uses = Counter(name.casefold() for name in (*stems, *images))
    return [stem if uses[stem.casefold()] == 1 else image for stem, image in zip(stems, images)]


def _logged(coming: Iterable[SheetResult], feedback: Feedback) -> list[SheetResult]:
    """The rows by their images, each told as it comes."""
    results = []
    for result in coming:
        log = feedback.warn if result.message else feedback.info
        log(f"{result.image}: {result.status}. {result.message}".strip())
        results.append(result)
    results.sort(key=lambda result: result.image)
    counts = Counter(result.status for result in results)
    feedback.info("; ".join(f"{status}: {count}" for status, count in counts.items()).capitalize())
    return results
