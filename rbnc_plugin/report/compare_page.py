"""The report on a comparison of methods."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import Unit
from ..model.points import ControlPoints
from ..runtime.output import PathLike
from .charts import error_by_method, error_by_neurons
from .page import draw, write_page

if TYPE_CHECKING:
    from ..assess.compare import Score


def write_comparison_report(
    points: ControlPoints,
    scores: Sequence[Score],
    path: PathLike,
    *,
    subject: str = "",
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
    **parties: str,
) -> None:
    """Write the scores that `compare_methods` gave for `points` as one self-contained HTML page.

    `parties` are the project, the author and the client, as in `write_report`.
    """
    unit = "m" if points.crs else "target units"
    ranked = sorted((s for s in scores if s.accuracy.known), key=lambda s: s.accuracy.mean_error)
    failed = [score for score in scores if not score.accuracy.known]
    shown = Unit.suiting(ranked[0].accuracy.mean_error if ranked else 0, unit)
    plots = draw(
        feedback,
        methods=lambda: error_by_method(shown, [*map(full_name, ranked)], ranked),
        neurons=lambda: error_by_neurons(shown, ranked),
    )
    write_page(
        "compare.html",
        path,
        inputs,
        subject=subject,
        points=points,
        fitted=points.to_fit.sum(),
        unit=unit,
        ranked=ranked,
        failed=failed,
        name=full_name,
        plots=plots,
        shown=shown,
        **parties,
    )


def full_name(score: Score) -> str:
    return f"{score.label}, {score.neurons} neurons" if score.neurons else score.label
