"""The report on a fitted model, or on its test at check points."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..assess.check import Check, marked_check
from ..assess.tolerance import Judgement, judge
from ..base.arrays import Array, lengths
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import Unit
from ..engine.accuracy import Accuracy
from ..engine.methods.structure import level
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.destination import split_address
from ..runtime.output import PathLike, check_output
from ..runtime.sidecars import sidecars
from ..sheet.inputs import files_of
from ..vector.sources import sheet_unless_vector
from .backdrop import backdrop
from .charts import error_distribution
from .layer import PlacedLayer, placed_layer
from .maps import MOST_ARROWS, arrow_map, key_length, uncertainty_map
from .page import draw, write_page
from .point_table import along_grid, point_table

_SUSPECT = 3  # times the RMSE: one normal error in 8,000 is larger


@single_threaded_blas()
def write_report(
    model: Model,
    path: PathLike,
    *,
    subject: str = "",
    source: Any = None,
    project: str = "",
    author: str = "",
    client: str = "",
    tolerance: float | None = None,
    criterion: str = "every",
    check: Check | None = None,
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> str | None:
    """Write one self-contained HTML page. Given a tolerance, return "pass", "fail" or "untested".

    model: The model to report on.
    path: The file to write.
    subject: Follows the title, such as a sheet's name.
    source: The image or vector layer that the points were picked on, as a path or a QGIS layer. It
        is shown georeferenced under the arrows, and its polygons' areas are listed.
    project: The job's name. This and the next two head the page.
    author: Who made the fit. The page then has a line to sign on.
    client: Whom it was made for, who gets such a line too.
    tolerance: The largest error to accept, in ground metres, or target units without a CRS. It is
        judged at check points if there are any, and else at control points left out in turn.
    criterion: What must lie within it: "every" point, "95%" of them, or the "rmse".
    check: A result of `check_model`. The page then reports on that test, and not on the fit.
    inputs: The files that the job read. The page names them, and must not replace them.
    feedback: Takes the progress and the log, and can cancel.
    """
    judgement = None if tolerance is None else judge(model, tolerance, criterion, check)
    sheet = None if source is None else sheet_unless_vector(source)
    inputs = [*inputs, *files_of(model, sheet or source)]
    check_output(path, inputs)
    image, layer = (source if sheet else None), None
    if source is not None and sheet is None:
        layer, feedback = placed_layer(model, source, feedback.part(0, 0.3)), feedback.part(0.3, 1)
    if check is None:
        template, content = "model.html", _content(model, judgement, image, layer, feedback)
    else:
        template, content = (
            "check.html",
            _check_content(model, check, judgement, image, layer, feedback),
        )
    write_page(
        template,
        path,
        inputs,
        subject=subject,
        project=project,
        author=author,
        client=client,
        model=model,
        judgement=judgement,
        files=_file_names(inputs),
        layer=layer,
        unjudged=_unjudged(model, judgement),
        most_arrows=MOST_ARROWS,
        **_control(model),
        **content,
    )
    return judgement.verdict if judgement else None


def _file_names(inputs: list[PathLike | None]) -> list[str]:
    """Without their folders, which are private, and without the sidecars of a shapefile."""
    given = [split_address(each) for each in inputs if each]
    files = [(Path(file), table) for file, table in given if Path(file).exists()]
    parts = {part for file, _ in files for part in sidecars(file, raster=False)}
    names = (
        f"{file.name} ({table})" if table else file.name
        for file, table in files
        if file not in parts
    )
    return list(dict.fromkeys(names))


def _unjudged(model: Model, judgement: Judgement | None) -> list[tuple[str, float]]:
    """The control points beyond a tolerance that is judged at check points, the worst first."""
    if judgement is None or not judgement.at_check_points:
        return []
    errors = lengths(model.residuals)
    beyond = model.points.to_fit & ~model.ties & (errors > judgement.tolerance)
    return [(model.points.label(row), errors[row]) for row in np.argsort(-errors) if beyond[row]]


def _on_grid(model: Model, check: Check) -> Check:
    return replace(check, residuals=along_grid(model, check.points.target, check.residuals))


def _control(model: Model) -> dict[str, Any]:
    """How many points had each status, and the largest final offsets."""
    status, offsets = _status(model), np.nan_to_num(lengths(model.offsets))
    counts = dict.fromkeys(("used", "tie", "check", "blunder", "disabled"), 0)
    counts.update(zip(*np.unique(status, return_counts=True)))
    return {
        "counts": counts,
        "exact_offset": offsets[model.exact].max(initial=0),
        "blunder_offset": offsets[status == "blunder"].max(initial=0),
    }


def _status(model: Model) -> Array:
    return np.where(model.ties & model.used, "tie", model.status)


def _content(
    model: Model,
    judgement: Judgement | None,
    source: Any,
    layer: PlacedLayer | None,
    feedback: Feedback,
) -> dict[str, Any]:
    points, status, check = model.points, _status(model), marked_check(model)
    before, after, control = model.geometric_residuals, model.residuals, status == "used"
    corrected = model.corrected
    compared = corrected and model.geometric_accuracy.known
    curves = {"geometric": before[control]} if compared else {}
    curves["model"] = after[control]
    wide_key = key_length(model, *curves.values())
    key = key_length(model, *(after[status == each] for each in ("used", "check", "tie")))
    if check:
        curves["check"] = check.residuals[check.counted]
    errors = lengths(after)
    typical = model.accuracy.mean_error if model.accuracy.known else model.image_error
    shown = Unit.suiting(typical, model.unit)
    beyond = np.zeros(len(points), bool)
    if judgement and judgement.verdict != "untested":
        judged = points.check if judgement.at_check_points else ~points.check & ~model.ties
        beyond = points.enabled & judged & (errors > judgement.tolerance)
    named, suspects = _doubtful(model, errors, beyond)

    def main_map() -> str | None:
        image = None if source is None else backdrop(model, source, feedback.part(0, 0.25))
        return arrow_map(model, points, status, after, key, named, image, layer=layer, tall=True)

    plots = draw(
        feedback,
        after=main_map,
        before=lambda: arrow_map(model, points, status, before, wide_key) if compared else None,
        uncertainty=lambda: (
            uncertainty_map(model, shown) if key or not model.accuracy.known else None
        ),
        distribution=lambda: error_distribution(shown, curves, judgement) if key else None,
    )
    extra = {"Final offset": lengths(model.offsets)}
    if compared:
        extra["Before"] = np.where(model.ties, np.nan, lengths(before))
    if model.spread is not None:
        extra["Spread"] = lengths(model.spread)
    return {
        "check": check and _on_grid(model, check),
        "plots": plots,
        "arrows": key > 0,
        "shown": shown,
        "corrected": corrected,
        "compared": compared,
        "settings": asdict(model.settings),
        "suspects": [(points.label(row), errors[row]) for row in suspects],
        "suspect_factor": _SUSPECT,
        "seam": Accuracy.of(model.residuals[status == "tie"]).mean_error,
        "level": level(int(model.used.sum())),
        "in_plane": not model.fitted_in_target_crs,
        "table": point_table(model, points, status, after, extra, shown, beyond),
    }


def _doubtful(model: Model, errors: Array, beyond: Array) -> tuple[Array, Array]:
    """The indices of the points to name on the map, and of those with large errors of which the
    fit has not warned. The worst come first."""
    limit = max(_SUSPECT * model.accuracy.rmse, model.tolerance * model.ground_scale)
    warned = np.isin(np.arange(len(errors)), model.to_recheck)
    large = model.points.enabled & (errors > limit) & ~warned & model.accuracy.known
    order = np.argsort(-errors)
    first = order[beyond[order]]
    return np.append(first, order[((warned | large) & ~beyond)[order]]), order[large[order]]


def _check_content(
    model: Model,
    check: Check,
    judgement: Judgement | None,
    source: Any,
    layer: PlacedLayer | None,
    feedback: Feedback,
) -> dict[str, Any]:
    """What the page of `write_report` shows of the findings of `check_model`."""
    rows = check.counted
    points, status, residuals = check.points.take(rows), check.status[rows], check.residuals[rows]
    curves = {"model": model.residuals[model.used & ~model.ties], "check": residuals}
    key, errors = key_length(model, residuals), lengths(residuals)
    shown = Unit.suiting(check.mean_error, model.unit)
    outside = errors > (judgement.tolerance if judgement else check.limits[rows])
    named = [row for row in np.argsort(-errors) if outside[row]]

    def main_map() -> str | None:
        image = None if source is None else backdrop(model, source, feedback.part(0, 0.5))
        return arrow_map(
            model, points, status, residuals, key, named, image, layer=layer, tall=True
        )

    plots = draw(
        feedback,
        arrows=main_map,
        distribution=lambda: (
            error_distribution(shown, curves, judgement) if key and check.independent else None
        ),
    )
    extra = {"95 % limit": check.limits[rows]}
    if not check.independent:
        extra = {"Final offset": lengths(model.residuals_at(points.source, points.target))}
    beyond = outside & (judgement is not None)
    return {
        "check": _on_grid(model, check),
        "plots": plots,
        "shown": shown,
        "table": point_table(model, points, status, residuals, extra, shown, beyond),
    }
