"""One kind of image as a linear problem: residuals = design · departures + distortion + noise."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from ...base.arrays import Array, determinants, jacobians, propagate
from ..geometric import Affine, Geometry, Lens, Projective, Similarity, Undetermined
from ..geometric.rows import all_but_one_in_a_row, in_a_row
from ..geometric.similarity import on_a_line
from ..sample import Sample
from ..scaling import Scaling
from ..solver import Step, descend
from .priors import FREE, LENS_CENTRE, PLACED, ImageKind

_AFFINE_ORDER = [2, 0, 1, 5, 3, 4]  # where an affine's coefficients stand in a projective's
_STEPS = 12


@dataclass(frozen=True, eq=False)
class Linearised:
    """Lengths are in the source, over the image's radius. Rows run x₁, y₁, x₂, y₂, ..."""

    geometry: Geometry  # about which it is linear
    slopes: Array  # (n, 2, 2): target units for each such length
    misses: Array  # (2n,): what `geometry` leaves
    design: Array  # (2n, p): their change with each departure
    basis: Array  # (p, p): the coefficients' change with each departure
    departures: Array  # (p,): those of `geometry` itself
    deviations: Array  # (hypotheses, p): of each departure, beforehand

    @classmethod
    def at(cls, geometry: Geometry, kind: ImageKind, sample: Sample) -> Linearised:
        radius, placed = sample.image_scaling.scale[0], geometry(sample.source)
        slopes = jacobians(geometry, sample.source, radius, placed) * radius
        areas = determinants(slopes)
        if not ((areas > 0).all() or (areas < 0).all()):
            raise Undetermined(f"The {geometry.label} fit folds or ends between these points.")
        back = np.linalg.inv(slopes)
        basis, departures, deviations = _departures(geometry, kind, sample)
        design = (back @ geometry.design(sample.source)).reshape(2 * len(sample), -1) @ basis
        misses = (back @ (sample.target - placed)[..., None]).ravel()
        return cls(geometry, slopes, misses, design, basis, departures, deviations)

    @property
    def residuals(self) -> Array:
        """(2n,): what would be left without any departure, to first order."""
        return self.misses + self.design @ self.departures

    def geometry_with(self, departures: Array) -> Geometry:
        change = self.basis @ (departures - self.departures)
        return self.geometry.with_coefficients(self.geometry.coefficients + change)

    def noise(self, sample: Sample) -> tuple[Array, float | None]:
        """(n, 2, 2) covariances against the usual one, and its deviation if the user gave it."""
        if not sample.weighted:
            return np.tile(np.eye(2), (len(sample), 1, 1)), None
        given = propagate(np.linalg.inv(self.slopes), sample.covariance(self.geometry))
        usual = float(np.median(np.trace(given, axis1=1, axis2=2))) / 2
        return given / usual + 1e-8 * np.eye(2), usual**0.5


def linearise(kind: ImageKind, sample: Sample, start: Geometry) -> Linearised:
    """About the likeliest geometry under the kind's widest prior, by Gauss-Newton steps."""
    spare = max(2 * len(sample) - len(start.coefficients), 0)

    @cache
    def about(*coefficients: float) -> Linearised:
        return Linearised.at(start.with_coefficients(np.array(coefficients)), kind, sample)

    def propose(here: Array, _: Array) -> Step:
        problem = about(*here[0])
        misses, widest = problem.misses, problem.deviations[-1]
        variance = (misses @ misses + kind.usual_level**2) / (spare + 1)
        design = problem.design * widest
        normal = design.T @ design + variance * np.eye(len(widest))
        step = widest * np.linalg.solve(normal, design.T @ problem.residuals) - problem.departures
        # The hypotheses are weighed to first order, which takes up a small step unaided.
        settled = np.sum((problem.design @ step) ** 2) < 0.3 * variance

        def cost(trial: Array) -> Array:
            """Twice the negative log of prior and likelihood, but for a constant."""
            try:
                there = about(*trial[0])
            except Undetermined:
                return np.array(np.inf)
            departures = there.departures / np.maximum(there.deviations[-1], 1e-6)
            areas = np.log(np.abs(determinants(there.slopes))).sum()
            return there.misses @ there.misses / variance + departures @ departures + 2 * areas

        return Step((problem.basis @ step * ~settled)[None], cost, cost(here), settled)

    return about(*descend(start.coefficients[None], propose, _STEPS)[0])


def as_model(geometry: Geometry, model: type[Geometry]) -> Geometry:
    """A similarity or projective fit, written as the same mapping in a richer `model`."""
    values, scaling = geometry.coefficients, geometry.source_scaling
    if isinstance(geometry, Similarity):
        (a, b, c, d), hand = values, np.sign(scaling.scale[1])
        values = np.array([a, -b * hand, c, b, a * hand, d, 0, 0])
    values = values[_AFFINE_ORDER] if model is Affine else values
    values = np.append(values, np.zeros(4)) if model is Lens else values
    return model(Scaling(scaling.origin, np.abs(scaling.scale)), geometry.target_scaling, values)


def _departures(geometry: Geometry, kind: ImageKind, sample: Sample) -> tuple[Array, Array, Array]:
    """`basis`, `departures` and `deviations`.

    The departures are shift, scale and turn, which are free and count from where they are; then
    stretch and skew, perspective, and a lens's centre and its two radial terms.
    """
    count = len(geometry.coefficients)
    if not kind.departures:
        return np.eye(count), np.zeros(count), np.full((1, count), FREE)
    order = _AFFINE_ORDER if isinstance(geometry, Affine) else np.arange(6)
    a, b, _, d, e, _ = geometry.coefficients[np.argsort(order)]
    hand = 1 if a * e > b * d else -1
    scale, turn = (
        abs(complex(a + hand * e, d - hand * b)) / 2,
        np.arctan2(d - hand * b, a + hand * e),
    )
    near = geometry.source_scaling.scale[0] / sample.image_scaling.scale[0]
    cos, sin = scale * np.cos(turn), scale * np.sin(turn)
    linear = [
        [0, 0, scale / near, 0, 0, 0],
        [0, 0, 0, 0, 0, scale / near],
        [cos, -sin * hand, 0, sin, cos * hand, 0],
        [-sin, -cos * hand, 0, cos, -sin * hand, 0],
        [cos, sin * hand, 0, sin, -cos * hand, 0],
        [-sin, cos * hand, 0, cos, sin * hand, 0],
    ]
    basis = np.diag([*[1.0] * 6, near, near, 1 / near, 1 / near, near**2, near**4][:count])
    basis[:6, :6] = np.array(linear).T[order]
    expected = np.zeros(12)
    if sample.scene.bounds and isinstance(geometry, Lens):
        expected[8:10] = geometry.source_scaling.apply(sample.scene.bounds.middle)
    if kind is PLACED:
        expected[:6] = shifted(sample).coefficients
    departures = (geometry.coefficients - expected[:count]) @ basis / (basis**2).sum(axis=0)
    departures[: 2 if kind is PLACED else 4] = 0
    sizes = np.array(
        [
            (
                FREE,
                one.turn or FREE,
                one.stretch,
                one.skew,
                one.perspective,
                LENS_CENTRE,
                one.radial,
                one.radial / 10,
            )
            for one in kind.departures
        ]
    )
    deviations = np.repeat(sizes, [2, 2, 1, 1, 2, 2, 1, 1], axis=1)
    return basis, departures, deviations[:, :count]


def shifted(sample: Sample) -> Geometry:
    """The image as it already lies, moved by the points' mean correction."""
    scaling, matrix = sample.image_scaling, cast(Array, sample.scene.placement)
    weights = 1 / np.trace(sample.covariance(lambda xy: xy @ matrix), axis1=1, axis2=2)
    middle = weights @ (sample.target - (sample.source - scaling.origin) @ matrix) / weights.sum()
    size = np.sqrt(abs(determinants(matrix)))
    coefficients = np.vstack([np.zeros(2), matrix / size]).T.ravel()
    return Affine(scaling, Scaling(middle, scaling.scale * size), coefficients)


def starts(kind: ImageKind, sample: Sample) -> list[Geometry]:
    """Where to begin. Points near a line hardly tell a mirror image from the real one."""
    if kind is PLACED:
        return [] if sample.scene.placement is None else [shifted(sample)]
    if kind.needs_camera and not all_but_one_in_a_row(sample):
        with suppress(Undetermined):
            return [as_model(Projective.start(sample), kind.model)]

    def unmirrored() -> Geometry:
        fit = Similarity.handed(sample, mirrored=False).fit_from_start(sample)
        return as_model(fit, kind.model)

    if in_a_row(sample):
        return [unmirrored()]
    similarity = Similarity.fit(sample)
    if similarity.source_scaling.scale[1] < 0 and on_a_line(sample.source, 0.2):
        return [as_model(similarity, kind.model), unmirrored()]
    return [as_model(similarity, kind.model)]
