"""A model's accuracy at independent check points."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, lengths, solve_pairs
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import rounded
from ..coordinates.ground import ground_offsets
from ..engine.accuracy import CHI2_95, Accuracy
from ..engine.neighbours import nearest
from ..model.model import Model
from ..model.points import ControlPoints

ENOUGH_POINTS = 20  # with fewer, a 95th percentile lies beyond the data


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Errors at check points: measured minus predicted, east and north. Unknown figures are NaN."""

    points: ControlPoints  # all that were given, in the model's CRS and source frame
    residuals: Array  # (n, 2)
    counted: Array  # (n,) bool: the points behind the figures
    seen: Array  # (n,) bool: the fit had this point too
    limits: Array  # (n,): how far the model's 95 % ellipse reaches in the error's direction
    unit: str

    @property
    def independent(self) -> bool:
        """False if the fit had every point. The residuals are then its cross-validated ones."""
        return not self.seen[self.counted].any()

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.residuals[self.counted])

    @property
    def mean_error(self) -> float:
        return self.accuracy.mean_error

    @property
    def rmse(self) -> float:
        """Radial."""
        return self.accuracy.rmse

    @property
    def rmse_x(self) -> float:
        return math.sqrt(self._mean(self.residuals[:, 0] ** 2))

    @property
    def rmse_y(self) -> float:
        return math.sqrt(self._mean(self.residuals[:, 1] ** 2))

    @property
    def bias(self) -> tuple[float, float]:
        return self._mean(self.residuals[:, 0]), self._mean(self.residuals[:, 1])

    @property
    def bias_deviation(self) -> Array:
        """The standard error of the bias, east and north."""
        errors = self.residuals[self.counted]
        if len(errors) < 2:
            return np.full(2, np.nan)
        return errors.std(axis=0, ddof=1) / math.sqrt(len(errors))

    @property
    def biased(self) -> bool:
        """Whether the bias is over a third of the RMSE, with p < 0.01 by Hotelling's T²."""
        errors, bias = self.residuals[self.counted], np.array(self.bias)
        count = len(errors)
        if count < 3 or not lengths(bias) > self.rmse / 3:
            return False
        scatter = np.cov(errors.T) + 1e-12 * self.rmse**2 * np.eye(2)
        t_square = count * bias @ np.linalg.solve(scatter, bias)
        return bool((1 + t_square / (count - 1)) ** (1 - count / 2) < 0.01)

    @property
    def ce90(self) -> float:
        errors = lengths(self.residuals[self.counted])
        return float(np.quantile(errors, 0.9)) if len(errors) else math.nan

    @property
    def ce95(self) -> float:
        return self.accuracy.p95

    @property
    def inside(self) -> float:
        """The share of points inside the 95 % ellipses that the model states for them."""
        within = lengths(self.residuals) <= self.limits
        return self._mean(np.where(np.isnan(self.limits), np.nan, within))

    @property
    def status(self) -> Array:
        """(n,): "used" if the fit had the point, "check" if it counts, and else "disabled"."""
        return np.select([self.seen, self.counted], ["used", "check"], "disabled")

    def _mean(self, values: Array) -> float:
        return float(values[self.counted].mean()) if self.counted.any() else math.nan

    @property
    def warnings(self) -> list[str]:
        """What limits the worth of the figures."""
        seen, tested = self.seen.sum(), np.isfinite(self.residuals).all(axis=1)
        lost = (self.points.enabled & ~self.seen & ~tested).sum()
        lines = []
        if seen and self.counted[~self.seen].any():
            lines.append(f"Points left out because the model was fitted to them: {seen:,}.")
        elif seen:
            lines.append(
                "This is no independent check: the model was fitted to these very points. Their "
                "errors are the cross-validated ones of that fit."
            )
        if lost:
            lines.append(f"Points left out because they lie beyond the model's horizon: {lost:,}.")
        if 0 < self.counted.sum() < ENOUGH_POINTS:
            lines.append(f"With under {ENOUGH_POINTS} check points, CE90 and CE95 tend to be low.")
        return lines

    def summary(self) -> str:
        """The figures in a few lines."""
        if not self.counted.any():
            return "No check point could be tested."

        def length(value: float) -> str:
            return f"{rounded(value)} {self.unit}"

        inside = "unknown" if math.isnan(self.inside) else f"{100 * self.inside:.0f} %"
        return (
            f"Check points: {self.counted.sum():,}; mean error {length(self.mean_error)}.\n"
            f"Bias: x {length(self.bias[0])}, y {length(self.bias[1])}.\n"
            f"RMSE: x {length(self.rmse_x)}, y {length(self.rmse_y)}, radial {length(self.rmse)}.\n"
            f"CE90 {length(self.ce90)}, CE95 {length(self.ce95)}.\n"
            f"Inside their 95 % ellipses: {inside}."
        )

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self.warnings])


def check_model(
    model: Model, points: ControlPoints, *, feedback: Feedback = DEFAULT_FEEDBACK
) -> Check:
    """Test a model on the enabled ones of `points`, in any CRS, and log the figures.

    model: The model to test.
    points: The check points. Any that the model was fitted to are left out, since it has learnt
        their errors.
    feedback: Receives the log.
    """
    if not isinstance(points, ControlPoints):
        raise RbncError("Give the check points as read_gcps or ControlPoints.of returns them.")
    if not points.enabled.any():
        raise RbncError("There are no enabled check points.")
    check = _measure(model, _in_target_crs(model, _in_frame(model, points, feedback), feedback))
    _log(check, feedback)
    return check


def marked_check(model: Model) -> Check | None:
    """The test on those of the model's own points that are marked as check points, if any."""
    marked = model.points.enabled & model.points.check
    return _measure(model, model.points.take(marked)) if marked.any() else None


def log_check_points(model: Model, feedback: Feedback) -> None:
    if check := marked_check(model):
        _log(check, feedback)


def rounding_error(model: Model) -> float:
    """The length below which an error tells of floating point, not of the points."""
    return 1e-9 * model.source_radius * model.ground_scale


def _log(check: Check, feedback: Feedback) -> None:
    for line in check.summary().splitlines():
        feedback.info(line)
    for line in check.warnings:
        feedback.warn(line)


def _in_frame(model: Model, points: ControlPoints, feedback: Feedback) -> ControlPoints:
    ours, theirs = model.frame, points.frame
    if ours.size and theirs.size and ours.size != theirs.size:
        raise RbncError(
            "The check points were picked on an image of {} × {} pixels, but the model is for one "
            "of {} × {}.".format(*theirs.size, *ours.size)
        )
    if ours.crs and theirs.crs:
        from ..coordinates.crs import reprojection  # a check without a CRS needs no GDAL

        points = replace(points, source=reprojection(theirs.crs, ours.crs)(points.source))
    if ours.size and not theirs.size:
        from ..gcps.on_source import on_source

        return on_source(points, ours, feedback)
    return replace(points, frame=ours)


def _in_target_crs(model: Model, points: ControlPoints, feedback: Feedback) -> ControlPoints:
    if not (model.crs and points.crs):
        if model.crs != points.crs:
            lacking = "The check points name" if model.crs else "The model has"
            feedback.info(f"{lacking} no CRS, so the coordinates are compared as they are.")
        return replace(points, crs=model.crs)
    from ..coordinates.crs import crs_name, reprojection, same_crs

    if same_crs(points.crs, model.crs):
        return points
    route = f"from {crs_name(points.crs)} to {crs_name(model.crs)}"
    target = reprojection(points.crs, model.crs)(points.target)
    lost = np.isnan(target.sum(axis=1))
    if (lost & points.enabled).any():
        name = points.label(int(np.argmax(lost & points.enabled)))
        raise RbncError(f"Check point {name} cannot be taken {route}. Is its CRS right?")
    feedback.info(f"The check points are reprojected {route}.")
    return replace(points, target=target, crs=model.crs).take(~lost)


def _measure(model: Model, points: ControlPoints) -> Check:
    residuals = model.residuals_at(points.source, points.target)
    twins = _twins(model, points)
    seen = points.enabled & (twins >= 0)
    floor = rounding_error(model) ** 2 * np.eye(2)  # an exact model's ellipse is a dot
    angles = np.arctan2(residuals[:, 1], residuals[:, 0])
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    weighted = solve_pairs(model.covariance(points.source) + floor, directions)
    limits = np.sqrt(CHI2_95 / (directions * weighted).sum(axis=1))
    residuals[seen], limits[seen] = model.residuals[twins[seen]], np.nan
    tested = points.enabled & np.isfinite(residuals).all(axis=1)
    counted = tested & ~seen if (tested & ~seen).any() else tested
    return Check(points, residuals, counted, seen, limits, model.unit)


def _twins(model: Model, points: ControlPoints) -> Array:
    """For each point, the index of a point of the fit with its source and its target, or -1."""
    rows = np.flatnonzero(model.points.to_fit)
    together = np.vstack([model.points.source[rows], np.nan_to_num(points.source)])
    twins = np.full(len(points), -1)
    for column in nearest(together, min(4, len(together) - 1))[len(rows) :].T:
        here = np.flatnonzero(column < len(rows))
        there = rows[column[here]]
        close = lengths(points.source[here] - model.points.source[there]) <= model.tolerance
        here, there = here[close], there[close]
        apart = ground_offsets(model.crs, model.points.target[there], points.target[here])
        same = lengths(apart) <= model.tolerance * model.ground_scale
        twins[here[same]] = there[same]
    return twins
