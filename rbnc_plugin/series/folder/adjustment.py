"""Adjusting a folder's sheets together, and keeping their models for a run that resumes."""

from __future__ import annotations

import json
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...base.errors import RbncError, SheetError
from ...base.feedback import Feedback
from ...model.model import Model
from ...model.points import ControlPoints
from ...runtime.output import staged, together
from ..first_models import SheetFits
from ..flight.members import FlightOptions, Placed, may_have_flown
from ..images import flown, tied_together
from ..records import digest
from ..ties import Ties
from .summary import FAILED, NO_POINTS, SheetResult
from .task import Task, points_and_warnings
from .workers import for_each

_FOLDER = ".rbnc_adjusted"  # in the output


@dataclass
class Outcome:
    """Of an adjustment, but for the models. Sheets go by their tasks' names."""

    placed: dict[str, list[str]] = field(default_factory=dict)  # each one's warnings
    left: dict[str, list[str]] = field(default_factory=dict)  # each one's status and the reason
    warnings: list[str] = field(default_factory=list)  # of no one sheet

    def leave(self, result: SheetResult) -> None:
        self.placed.pop(result.image, None)
        self.left[result.image] = [result.status, result.message]

    def results(self) -> list[SheetResult]:
        """The rows of the sheets that have no model."""
        return [SheetResult(name, status, message=why) for name, (status, why) in self.left.items()]

    def adjusted(self, tasks: list[Task], models: dict[str, Model]) -> list[Task]:
        """Those that have one."""
        return [
            replace(
                task,
                adjusted=_model_file(task),
                model=models.get(task.name),
                warnings=tuple(self.placed[task.name]),
            )
            for task in tasks
            if task.name in self.placed
        ]


def adjust_sheets(
    tasks: list[Task], ties: Ties, executor: Executor | None, feedback: Feedback
) -> tuple[list[Task], Outcome]:
    """The adjustment of an earlier run if nothing has changed since, and else a new one."""
    index = tasks[0].run.output / _FOLDER / "adjustment"
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads(index.read_bytes())
        if saved.pop("fingerprint") == _fingerprint(tasks, ties, feedback):
            earlier = Outcome(**saved)
            if all(_model_file(task).is_file() for task in tasks if task.name in earlier.placed):
                feedback.info("The sheets are as they were at the last adjustment, which is kept.")
                return earlier.adjusted(tasks, {}), earlier
    outcome = Outcome()
    photos = set(may_have_flown({task.name: task.sheet for task in tasks}))
    flying, gathering, adjusting = feedback.split([10 * len(photos), 3, 7])
    models, reasons = _fly([t for t in tasks if t.name in photos], ties, outcome, executor, flying)
    rest = [task for task in tasks if task.name not in models and task.name not in outcome.left]
    points = _gather(rest, ties, outcome, executor, gathering)
    fingerprint = _fingerprint(tasks, ties, adjusting.part(0, 0))  # with the masks just found
    models.update(_adjust(tasks, points, ties, reasons, outcome, adjusting))
    adjusted = outcome.adjusted(tasks, models)
    index.unlink(missing_ok=True)  # or it would vouch for a mix of old and new models
    for task in adjusted:
        with together():
            models[task.name].save(_model_file(task))
    with together(), staged(index) as draft:
        # A failure may have had a passing cause, such as a worker that died.
        failed = any(status == FAILED for status, _reason in outcome.left.values())
        saved = {"fingerprint": None if failed else fingerprint, **vars(outcome)}
        draft.write_text(json.dumps(saved), "ascii")
    return adjusted, outcome


def _model_file(task: Task) -> Path:
    return task.run.output / _FOLDER / f"{task.stem}.json"


def _fingerprint(tasks: list[Task], ties: Ties, feedback: Feedback) -> str:
    parts = [repr([(tie, name, *map(float, at)) for tie in ties for name, at in ties[tie].items()])]
    for task in tasks:
        feedback.step(0)
        with suppress(RbncError, OSError):  # it fails on its own row
            parts.append(task.fingerprint(warp=False))
        parts.append(task.stem)
    return digest(*parts)


def _fly(
    tasks: list[Task], ties: Ties, outcome: Outcome, executor: Executor | None, feedback: Feedback
) -> Placed:
    """Place the photos that are a flight. Any that it leaves may yet be placed as sheets."""
    if not tasks:
        return Placed({}, {})
    run, read = tasks[0].run, Outcome()
    unmatched = replace(run, reference=None)  # the flight matches it, from a better start
    plain = [replace(task, run=unmatched) for task in tasks]
    points = _gather(plain, ties, read, executor, feedback.part(0, 0.02))
    options = FlightOptions(
        run.dem, run.reference, run.crs or run.warp["crs"], run.settings, executor
    )
    told = replace(feedback.part(0.02, 1), warn=outcome.warnings.append)
    placed = flown({task.name: task.sheet for task in tasks}, points, ties, options, told)
    outcome.left.update(read.left)
    for name, model in placed.models.items():
        outcome.placed[name] = [*read.placed[name], *model.findings.warnings]
    return placed


def _gather(
    tasks: list[Task], ties: Ties, outcome: Outcome, executor: Executor | None, feedback: Feedback
) -> dict[str, ControlPoints]:
    """The points of the sheets that take part, in the order of their names."""
    points, tied = {}, {name for marks in ties.values() for name in marks}
    for task in tasks:
        with suppress(RbncError):
            if _is_finished_map(task) and task.name not in tied:
                outcome.leave(SheetResult(task.name, NO_POINTS))
    wanted = [task for task in tasks if task.name not in outcome.left]
    for task, result in for_each(points_and_warnings, wanted, executor, feedback):
        if isinstance(result, SheetResult):
            outcome.leave(result)
        else:
            points[task.name], outcome.placed[task.name] = result
    return {name: points[name] for name in sorted(points)}


def _is_finished_map(task: Task) -> bool:
    """A georeferenced raster without points, such as an older mosaic, is no sheet of the series."""
    placed = task.sheet.frame.geotransform is not None
    return placed and not task.has_points() and task.run.reference is None


def _adjust(
    tasks: list[Task],
    points: dict[str, ControlPoints],
    ties: Ties,
    reasons: dict[str, str],
    outcome: Outcome,
    feedback: Feedback,
) -> dict[str, Model]:
    """A sheet that cannot be fitted is taken out, and the others go on without it.

    `reasons` tell why a flight has not placed some of them.
    """
    sheets = {task.name: task.sheet for task in tasks}
    unlisted = {task.name: task.unlisted for task in tasks}
    fits = SheetFits(tasks[0].run.dem, tasks[0].run.settings)
    models, names, earlier = dict[str, Model](), list(points), outcome.warnings
    while any(len(points[name]) or points[name].frame.rpcs is not None for name in names):
        outcome.warnings = [*earlier]
        try:
            models = tied_together(
                {name: sheets[name] for name in names},
                {name: points[name] for name in names},
                ties,
                fits,
                replace(feedback, warn=outcome.warnings.append),
            )
            break
        except SheetError as error:
            outcome.leave(SheetResult(str(error.sheet), FAILED, message=error.reason))
            names.remove(str(error.sheet))
    for name in set(names) - models.keys():
        status = FAILED if len(points[name]) or name in reasons else NO_POINTS
        reason = reasons.get(name) or f"{unlisted[name]} Neither points nor ties hold it.".strip()
        outcome.leave(SheetResult(name, status, message=reason))
    for name, model in models.items():
        outcome.placed[name] += model.findings.warnings
    return models
