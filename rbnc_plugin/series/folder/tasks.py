"""Doing one task for each sheet, in turn or on an executor. A failure stops no other sheet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TypeVar

from ...base.errors import Cancelled
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...coordinates.datum_shifts import choosing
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
            travelling = replace(sheet, datum_choices=sheet.datum_shifts())
            pending[executor.submit(attempt, travelling, *watch)] = sheet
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
