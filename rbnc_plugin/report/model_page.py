"""The report on a fitted model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from ..assess.check import marked_check
from ..engine.arrays import Array, lengths
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..engine.methods.structure import level
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike
from .charts import error_distribution
from .maps import MOST_ARROWS, arrow_map, key_length, uncertainty_map
from .page import draw, write_page
from .point_table import point_table

_SUSPECT = 3  # times the RMSE: one normal error in 8,000 is larger


@single_threaded_blas()
def write_report(
    model: Model,
    path: PathLike,
    *,
    subject: str = "",
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write one self-contained HTML page, headed by `subject`. It replaces none of `inputs`."""
    points, status, check = model.points, model.status, marked_check(model)
    before, after = model.geometric_residuals, model.residuals
    corrected = model.corrected
    curves = {"geometric": before[model.used]} if corrected else {}
    curves["model"] = after[model.used]
    key, wide_key = key_length(model, curves["model"]), key_length(model, *curves.values())
    if not 0 < 2.5 * key < wide_key:  # one key serves both maps, unless it would hide the residuals
        key = wide_key or key_length(model, after[status == "check"])
    if check:
        curves["check"] = check.residuals[check.counted]
    errors = lengths(after)
    blunders, suspects = _doubtful(model, errors)
    plots = draw(
        feedback,
        before=lambda: arrow_map(model, points, status, before, wide_key) if corrected else None,
        after=lambda: arrow_map(model, points, status, after, key, [*blunders, *suspects]),
        uncertainty=lambda: uncertainty_map(model) if key or not model.accuracy.known else None,
        distribution=lambda: error_distribution(model.unit, curves) if key else None,
    )
    extra = {"Before": lengths(before)} if corrected else {}
    if model.spread is not None:
        extra["Spread"] = lengths(model.spread)
    write_page(
        "model.html",
        path,
        inputs,
        subject=subject,
        model=model,
        check=check,
        plots=plots,
        corrected=corrected,
        settings=asdict(model.settings),
        counts={"used": 0, **dict(zip(*np.unique(status, return_counts=True)))},
        suspects=[(points.label(row), errors[row]) for row in suspects],
        suspect_factor=_SUSPECT,
        zoom=wide_key / key if key else 1,
        level=level(int(model.used.sum())),
        in_plane=not model.fitted_in_target_crs,
        most_arrows=MOST_ARROWS,
        table=point_table(model, points, status, after, extra),
    )


def _doubtful(model: Model, errors: Array) -> tuple[Array, Array]:
    """The indices of blunders, and of other points with large errors, the worst first."""
    order = np.argsort(-errors)
    limit = max(_SUSPECT * model.accuracy.rmse, model.tolerance * model.ground_scale)
    blunder, large = (
        np.isin(order, model.outliers),
        (model.points.enabled & (errors > limit))[order],
    )
    return order[blunder], order[large & ~blunder]
