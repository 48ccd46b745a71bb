"""From a sheet's first model into the adjustment, and from there to an ordinary model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...coordinates.ground import ground_offsets
from ...engine.accuracy import Accuracy
from ...engine.arrays import Array, lengths
from ...engine.feedback import DEFAULT_FEEDBACK
from ...engine.findings import describe
from ...engine.geometric import Geometry, Similarity
from ...engine.geometric.validation import Validated, source_residuals
from ...engine.methods.structure import look_for_structure
from ...engine.neighbours import spread_out
from ...engine.sample import Sample, assign_splits
from ...engine.scaling import Scaling
from ...engine.series.estimate import Estimate
from ...engine.series.sheet import Sheet
from ...engine.transform import Correction, Stage, Transform
from ..model import Model
from ..plane_choice import in_plane
from ..points import ControlPoints
from ..remarks import with_remarks
from .first_models import with_ties
from .ties import SheetTies

MOST_POINTS = 150  # a sheet with more keeps its own correction, and so many of them hold it
NEARLY_SIMILAR = 0.03  # of the radius: the distortion's prior covers this much shear and bend


@dataclass(frozen=True, eq=False)
class Entry:
    """One sheet in the adjustment."""

    points: ControlPoints
    ties: SheetTies
    first: Model  # its points begin with `points`

    @property
    def dense(self) -> bool:
        return self.first.used[: len(self.points)].sum() > MOST_POINTS

    @property
    def rows(self) -> Array:
        """The control points that take part: one for each place, and no blunders."""
        points = self.points
        trusted = len(self.first.points) == len(points)  # else rough ties have judged them
        rows = np.flatnonzero(self.first.used if trusted else points.enabled & ~points.check)
        rows = rows[np.sort(np.unique(points.source[rows], axis=0, return_index=True)[1])]
        return rows[spread_out(points.source[rows], MOST_POINTS)] if self.dense else rows

    @property
    def kept_corrections(self) -> list[Correction]:
        stages = self.first.transform.stages if self.dense else ()
        return [stage for stage in stages if isinstance(stage, Correction)]

    def as_sheet(self) -> Sheet:
        control = self.points.take(self.rows)
        source = np.vstack([control.source, self.ties.source])
        geometry, sample = self._geometry(source), in_plane(control, self.first.plane)
        noises = np.ones(len(control))
        if len(control) and sample.weighted:
            noises = source_residuals(sample, geometry).noise
        return Sheet(
            geometry,
            self.first.plane,
            Scaling.round(source),
            source,
            source + sum(stage.shift(source) for stage in self.kept_corrections),
            sample.target,
            noises,
            control.keep,
            self.ties.numbers,
            np.ones(len(source), bool),
        )

    def _geometry(self, source: Array) -> Geometry:
        """Every coefficient is free in the adjustment, so take the similarity if it comes near."""
        own = self.first.transform.geometry
        landed = own(source)
        if self.dense or not np.isfinite(landed).all():
            return own
        similarity = Similarity.fit(Sample(source, landed))
        gap = lengths(similarity(source) - landed).max() / similarity.target_scaling.scale[0]
        return similarity if gap < NEARLY_SIMILAR else own

    def as_model(
        self, estimate: Estimate, ground: Array, ids: Sequence[str], factor: float
    ) -> Model:
        """Its points are the sheet's own, then its ties at their adjusted targets."""
        first, sheet, count = self.first, estimate.improved, len(self.points)
        numbers = self.ties.numbers
        points = with_ties(
            self.points, [ids[n] for n in numbers], self.ties.source, ground[numbers]
        )
        entered = np.append(self.rows, np.arange(count, len(points)))
        used = entered[sheet.used]
        stages: tuple[Stage, ...] = (
            Correction(estimate.network()),
            *self.kept_corrections,
            sheet.geometry,
        )
        transform = replace(Transform.over(points.source[used], sheet.geometry), stages=stages)

        def offsets(landed: Array) -> Array:
            return ground_offsets(points.crs, first.plane.to_target(landed), points.target)

        sample = in_plane(points.take(used), first.plane)
        landed, misses = transform(points.source), estimate.misses * sheet.scaling.scale[0]
        landed[used] = (
            sample.target - (transform.jacobian(sample.source) @ misses[..., None])[..., 0]
        )
        residuals = offsets(landed)
        if self.dense:  # its own correction has seen its points, except in its own validation
            residuals[:count] = first.residuals

        plain = _plain_fit(sample, sheet.geometry)
        landed = plain.geometry(points.source)
        landed[used] = plain.held_out()
        geometric_residuals = offsets(landed)

        outliers = {*entered[~sheet.used].tolist()}
        if len(first.points) == count:
            outliers.update(first.outliers)
        control = np.flatnonzero(first.used) if self.dense else used[used < count]
        blunders = sorted(row for row in outliers if row < count)
        note = f"The sheet was adjusted with its neighbours, through {len(sheet.used_ties)} ties."
        members = (("radial-basis network of the adjustment", 1.0),)
        structure = look_for_structure(sample, plain.geometry)
        model = replace(
            first,
            points=points,
            transform=transform,
            plain=plain.geometry,
            uncertainty=estimate.uncertainty(sheet.geometry, factor),  # type: ignore[arg-type]
            findings=describe(sample, plain.geometry, structure, members, (note,)),
            outliers=tuple(blunders),
            residuals=residuals,
            geometric_residuals=geometric_residuals,
            accuracy=Accuracy.of(residuals[control], residuals[blunders]),
            geometric_accuracy=Accuracy.of(
                geometric_residuals[control], geometric_residuals[blunders]
            ),
        )
        return replace(with_remarks(model, 0, []), outliers=tuple(sorted(outliers)))


def _plain_fit(sample: Sample, geometry: Geometry) -> Validated:
    """The geometric model alone, for the report to compare with."""
    splits = assign_splits(sample.source, np.random.default_rng(0))
    return Validated.of(sample, geometry.refit(sample), splits, DEFAULT_FEEDBACK)
