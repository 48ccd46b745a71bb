"""Adjusting a folder's sheets together, and keeping their models for a run that resumes."""

from __future__ import annotations

import json
import os
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from ...base.errors import Cancelled, RbncError
from ...base.feedback import Feedback
from ...model.model import Model
from ...model.points import ControlPoints
from ...runtime.output import staged, together
from ...runtime.raster_file import open_raster
from ..images import adjust_images
from ..ties import Ties
from .records import digest
from .sheet import Sheet, points_and_warnings
from .summary import FAILED, NO_POINTS, SheetResult
from .tasks import for_each_sheet

_FOLDER = ".rbnc_adjusted"  # in the output


@dataclass
class Adjustment:
    """Its outcome, but for the models. Sheets are named by their images."""

    placed: dict[str, list[str]] = field(default_factory=dict)  # each one's warnings
    left: dict[str, list[str]] = field(default_factory=dict)  # each one's status and the reason
    warnings: list[str] = field(default_factory=list)  # of no one sheet

    def leave(self, result: SheetResult) -> None:
        self.placed.pop(result.image, None)
        self.left[result.image] = [result.status, result.message]

    def results(self) -> list[SheetResult]:
        """The rows of the sheets that have no model."""
        return [SheetResult(name, status, message=why) for name, (status, why) in self.left.items()]

    def adjusted(self, sheets: list[Sheet]) -> list[Sheet]:
        """Those that have one."""
        return [
            replace(sheet, adjusted=_model_file(sheet), warnings=tuple(self.placed[sheet.image]))
            for sheet in sheets
            if sheet.image in self.placed
        ]


def adjust_sheets(
    sheets: list[Sheet], ties: Ties, executor: Executor | None, feedback: Feedback
) -> Adjustment:
    """The adjustment of an earlier run if nothing has changed since, and else a new one."""
    index = sheets[0].options.output / _FOLDER / "adjustment"
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads(index.read_bytes())
        if saved.pop("fingerprint") == _fingerprint(sheets, ties, feedback):
            earlier = Adjustment(**saved)
            if all(_model_file(sheet).is_file() for sheet in earlier.adjusted(sheets)):
                feedback.info("The sheets are as they were at the last adjustment, which is kept.")
                return earlier
    outcome = Adjustment()
    points = _gather(sheets, ties, outcome, executor, feedback.part(0, 0.3))
    fingerprint = _fingerprint(sheets, ties, feedback.part(0.3, 0.3))  # with the masks just found
    models = _adjust(sheets, points, ties, outcome, feedback.part(0.3, 1))
    with together():
        for sheet in outcome.adjusted(sheets):
            models[sheet.image].save(_model_file(sheet))
        with staged(index) as draft:
            # A failure may have had a passing cause, such as a worker that died.
            failed = any(status == FAILED for status, _reason in outcome.left.values())
            saved = {"fingerprint": None if failed else fingerprint, **vars(outcome)}
            draft.write_text(json.dumps(saved), "ascii")
    return outcome


def _model_file(sheet: Sheet) -> Path:
    return sheet.options.output / _FOLDER / f"{sheet.stem}.json"


def _fingerprint(sheets: list[Sheet], ties: Ties, feedback: Feedback) -> str:
    parts = [repr([(tie, name, *map(float, at)) for tie in ties for name, at in ties[tie].items()])]
    for sheet in sheets:
        feedback.step(0)
        with suppress(RbncError, OSError):  # it fails on its own row
            parts.append(sheet.fingerprint(warp=False))
        parts.append(sheet.stem)
    return digest(*parts)


def _gather(
    sheets: list[Sheet],
    ties: Ties,
    outcome: Adjustment,
    executor: Executor | None,
    feedback: Feedback,
) -> dict[str, ControlPoints]:
    """The points of the sheets that take part, in the order of their names."""
    points, tied = {}, {str(name) for marks in ties.values() for name in marks}
    for sheet in sheets:
        with suppress(RbncError):
            if _is_finished_map(sheet) and not tied & _spellings(sheet.image):
                outcome.leave(SheetResult(sheet.image, NO_POINTS))
    wanted = [sheet for sheet in sheets if sheet.image not in outcome.left]
    for sheet, result in for_each_sheet(points_and_warnings, wanted, executor, feedback):
        if isinstance(result, SheetResult):
            outcome.leave(result)
        else:
            points[sheet.image], outcome.placed[sheet.image] = result
    if any(each.crs for each in points.values()):
        for name in [name for name, each in points.items() if len(each) and not each.crs]:
            reason = "Its control points have no CRS, but those of other sheets do."
            outcome.leave(SheetResult(name, FAILED, message=reason))
    return {name: points[name] for name in sorted(outcome.placed)}


def _is_finished_map(sheet: Sheet) -> bool:
    """A georeferenced raster without points, such as an older mosaic, is no sheet of the series."""
    if sheet.has_points() or sheet.options.reference is not None:
        return False
    return open_raster(sheet.path).GetGeoTransform(can_return_null=True) is not None


def _adjust(
    sheets: list[Sheet],
    points: dict[str, ControlPoints],
    ties: Ties,
    outcome: Adjustment,
    feedback: Feedback,
) -> dict[str, Model]:
    """A sheet that cannot be fitted is taken out, and the others go on without it."""
    options, models, warnings = sheets[0].options, {}, list[str]()
    while any(len(points[name]) or points[name].frame.rpcs is not None for name in outcome.placed):
        images, warnings = {n: options.folder / n for n in points if n in outcome.placed}, []
        try:
            models = adjust_images(
                images,
                points=points,
                ties=_without(ties, outcome.left),
                dem=options.dem,
                feedback=replace(feedback, warn=warnings.append),
            )
            break
        except Cancelled:
            raise
        except RbncError as error:
            name, reason = _about_sheet(str(error), images)
            if name is None:
                raise
            outcome.leave(SheetResult(name, FAILED, message=reason))
    for name in outcome.placed.keys() - models.keys():
        status = FAILED if len(points[name]) else NO_POINTS
        outcome.leave(SheetResult(name, status, message="Neither points nor ties hold it."))
    for warning in warnings:
        name, text = _about_sheet(warning, outcome.placed)
        (outcome.warnings if name is None else outcome.placed[name]).append(text)
    return models


def _about_sheet(message: str, names: Any) -> tuple[str | None, str]:
    """The sheet that a message begins with, if any, and the rest of it."""
    name = next((name for name in names if message.startswith(f"Sheet {name}: ")), None)
    return name, message.removeprefix(f"Sheet {name}: ")


def _without(ties: Ties, images: Any) -> Ties:
    gone = {spelling for image in images for spelling in _spellings(image)}
    return {
        tie: {name: at for name, at in marks.items() if str(name) not in gone}
        for tie, marks in ties.items()
    }


def _spellings(image: str) -> set[str]:
    """How a tie may name an image."""
    return {image, os.path.splitext(image)[0], PurePosixPath(image).name, PurePosixPath(image).stem}
