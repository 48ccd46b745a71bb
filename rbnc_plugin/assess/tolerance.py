"""Pass or fail against a tolerance, judged only on errors at points that the fit did not see."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ..base.arrays import Array, lengths
from ..base.errors import RbncError
from ..base.units import rounded
from ..model.model import Model
from ..model.points import ControlPoints
from .check import Check, marked_check

CRITERIA = {  # what must lie within the tolerance, and the figure that tells
    "every": ("every point", "the largest error"),
    "95%": ("95 % of the points", "the radius that holds 95 % of the errors"),
    "rmse": ("the RMSE", "the RMSE"),
}


@dataclass(frozen=True, eq=False)
class Judgement:
    """The points that were tested against a tolerance, the worst first."""

    tolerance: float
    criterion: str  # a key of CRITERIA
    at_check_points: bool  # else at control points, each placed by a fit without it
    points: ControlPoints
    errors: Array  # (n,): infinite at a check point that the model cannot place
    disabled: int  # points that would count, had the user not disabled them
    unit: str

    @property
    def figure(self) -> float:
        """What is held against the tolerance; NaN if no point was tested."""
        count = len(self.errors)
        if not count:
            return math.nan
        if self.criterion == "rmse":
            return float(np.sqrt(np.mean(self.errors**2)))
        return float(self.errors[count // 20 if self.criterion == "95%" else 0])

    @property
    def verdict(self) -> str:
        """One of "pass", "fail" and "untested"."""
        if math.isnan(self.figure):
            return "untested"
        return "pass" if self.figure <= self.tolerance else "fail"

    @property
    def beyond(self) -> int:
        """How many points, from the first, lie beyond the tolerance."""
        return int((self.errors > self.tolerance).sum())

    def summary(self) -> str:
        """The verdict and its grounds, for the log."""
        required, figure = CRITERIA[self.criterion]
        start = f"Tolerance of {self.tolerance:g} {self.unit} for {required}: {self.verdict}."
        if not len(self.errors):
            return f"{start} No point was tested by a fit that had not seen it. Add check points."
        basis = "check points" if self.at_check_points else "control points, each left out in turn"
        size = "unlimited" if math.isinf(self.figure) else f"{rounded(self.figure)} {self.unit}"
        return (
            f"{start} At {len(self.errors):,} {basis}, {figure} is {size}. {self.beyond:,} of them "
            f"{'lies' if self.beyond == 1 else 'lie'} beyond the tolerance."
        )


def check_requirement(tolerance: float, criterion: str) -> None:
    if not (isinstance(tolerance, Real) and 0 < tolerance < math.inf):
        raise RbncError(f"The tolerance must be a number above zero, not {tolerance!r}.")
    if criterion not in CRITERIA:
        raise RbncError(f"The criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}.")


def judge(
    model: Model, tolerance: float, criterion: str = "every", check: Check | None = None
) -> Judgement:
    """Judge at the independent points of `check`, else at the model's own check points, else at
    its cross-validated control points.

    A point that the fit set aside counts in full, or a fit could pass by dropping its worst. Ties
    do not count, since their targets were not measured.
    """
    check_requirement(tolerance, criterion)
    tests = filter(None, (check, marked_check(model)))
    if test := next((each for each in tests if (each.points.enabled & ~each.seen).any()), None):
        points, errors = test.points, lengths(test.residuals)
        counted, errors = points.enabled & ~test.seen, np.where(np.isnan(errors), np.inf, errors)
        disabled = ~points.enabled if test is check else ~model.points.enabled & model.points.check
    else:
        points, errors = model.points, lengths(model.residuals)
        counted = points.to_fit & ~model.ties & np.isfinite(errors)
        counted, disabled = counted & model.accuracy.known, ~points.enabled & ~points.check
    rows = np.flatnonzero(counted)
    rows = rows[np.argsort(-errors[rows], kind="stable")]
    return Judgement(
        float(tolerance),
        criterion,
        test is not None,
        points.take(rows),
        errors[rows],
        int(disabled.sum()),
        model.unit,
    )
