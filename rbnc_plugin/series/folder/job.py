"""`georeference_folder`: every sheet of an archive, on any executor, resuming where it stopped."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ...assess.tolerance import check_requirement
from ...base.errors import RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...coordinates.crs import to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.mask_input import as_mask
from ...coordinates.photo_tags import in_pixels
from ...engine.settings import Settings
from ...margins.index import SheetIndex
from ...matching.drawn import Drawable
from ...model.model import Model
from ...runtime.output import PathLike, check_output
from ...runtime.raster_names import raster_name
from ...runtime.scratch import clear_abandoned
from ...sheet.inputs import files_of
from ...sheet.sheet import Sheet
from ..ties import PICKED_TIES, given_ties, picked_ties, with_own_names
from .adjustment import adjust_sheets
from .listing import find_images
from .summary import LEFT_OUT, SheetResult, check_summary, write_summary
from .task import Run, Task, georeference
from .whole import Whole
from .workers import for_each


def georeference_folder(
    folder: PathLike,
    output: PathLike,
    *,
    summary: PathLike | None = None,
    index: Any = None,
    index_field: str | None = None,
    grid_crs: Any = None,
    reference: Any = None,
    dem: Any = None,
    focal_length: float | None = None,
    dpi: float | None = None,
    mask: Any = None,
    find_masks: bool = False,
    adjust: bool = False,
    ties: Any = None,
    mosaic: PathLike | None = None,
    blend: float = 0,
    balance: bool = False,
    footprints: PathLike | bool | None = None,
    report: PathLike | None = None,
    annotations: PathLike | None = None,
    image_url: str | None = None,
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
    """Write a GeoTIFF and a model for each map in a folder, and return the summary's rows.

    A bad sheet stops no other. What was finished with the same inputs and settings is skipped,
    and in `output` only a sheet's own earlier result is ever replaced.

    folder: Holds the images, also in subfolders, with their control points beside or in them.
    output: The folder for each sheet's files.
    summary: A CSV table with a row for each image; by default `output`/summary.csv.
    index: A vector file or layer of the sheets' footprints. A scan without points is placed by
        its frame and the footprint that bears its name, and is cut at that.
    index_field: The index's field that holds the sheets' names.
    grid_crs: That of the grid or graticule which the sheets are printed with. Each sheet is then
        fitted to its crossings, as `find_grid` gives them.
    reference: As `match_points` takes it. Each image is matched to it, and needs no points.
    dem: As `fit` takes it. Each image is orthorectified.
    focal_length: As `fit` takes it, for all images.
    dpi: The same.
    mask: The part to keep of each image that has no mask of its own, as `warp_raster` takes it.
    find_masks: Whether to cut each sheet that has no mask at its neatline. The mask is saved
        beside the image, if that folder can be written.
    adjust: Whether to fit the sheets together, as `adjust_images` does, so that they meet.
        Photos with GPS tags then need no points.
    ties: Your own for that, as `adjust_images` takes them. They imply `adjust`. By
        default those that were picked in the panel.
    mosaic: A raster to write of all sheets, in any format that `mosaic` writes.
    blend: The width of its seams, in pixels.
    balance: Whether to even out brightness and colour in it.
    footprints: A vector file for the sheets' outlines and errors. With it, with a mosaic or a
        report, or with True, each row that was placed has its `footprint`.
    report: An HTML page on the series. With it, each sheet gets its own page in `output`.
    annotations: A JSON file for one page of IIIF Georeference Annotations, of all sheets.
    image_url: For those: the images' IIIF address, with {name} or {stem} for each one's file.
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
    if grid_crs is not None and reference is not None:
        raise RbncError("A sheet is fitted either to its grid or to a reference. Give one of them.")
    listing = None if index is None else SheetIndex.read(index, index_field)
    parties = {"project": project, "author": author, "client": client}
    warp = {
        "crs": to_wkt(target_crs),
        "resolution": resolution,
        "resampling": resampling,
        "creation_options": creation_options,
    }
    run = Run(
        folder,
        output,
        to_wkt(crs),
        to_wkt(map_crs),
        settings or Settings(),
        warp,
        reference if isinstance(reference, (Drawable, type(None))) else raster_name(reference),
        None if dem is None else raster_name(dem),
        find_masks,
        None if mask is None else as_mask(mask, SourceFrame("pixel"), None, feedback),
        in_pixels(focal_length, dpi),
        to_wkt(grid_crs),
        bool(report),
        {**parties, "tolerance": tolerance, "criterion": criterion},
        uuid.uuid4().hex,
    )
    whole = Whole(run, mosaic, blend, balance, footprints, report, annotations, image_url)
    tasks, results = _find_tasks(run, whole, feedback)
    tasks = [_looked_up(task, listing) for task in tasks] if listing else tasks
    picked = {task.sheet.path.with_name(PICKED_TIES) for task in tasks}
    inputs = [*run.inputs, *files_of(ties, *picked, index, mask, *(task.sheet for task in tasks))]
    inputs += [str(folder / result.image) for result in results]
    summary = check_summary(summary, output, inputs)
    whole.check(tasks, summary, inputs)
    _clear_killed_runs(output)

    adjusting, warnings = adjust or ties is not None, list[str]()
    joining = 0.25 if mosaic else 0.03 if footprints or report else 0
    weights = 0.4 * adjusting, 1 - 0.4 * adjusting - joining, joining
    while_adjusting, while_warping, while_joining = feedback.split(weights)
    if adjusting and tasks:
        images = {result.image: folder / result.image for result in results}
        images.update({task.name: task.sheet.path for task in tasks})
        ties = picked_ties(folder, images) if ties is None else ties
        marks = with_own_names(given_ties(ties, Feedback(warn=warnings.append)), images)
        tasks, outcome = adjust_sheets(tasks, marks, executor, while_adjusting)
        results, warnings = results + outcome.results(), warnings + outcome.warnings
        for warning in warnings:
            feedback.warn(warning)
    models: dict[str, Model] = {}
    results = _logged(chain(results, _rows(tasks, models, executor, while_warping)), feedback)
    write_summary(results, summary)
    tasks = [replace(task, model=models.get(task.name) or task.model) for task in tasks]
    return whole.write(tasks, results, warnings, while_joining)


def _check_folders(folder: Path, output: Path) -> None:
    if not folder.is_dir():
        raise RbncError(f"There is no folder {folder}.")
    if folder == output:
        raise RbncError("The outputs would mix with the images. Choose another output folder.")
    check_output(output, kind="folder")


def _find_tasks(run: Run, whole: Whole, feedback: Feedback) -> tuple[list[Task], list[SheetResult]]:
    """A task for each map, and the rows of what is left out or cannot be opened."""
    folder = run.folder
    images, left_out = find_images(folder, feedback)
    for role, raster in run.rasters.items():
        own = {Path(name).resolve() for name in raster.files}
        left_out.update({n: f"It is the {role}." for n in images if (folder / n).resolve() in own})
    images = [n for n in images if n not in left_out and not whole.is_own_mosaic(folder / n)]
    if not images:
        raise RbncError(f"There are no images in {folder}.")
    tasks, results = [], [SheetResult(n, LEFT_OUT, message=why) for n, why in left_out.items()]
    for image, stem in zip(images, _output_stems(images)):
        feedback.step(0)
        try:
            sheets = Sheet.of(folder / image).with_pages()
        except RbncError as error:
            results.append(SheetResult.failure(image, error))
        else:
            tasks += [Task(run, sheet, sheet.label(image), sheet.label(stem)) for sheet in sheets]
    rasters = {task.record.files[0].resolve() for task in tasks}
    if clashes := rasters & {(folder / image).resolve() for image in images}:
        raise RbncError(f"The output {min(clashes)} would replace an image. Choose another folder.")
    return tasks, results


def _looked_up(task: Task, index: SheetIndex) -> Task:
    """Points that a person picked outrank the index."""
    if task.has_points():
        return task
    try:
        return replace(task, entry=index.entry_of(task.sheet))
    except RbncError as error:
        return replace(task, unlisted=str(error))


def _output_stems(images: list[str]) -> list[str]:
    """sheet.jpg gives sheet.tif, but sheet.jpg.tif where there is also a sheet.png."""
    stems = [os.path.splitext(image)[0] for image in images]
    uses = Counter(name.casefold() for name in (*stems, *images))
    return [stem if uses[stem.casefold()] == 1 else image for stem, image in zip(stems, images)]


def _clear_killed_runs(output: Path) -> None:
    for folder, _subfolders, _files in os.walk(output):
        clear_abandoned(Path(folder))


def _rows(
    tasks: list[Task], models: dict[str, Model], executor: Executor | None, feedback: Feedback
) -> Iterator[SheetResult]:
    """Georeference each sheet, and put in `models` those that stay in memory."""
    tasks = [replace(task, models_kept=len(tasks)) for task in tasks]
    for task, done in for_each(georeference, tasks, executor, feedback):
        result, model = (done, None) if isinstance(done, SheetResult) else done
        if model:
            models[task.name] = model
        yield result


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
