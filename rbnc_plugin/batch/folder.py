"""`georeference_folder`: every sheet of an archive, on any executor, resuming where it stopped."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from dataclasses import asdict, astuple, dataclass, fields, replace
from itertools import chain, permutations
from pathlib import Path
from threading import Event
from typing import Any

from ..coordinates.crs import reprojection, to_wkt
from ..coordinates.datum_shifts import Choices, choosing, current_chooser
from ..coordinates.mask_file import mask_path
from ..engine.errors import Cancelled, RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..engine.settings import FITTED_GEOMETRIES, METHODS, Settings
from ..gcps.cells import csv_text
from ..gcps.file import GcpFile
from ..gcps.read import read_gcps
from ..gcps.sidecars import sidecar_of
from ..matching.drawn import Drawable
from ..matching.match import match_points
from ..model.fitting import fit
from ..model.model import Model
from ..raster.warp import warp_raster
from ..runtime.output import PathLike, check_output, staged, together
from ..runtime.raster_file import open_raster, raster_files
from ..runtime.raster_names import RasterName, raster_name
from .records import Record
from .search import find_images

DONE, SKIPPED, FAILED, NO_POINTS = "done", "skipped", "failed", "no control points"
LEFT_OUT = "left out"  # of a subfolder or a link


@dataclass(frozen=True)
class SheetResult:
    """A row of the summary. Paths are relative to the two folders."""

    image: str
    status: str
    points: int | None = None  # the enabled ones, blunders included
    method: str = ""
    mean_error: float | None = None  # cross-validated; None if unknown
    rmse: float | None = None
    unit: str = ""
    blunders: int | None = None
    blunder_ids: str = ""
    output: str = ""
    message: str = ""


@dataclass(frozen=True)
class _Sheet:
    """All that a worker needs, in values that can travel to another machine."""

    folder: Path
    image: str
    output: Path
    stem: str  # of its outputs, relative to `output`
    crs: str | None
    settings: Settings
    warp: dict[str, Any]
    reference: RasterName | Drawable | None
    dem: RasterName | None
    run: str  # Dask reuses the result of a call with equal arguments, but the files may be new
    datum_choices: Choices | None = None  # for a worker, which cannot ask the project


def georeference_folder(
    folder: PathLike,
    output: PathLike,
    *,
    summary: PathLike | None = None,
    reference: Any = None,
    dem: Any = None,
    crs: Any = None,
    settings: Settings | None = None,
    target_crs: Any = None,
    resolution: Any = None,
    resampling: str | None = None,
    creation_options: Any = None,
    executor: Executor | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> list[SheetResult]:
    """Write a GeoTIFF and a model for each image under `folder` that has control points.

    A bad sheet is noted in the summary, a CSV that is `output`/summary.csv by default. A sheet
    that was finished with the same inputs and settings is skipped, and only what an earlier run
    wrote is ever replaced. `crs` serves points that name none; `target_crs` and the options after
    it go to `warp_raster`. Each sheet is one task of `executor`, whose workers need this package
    and the same paths. With a `reference`, as `match_points` takes it, each image is matched to
    that, and needs no points. With a `dem`, as `fit` takes it, each is orthorectified.
    """
    folder, output = Path(folder).resolve(), Path(output).resolve()
    if not folder.is_dir():
        raise RbncError(f"There is no folder {folder}.")
    if folder == output:
        raise RbncError("The outputs would mix with the images. Choose another output folder.")
    check_output(output, kind="folder")
    images, left_out = find_images(folder, feedback)
    if not isinstance(reference, (Drawable, type(None))):
        reference = raster_name(reference)
    dem = None if dem is None else raster_name(dem)
    for role, raster in ("reference", reference), ("DEM", dem):
        own = {Path(name).resolve() for name in _reference_files(raster)}
        for image in [image for image in images if (folder / image).resolve() in own]:
            images.remove(image)
            left_out[image] = f"It is the {role}."
    if not images:
        raise RbncError(f"There are no images in {folder}.")
    summary = _check_summary(summary, output, [folder / image for image in images])
    stems = _output_stems(images)
    rasters = {(output / f"{stem}.tif").resolve() for stem in stems}
    if clashes := rasters & {(folder / image).resolve() for image in images}:
        raise RbncError(f"The output {min(clashes)} would replace an image. Choose another folder.")
    warp = {
        "crs": to_wkt(target_crs),
        "resolution": resolution,
        "resampling": resampling,
        "creation_options": creation_options,
    }
    shared = to_wkt(crs), settings or Settings(), warp, reference, dem, uuid.uuid4().hex
    sheets = [_Sheet(folder, image, output, stem, *shared) for image, stem in zip(images, stems)]
    results = []
    for result in chain(
        (SheetResult(name, LEFT_OUT, message=reason) for name, reason in left_out.items()),
        _on_executor(sheets, executor, feedback) if executor else _in_turn(sheets, feedback),
    ):
        log = feedback.warn if result.message else feedback.info
        log(f"{result.image}: {result.status}. {result.message}".strip())
        results.append(result)
    results.sort(key=lambda result: result.image)
    rows = ([None if cell == "" else cell for cell in astuple(result)] for result in results)
    table = csv_text([field.name for field in fields(SheetResult)], rows)
    with staged(summary) as temporary:
        temporary.write_bytes(table.encode("utf-8" if table.isascii() else "utf-8-sig", "replace"))
    counts = Counter(result.status for result in results)
    feedback.info("; ".join(f"{status}: {count}" for status, count in counts.items()).capitalize())
    return results


def _check_summary(summary: PathLike | None, output: Path, images: list[Path]) -> PathLike:
    """The summary's path. The default one may replace only an earlier run's summary."""
    path = summary or output / "summary.csv"
    if os.path.splitext(path)[1].lower() != ".csv":
        raise RbncError(f"The summary is a CSV table, so its name, {path}, must end in .csv.")
    if check_output(path, images).path.exists() and not summary:
        with open(path, encoding="utf-8-sig", errors="replace") as older:
            if not older.readline(100).replace('"', "").startswith("image,status,points,"):
                raise RbncError(
                    f"{path} is in the way, and no earlier run wrote it. Move it, give the "
                    "summary another name, or choose another output folder."
                )
    return path


def _output_stems(images: list[str]) -> list[str]:
    """sheet.jpg gives sheet.tif, but sheet.jpg.tif where there is also a sheet.png."""
    stems = [os.path.splitext(image)[0] for image in images]
    uses = Counter(name.casefold() for name in (*stems, *images))
    return [stem if uses[stem.casefold()] == 1 else image for stem, image in zip(stems, images)]


def _in_turn(sheets: list[_Sheet], feedback: Feedback) -> Iterator[SheetResult]:
    for index, sheet in enumerate(sheets):
        yield _process(sheet, feedback.part(index / len(sheets), (index + 1) / len(sheets)))
    feedback.progress(1)


def _on_executor(
    sheets: list[_Sheet], executor: Executor, feedback: Feedback
) -> Iterator[SheetResult]:
    """Results as they come. Only threads can hear of a cancel in the middle of a sheet."""
    stopped = Event()
    watch = [Feedback(cancelled=stopped.is_set)] if isinstance(executor, ThreadPoolExecutor) else []
    pending = {}
    try:
        for sheet in sheets:
            feedback.step(0)
            pending[executor.submit(_process, _with_datum_choices(sheet), *watch)] = sheet
        while pending:
            feedback.step(1 - len(pending) / len(sheets))
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                sheet = pending.pop(future)
                error = future.exception()  # such as a worker that died
                yield _failure(sheet, error) if error else future.result()
        feedback.progress(1)
    finally:
        stopped.set()
        for future in pending:
            future.cancel()


def _with_datum_choices(sheet: _Sheet) -> _Sheet:
    """Inside QGIS, settle the transformations between all CRSs that the sheet will meet."""
    chooser, choices = current_chooser(), Choices()
    if chooser is None:
        return sheet
    rasters = [each for each in (sheet.reference, sheet.dem) if isinstance(each, RasterName)]
    with choosing(choices.noting(chooser)):
        systems = {sheet.warp["crs"], *(to_wkt(open_raster(r).GetSpatialRef()) for r in rasters)}
        if any(systems):
            with suppress(RbncError):  # the worker meets the same fault, and reports it
                quiet = DEFAULT_FEEDBACK.muted()
                points = read_gcps(sheet.folder / sheet.image, crs=sheet.crs, feedback=quiet)
                systems |= {points.crs, points.map_crs}
        for source, target in permutations(filter(None, systems), 2):
            with suppress(RbncError):
                reprojection(source, target)
    return replace(sheet, datum_choices=choices)


def _process(sheet: _Sheet, feedback: Feedback = DEFAULT_FEEDBACK) -> SheetResult:
    feedback.step(0)
    try:
        with choosing(sheet.datum_choices) if sheet.datum_choices else nullcontext():
            return _georeference(sheet, feedback)
    except Cancelled:
        raise
    except Exception as error:  # whatever is wrong with one sheet, the others go on
        return _failure(sheet, error)


def _failure(sheet: _Sheet, error: BaseException) -> SheetResult:
    reason = str(error) if isinstance(error, RbncError) else f"{type(error).__name__}: {error}"
    return SheetResult(sheet.image, FAILED, message=reason)


def _georeference(sheet: _Sheet, feedback: Feedback) -> SheetResult:
    image = sheet.folder / sheet.image
    dataset, sidecar = open_raster(image), sidecar_of(image)
    has_points = bool(sidecar or dataset.GetGCPCount())
    has_rpcs = sheet.dem is not None and bool(dataset.GetMetadata("RPC"))
    if not (has_points or has_rpcs) and sheet.reference is None:
        return SheetResult(sheet.image, NO_POINTS)
    record = Record(sheet.output, sheet.stem)
    inputs = [*raster_files(dataset), *([str(sidecar)] if sidecar else [])]
    if (mask := mask_path(image)).is_file():
        inputs.append(str(mask))
    inputs += _reference_files(sheet.reference) + _reference_files(sheet.dem)
    fingerprint = _fingerprint(sheet, inputs, sidecar)
    if finished := record.result(fingerprint):
        return replace(SheetResult(**finished), status=SKIPPED)
    record.check(inputs)
    warnings: list[str] = []
    feedback = replace(feedback.muted(), warn=warnings.append)
    if sheet.reference is None:
        points = read_gcps(image, crs=sheet.crs, feedback=feedback)
    else:
        rough = read_gcps(image, crs=sheet.crs, feedback=feedback) if has_points else None
        points = match_points(
            image, sheet.reference, rough, dem=sheet.dem, feedback=feedback.part(0, 0.4)
        )
        feedback = feedback.part(0.4, 1)
    model = fit(points, dem=sheet.dem, settings=sheet.settings, feedback=feedback.part(0, 0.3))
    raster, model_file = record.files
    with together():
        warping = feedback.part(0.3, 1)
        warp_raster(model, image, raster, inputs=inputs, feedback=warping, **sheet.warp)
        model.save(model_file)
        result = _describe(sheet, model, " ".join(warnings))
        record.write(fingerprint, asdict(result))
    return result


def _reference_files(reference: RasterName | Drawable | None) -> list[str]:
    if not isinstance(reference, RasterName):
        return []
    # QGIS saves statistics in an .aux.xml whenever it has shown a raster.
    names = raster_files(open_raster(reference))
    return [name for name in names if os.path.isfile(name) and not name.endswith(".aux.xml")]


def _fingerprint(sheet: _Sheet, inputs: list[str], sidecar: Path | None) -> str:
    """Images count by size and time, as hashing an archive would take hours; points by content."""
    stamps = [os.stat(name) for name in inputs if Path(name) != sidecar]
    files = [(stamp.st_size, stamp.st_mtime_ns) for stamp in stamps]
    described = repr((sheet.image, files, sheet.crs, sheet.settings, sheet.warp))
    if isinstance(sheet.reference, RasterName):
        placed = open_raster(sheet.reference)
        described += repr((sheet.reference, placed.GetGeoTransform(), placed.GetProjection()))
    elif sheet.reference is not None:
        described += repr(sheet.reference)
    points = GcpFile(str(sidecar)).text if sidecar else ""
    return hashlib.sha256((described + points).encode()).hexdigest()


def _describe(sheet: _Sheet, model: Model, message: str) -> SheetResult:
    method = FITTED_GEOMETRIES[model.findings.geometry]
    if model.findings.members:
        method = f"{method} + {METHODS[model.settings.method]}"
    known = model.accuracy.known
    return SheetResult(
        sheet.image,
        DONE,
        int(model.points.enabled.sum()),
        method,
        model.accuracy.mean_error if known else None,
        model.accuracy.rmse if known else None,
        model.unit,
        len(model.outliers),
        ", ".join(model.points.ids[index] for index in model.outliers),
        f"{sheet.stem}.tif",
        message,
    )
