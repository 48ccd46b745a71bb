"""Doing one task for each sheet, in turn or on an executor. A failure stops no other sheet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from threading import Event
from typing import TypeVar

from ..coordinates.crs import reprojection, to_wkt
from ..coordinates.datum_shifts import Choices, choosing, current_chooser
from ..engine.errors import Cancelled, RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..gcps.read import read_gcps
from ..model.model import load
from ..runtime.raster_file import open_raster
from ..runtime.raster_names import RasterName
from .sheet import Sheet
from .summary import SheetResult

Result = TypeVar("Result")


def for_each_sheet(
    task: Callable[[Sheet, Feedback], Result],
    sheets: Sequence[Sheet],
    executor: Executor | None,
    feedback: Feedback,
) -> Iterator[tuple[Sheet, Result | SheetResult]]:
    """Each sheet with its result, or with the row that tells of its failure, as they come."""
    if executor:
        yield from _on_executor(task, sheets, executor, feedback)
    else:
        for index, sheet in enumerate(sheets):
            part = feedback.part(index / len(sheets), (index + 1) / len(sheets))
            yield sheet, _attempt(task, sheet, part)
    feedback.progress(1)


def _on_executor(
    task: Callable[[Sheet, Feedback], Result],
    sheets: Sequence[Sheet],
    executor: Executor,
    feedback: Feedback,
) -> Iterator[tuple[Sheet, Result | SheetResult]]:
    """Only threads can hear of a cancel in the middle of a sheet."""
    stopped = Event()
    watch = [Feedback(cancelled=stopped.is_set)] if isinstance(executor, ThreadPoolExecutor) else []
    pending, attempt = {}, partial(_attempt, task)
    try:
        for sheet in sheets:
            feedback.step(0)
            pending[executor.submit(attempt, _with_datum_choices(sheet), *watch)] = sheet
        while pending:
            feedback.step(1 - len(pending) / len(sheets))
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                sheet = pending.pop(future)
                error = future.exception()  # such as a worker that died
                yield sheet, SheetResult.failure(sheet.image, error) if error else future.result()
    finally:
        stopped.set()
        for future in pending:
            future.cancel()


def _with_datum_choices(sheet: Sheet) -> Sheet:
    """Inside QGIS, settle the transformations between all CRSs that the sheet will meet."""
    chooser, choices, options = current_chooser(), Choices(), sheet.options
    if chooser is None:
        return sheet
    rasters = [each for each in (options.reference, options.dem) if isinstance(each, RasterName)]
    with choosing(choices.noting(chooser)):
        systems = {options.warp["crs"], options.map_crs}
        systems |= {to_wkt(open_raster(raster).GetSpatialRef()) for raster in rasters}
        if any(systems):
            with suppress(RbncError):  # the worker meets the same fault, and reports it
                if sheet.adjusted:
                    points = load(sheet.adjusted, options.dem).points
                else:
                    quiet = DEFAULT_FEEDBACK.muted()
                    points = read_gcps(sheet.path, crs=options.crs, feedback=quiet)
                systems |= {points.crs, points.map_crs}
        for source, target in permutations(filter(None, systems), 2):
            with suppress(RbncError):
                reprojection(source, target)
    return replace(sheet, datum_choices=choices)


def _attempt(
    task: Callable[[Sheet, Feedback], Result], sheet: Sheet, feedback: Feedback = DEFAULT_FEEDBACK
) -> Result | SheetResult:
    feedback.step(0)
    try:
        with choosing(sheet.datum_choices) if sheet.datum_choices else nullcontext():
            return task(sheet, feedback)
    except Cancelled:
        raise
    except Exception as error:  # whatever is wrong with one sheet, the others go on
        return SheetResult.failure(sheet.image, error)
