"""The report on a test of a model at check points."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..assess.check import Check
from ..assess.tolerance import Judgement
from ..engine.arrays import lengths
from ..engine.feedback import Feedback
from ..engine.units import Unit
from ..model.model import Model
from .backdrop import backdrop
from .charts import error_distribution
from .maps import arrow_map, key_length
from .page import draw
from .point_table import point_table


def check_content(
    model: Model, check: Check, judgement: Judgement | None, source: Any, feedback: Feedback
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
        return arrow_map(model, points, status, residuals, key, named, image, tall=True)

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
        "check": check,
        "plots": plots,
        "shown": shown,
        "table": point_table(model, points, status, residuals, extra, shown, beyond),
    }
