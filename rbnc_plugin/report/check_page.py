"""The report on a test of a model at check points."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..assess.check import Check
from ..engine.arrays import lengths
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..model.model import Model
from ..runtime.output import PathLike
from .charts import error_distribution
from .maps import MOST_ARROWS, arrow_map, key_length
from .page import draw, write_page
from .point_table import point_table


def write_check_report(
    model: Model,
    check: Check,
    path: PathLike,
    *,
    subject: str = "",
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write what `check_model` found as one self-contained HTML page."""
    rows = check.counted
    points, status, residuals = check.points.take(rows), check.status[rows], check.residuals[rows]
    curves = {"model": model.residuals[model.used], "check": residuals}
    key, outside = key_length(model, residuals), lengths(residuals) > check.limits[rows]
    named = [row for row in np.argsort(-lengths(residuals)) if outside[row]]
    plots = draw(
        feedback,
        arrows=lambda: arrow_map(model, points, status, residuals, key, named),
        distribution=lambda: (
            error_distribution(model.unit, curves) if key and check.independent else None
        ),
    )
    write_page(
        "check.html",
        path,
        inputs,
        subject=subject,
        model=model,
        check=check,
        plots=plots,
        most_arrows=MOST_ARROWS,
        table=point_table(model, points, status, residuals, {"95 % limit": check.limits[rows]}),
    )
