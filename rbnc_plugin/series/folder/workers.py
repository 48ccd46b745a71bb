"""Doing each sheet's task, in turn or on an executor. A failure stops no other sheet."""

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
from .summary import SheetResult
from .task import Task

Result = TypeVar("Result")


def for_each(
    work: Callable[[Task, Feedback], Result],
    tasks: Sequence[Task],
    executor: Executor | None,
    feedback: Feedback,
) -> Iterator[tuple[Task, Result | SheetResult]]:
    """Each task with its result, or with the row that tells of its failure, as they come."""
    if executor:
        yield from _on_executor(work, tasks, executor, feedback)
    else:
        for index, task in enumerate(tasks):
            part = feedback.part(index / len(tasks), (index + 1) / len(tasks))
            yield task, _attempt(work, task, part)
    feedback.progress(1)


def _on_executor(
    work: Callable[[Task, Feedback], Result],
    tasks: Sequence[Task],
    executor: Executor,
    feedback: Feedback,
) -> Iterator[tuple[Task, Result | SheetResult]]:
    """Only threads can hear of a cancel in the middle of a sheet."""
    stopped = Event()
    watch = [Feedback(cancelled=stopped.is_set)] if isinstance(executor, ThreadPoolExecutor) else []
    pending, attempt = {}, partial(_attempt, work)
    try:
        for task in tasks:
            feedback.step(0)
            travelling = replace(task, datum_choices=task.datum_shifts())
            if not watch:  # a model reaches another process by its file
                travelling = replace(travelling, model=None, models_kept=0)
            pending[executor.submit(attempt, travelling, *watch)] = task
        while pending:
            feedback.step(1 - len(pending) / len(tasks))
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                task = pending.pop(future)
                error = future.exception()  # such as a worker that died
                yield task, SheetResult.failure(task.name, error) if error else future.result()
    finally:
        stopped.set()
        for future in pending:
            future.cancel()


def _attempt(
    work: Callable[[Task, Feedback], Result], task: Task, feedback: Feedback = DEFAULT_FEEDBACK
) -> Result | SheetResult:
    feedback.step(0)
    try:
        with choosing(task.datum_choices) if task.datum_choices else nullcontext():
            return work(task, feedback)
    except Cancelled:
        raise
    except Exception as error:  # whatever is wrong with one sheet, the others go on
        return SheetResult.failure(task.name, error)
