"""From a sheet's first model into the adjustment, and from there to an ordinary model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..base.arrays import Array, lengths, propagate
from ..base.feedback import DEFAULT_FEEDBACK
from ..coordinates.ground import ground_offsets
from ..engine.accuracy import Accuracy
from ..engine.block.equations import FREEDOM, TiedSheet
from ..engine.block.estimate import Estimate
from ..engine.geometric import Geometry, Lens, Similarity
from ..engine.methods.exactness import pass_through
from ..engine.neighbours import spread_out
from ..engine.sample import Sample
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from ..engine.terrain.covariance import TerrainUncertainty
from ..engine.terrain.view import TerrainTransform, identity
from ..engine.transform import Correction, Stage, Transform
from ..engine.uncertainty.covariance import Covariance
from ..model.model import Model
from ..model.plane_choice import in_plane
from ..model.points import ControlPoints, with_ties
from ..model.remarks import with_remarks
from .first_models import astray
from .ties import SheetTies

MOST_POINTS = 150  # a sheet with more keeps its own correction, and so many of them hold it
SENSOR_FREEDOM = 5  # deviations of a sensor's own fit, by which one step may change it
NEARLY_SIMILAR = 0.03  # of the radius: the distortion's prior covers this much shear and bend


@dataclass(frozen=True, eq=False)
class Entry:
    """One sheet in the adjustment."""

    points: ControlPoints
    ties: SheetTies
    first: Model  # its points begin with `points`
    settings: Settings

    @property
    def dense(self) -> bool:
        return self.first.used[: len(self.points)].sum() > MOST_POINTS

    @property
    def rows(self) -> Array:
        """The control points that take part: one for each place, and no blunders."""
        points = self.points
        trusted = len(self.first.points) == len(points)  # else rough ties have judged them
        usable = self.first.points.enabled[: len(points)] & ~points.check
        rows = np.flatnonzero(self.first.used if trusted else usable)
        rows = rows[np.sort(np.unique(points.source[rows], axis=0, return_index=True)[1])]
        return rows[spread_out(points.source[rows], MOST_POINTS)] if self.dense else rows

    @property
    def kept_corrections(self) -> list[Correction]:
        stages = self.first.transform.stages if self.dense else ()
        return [stage for stage in stages if isinstance(stage, Correction)]

    def as_sheet(self, ground: Array) -> TiedSheet:
        control = self.points.take(self.rows)
        source = np.vstack([control.source, self.ties.source])
        geometry, sample = self._geometry(source), in_plane(control, self.first.plane)
        scaling, declared = Scaling.round(source), np.zeros(len(source))
        if len(control) and sample.weighted:
            back = geometry.inverse_slopes(sample.source) / scaling.scale[0]
            variances = np.trace(propagate(back, sample.covariance(geometry)), axis1=1, axis2=2)
            declared[: len(control)] = np.nan_to_num(variances) / 2
        used = np.ones(len(source), bool)
        if self.settings.find_blunders and self.first.tie_count and len(self.ties.numbers) == 3:
            wrong = astray(self.ties, self.first.forward, ground, control.crs)
            used[len(control) :] = ~wrong[self.ties.numbers]
        return TiedSheet(
            geometry,
            self.first.plane,
            scaling,
            source,
            source + sum(stage.shift(source) for stage in self.kept_corrections),
            sample.target,
            np.ones(len(source)),
            declared,
            control.keep,
            self.ties.numbers,
            used,
            self._freedom(geometry),
        )

    def _geometry(self, source: Array) -> Geometry:
        """Every coefficient is free in the adjustment, so take the similarity if it comes near."""
        own = self.first.transform.geometry
        landed = own(source)
        if self.dense or self.first.terrain or not np.isfinite(landed).all():
            return own
        similarity = Similarity.fit(Sample(source, landed))
        gap = lengths(similarity(source) - landed).max() / similarity.target_scaling.scale[0]
        return similarity if gap < NEARLY_SIMILAR else own

    def _freedom(self, geometry: Geometry) -> Array:
        """A sensor keeps what its own fit has fixed, such as the lens that it does not have."""
        if not isinstance(self.first.uncertainty, TerrainUncertainty):
            free = np.ones(len(geometry.coefficients))
            if isinstance(geometry, Lens):  # its centre is so weakly fixed that steps run away
                free[8:] = 0
            return FREEDOM * np.diag(free)
        variances, axes = np.linalg.eigh(self.first.uncertainty.coefficients)
        factor = SENSOR_FREEDOM if self.first.used.any() else 1  # RPCs alone must hold the block
        return factor * axes * np.sqrt(np.maximum(variances, 0))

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
        anchors = points.source[used][spread_out(points.source[used], 128)]
        transform = replace(first.transform, stages=stages, anchors=anchors)

        def offsets(landed: Array) -> Array:
            return ground_offsets(points.crs, first.plane.to_target(landed), points.target)

        landed, misses = transform(points.source), estimate.misses * sheet.scaling.scale[0]
        slopes = transform.jacobian(points.source[used])
        landed[used] = first.plane.from_target(points.target[used])
        landed[used] -= (slopes @ misses[..., None])[..., 0]
        residuals, geometric_residuals = offsets(landed), offsets(first.plain(points.source))
        geometric_residuals[:count] = first.geometric_residuals[:count]
        if self.dense:  # its own correction has seen its points, except in its own validation
            residuals[:count] = first.residuals

        outliers = {*entered[~sheet.used].tolist()}
        if len(first.points) == count:
            outliers.update(first.outliers)
        control = np.flatnonzero(first.used) if self.dense else used[used < count]
        blunders = sorted(row for row in outliers if row < count)
        exact = False if first.terrain else self.settings.exact
        asked = points.keep[control] if exact == "keep" else np.full(len(control), bool(exact))
        if asked.any():
            # With the ties among the points, the bumps narrow towards the seams.
            rows = np.append(control, used[used >= count])
            sample = in_plane(points.take(rows), first.plane)
            asked = np.append(asked, np.zeros(len(rows) - len(control), bool))
            transform = pass_through(transform, sample, asked, DEFAULT_FEEDBACK)

        note = f"The sheet was adjusted with its neighbours, through {len(sheet.used_ties)} ties."
        members = (("radial-basis network of the adjustment", 1.0),)
        model = replace(
            first,
            points=points,
            settings=replace(first.settings, exact=exact),
            transform=transform,
            uncertainty=self._uncertainty(estimate, transform, factor),
            findings=replace(first.findings, members=members, notes=(note,), warnings=()),
            outliers=tuple(blunders),
            doubtful=(),
            tie_count=len(numbers),
            residuals=residuals,
            geometric_residuals=geometric_residuals,
            accuracy=Accuracy.of(residuals[control], residuals[blunders]),
            geometric_accuracy=Accuracy.of(
                geometric_residuals[control], geometric_residuals[blunders]
            ),
        )
        return replace(with_remarks(model, 0, []), outliers=tuple(sorted(outliers)))

    def _uncertainty(self, estimate: Estimate, transform: Transform, factor: float) -> Covariance:
        own = self.first.uncertainty
        if not isinstance(own, TerrainUncertainty):
            return estimate.uncertainty(transform.geometry).times(factor)
        # The sensor's errors count apart from those of the distortion within the image.
        in_image = estimate.uncertainty(identity(transform.geometry.source_scaling)).times(factor)
        return replace(
            own,
            coefficients=factor * estimate.coefficient_covariance,
            correction=replace(in_image, ties=np.zeros((0, 0)), root=0 * in_image.root),
            transform=cast(TerrainTransform, transform),
        )
