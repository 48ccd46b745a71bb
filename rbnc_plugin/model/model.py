"""The model: a fitted transform that knows its CRS, its source frame and its accuracy."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from ..base.arrays import Array, as_points, determinants, jacobians, lengths, propagate
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import rounded
from ..coordinates.frame import SourceFrame
from ..coordinates.ground import ground_jacobian, ground_offsets, plane_to_ground
from ..engine.accuracy import Accuracy
from ..engine.fit import Findings
from ..engine.geometric import Geometry
from ..engine.geometric.planes import Flat, Plane
from ..engine.lattice import accelerated
from ..engine.settings import FITTED_GEOMETRIES, METHODS, Settings
from ..engine.terrain.choice import FEWEST
from ..engine.terrain.covariance import TerrainUncertainty
from ..engine.terrain.tied_ground import TiedGround
from ..engine.terrain.view import TerrainTransform, View
from ..engine.transform import Transform
from ..engine.uncertainty.covariance import Covariance, Uncertainty
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike
from .file.document import read_model_file, write_model_file
from .plane_errors import PlaneErrors
from .points import ControlPoints, covariances
from .terrain import Terrain

PIXEL_TOLERANCE = 0.05
SMEAR = 4  # towards a horizon, outputs end where the scale is this many times the usual
_COARSEST = 3  # times the usual ground size of a source unit


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Moves positions between a source and a target. Made by `fit` and `load`.

    Errors are in ground metres, east and north, if there is a CRS, and else in target units.
    `plane`, `transform`, `plain` and `uncertainty` are its insides, for this package alone.
    """

    points: ControlPoints  # all that were given, also disabled and check points
    settings: Settings
    plane: Plane
    transform: Transform  # from the source to the plane
    plain: Geometry  # the geometric fit alone
    uncertainty: Covariance | None  # in the plane; None in some files of release 0.1.0
    findings: Findings
    outliers: tuple[int, ...]  # indices into `points`
    residuals: Array  # (n, 2): measured minus predicted, by a fit that did not see the point
    geometric_residuals: Array  # the same for the geometric fit alone
    accuracy: Accuracy  # cross-validated
    geometric_accuracy: Accuracy
    ground_scale: float  # error units for each source unit, typical over the points
    spread: Array | None  # (n, 2): deviation over the trials, for "rbnc" and "nncc"
    doubtful: tuple[int, ...] | None = None  # indices of points that may be mistakes
    tie_count: int | None = None  # of an adjusted sheet; see `ties`

    @property
    def crs(self) -> str | None:
        """The target's CRS, as WKT."""
        return self.points.crs

    @property
    def frame(self) -> SourceFrame:
        return self.points.frame

    @property
    def terrain(self) -> Terrain | None:
        """The ground, if the model follows one: a DEM, or the heights that a flight gave."""
        transform = self.transform
        return Terrain(self.plane, transform) if isinstance(transform, TerrainTransform) else None

    @property
    def unit(self) -> str:
        """The unit of errors."""
        return "m" if self.crs else "target units"

    @property
    def used(self) -> Array:
        """(n,) bool: the points that were fitted."""
        used = self.points.to_fit
        used[list(self.outliers)] = False
        return used

    @property
    def status(self) -> Array:
        """(n,) text: "used", "check", "blunder" or "disabled"."""
        cases = [self.used, ~self.points.enabled, self.points.check]
        return np.select(cases, ["used", "disabled", "check"], "blunder")

    @property
    def ties(self) -> Array:
        """(n,) bool: an adjusted sheet's last points, whose targets its neighbours gave."""
        return np.arange(len(self.points)) >= len(self.points) - (self.tie_count or 0)

    @cached_property
    def offsets(self) -> Array:
        """(n, 2): measured minus placed, by this model itself. `residuals` tell its accuracy."""
        return self.residuals_at(self.points.source, self.points.target)

    @property
    def exact(self) -> Array:
        """(n,) bool: the points that the model was asked to pass through."""
        asked = self.settings.exact
        return self.used & ~self.ties & (self.points.keep if asked == "keep" else bool(asked))

    @property
    def to_recheck(self) -> tuple[int, ...]:
        """The indices of the points to look at again: those set aside, and those in doubt."""
        return tuple(sorted({*self.outliers, *(self.doubtful or ())}))

    @cached_property
    def image_error(self) -> float:
        """The mean error to expect over `bounds`, within any mask and short of a horizon.

        It is never below the error that validation found among the points.
        """
        grid = grid_over(self.bounds, 9, 9)
        inside = grid[self.usable(grid)]
        covariance = self.covariance(inside if len(inside) > 4 else self.anchors)
        squares = np.trace(covariance, axis1=1, axis2=2)
        known = squares[np.isfinite(squares)]
        # A round normal error's mean length is √(π/4) of its RMS length.
        expected = np.sqrt(np.pi / 4 * known).mean() if len(known) else math.nan
        return float(np.fmax(expected, self.accuracy.mean_error))

    @property
    def bounds(self) -> Bounds:
        """The source raster's box, or else that of the fitted points."""
        return self.frame.bounds or bounds_of(self.points.source[self.used])

    @property
    def source_radius(self) -> float:
        """The fitted points' RMS distance from their centroid, in source units."""
        return self.transform.scale

    @property
    def anchors(self) -> Array:
        """(k, 2) source positions, spread evenly over the fitted points."""
        return self.transform.anchors

    @property
    def corrected(self) -> bool:
        """Whether there is more to the model than its geometric fit."""
        return self.transform.corrected

    @property
    def usual_correction(self) -> float:
        """How far the correction moves the fitted points on average, in source units."""
        transform, anchors = self.transform, self.anchors
        if isinstance(transform, TerrainTransform):
            transform = transform.in_image
        stretch = np.sqrt(np.abs(determinants(transform.jacobian(anchors))))
        return float(
            np.nanmean(lengths(transform(anchors) - transform.geometry(anchors)) / stretch)
        )

    @property
    def has_covariance(self) -> bool:
        """Whether `covariance` gives numbers."""
        return self.uncertainty is not None

    @property
    def fitted_in_target_crs(self) -> bool:
        """False if the fit worked in another plane, as it does for longitude and latitude."""
        return isinstance(self.plane, Flat)

    @property
    def tolerance(self) -> float:
        """How far an approximation of the model may stray, in source units."""
        if self.frame.pixel_size:
            return PIXEL_TOLERANCE * self.frame.pixel_size
        error = self.accuracy.mean_error / self.ground_scale
        if math.isnan(error):
            return 1e-5 * self.transform.scale
        return max(error / 10, 1e-7 * self.transform.scale)

    @property
    def mirrored(self) -> bool:
        return self.transform.orientation < 0

    @cached_property
    def folds(self) -> Array:
        """(k, 2) source positions within `bounds` where the model folds over itself."""
        return self.transform.folds(self.bounds)

    def forward(self, xy: Any) -> Array:
        """The (n, 2) target positions of the source positions `xy`; NaN beyond a horizon."""
        return self.plane.to_target(self.transform(as_points(xy)))

    def inverse(self, xy: Any, start: Array | None = None) -> Array:
        """The (n, 2) source positions of the target positions `xy`; NaN where there is none.

        In a fold, the answer lies on a layer that is not turned over. `start` may give a first
        guess for each, or NaN.
        """
        with np.errstate(all="ignore"):
            return self.transform.inverse(self.plane.from_target(as_points(xy)), start)

    def turned_over(self, xy: Array) -> Array:
        """(n,) bool: which of the source positions `xy` lie on the back of a fold."""
        return determinants(self.transform.jacobian(xy)) * self.transform.orientation <= 0

    def usable(self, source: Array) -> Array:
        """(n,) bool: which `source` positions are within the mask, and short of a horizon.

        Errors have no limit in the smeared strip below a horizon, which is left out too. A place
        that is no coarser than the farthest control points is not in that strip.
        """
        xy = np.concatenate([source, self.anchors])
        with np.errstate(invalid="ignore"):
            slopes = self.ground_jacobian(self.forward(xy)) @ self.jacobian(xy)
            sizes, at_anchors = np.split(np.sqrt(np.abs(determinants(slopes))), [len(source)])
            sharp = sizes <= np.nanmax([_COARSEST * self.ground_scale, *at_anchors])
        return sharp if self.frame.mask is None else sharp & self.frame.mask.contains(source)

    def unwrapped(self, target: Array) -> Array:
        """`target`, with any longitudes on the same side of 180° as those that `forward` gives."""
        with np.errstate(all="ignore"):
            return self.plane.to_target(self.plane.from_target(target))

    def interpolated(
        self,
        bounds: Bounds,
        tolerance: float,
        *,
        margin: float = 0,
        probes: Array | None = None,
        uses: float = math.inf,
        feedback: Feedback = DEFAULT_FEEDBACK,
    ) -> Model:
        """A quicker stand-in, with the correction sampled on a lattice. It cannot be saved.

        bounds: The box in the source that the lattice covers. Beyond it the model itself answers.
        tolerance: How far the stand-in may stray, in source units.
        margin: A share of the box's longer side that is covered too, but ever more roughly.
        probes: Source positions where narrow detail may hide. By default, `anchors`.
        uses: How many positions will be moved. Sampling stops once it would cost more.
        feedback: Can cancel.
        """
        quick = accelerated(
            self.transform,
            Bounds(*bounds),
            tolerance,
            margin=margin,
            probes=probes,
            uses=uses,
            feedback=feedback,
        )
        return replace(self, transform=quick)

    def with_unit_noise(self) -> Model:
        """The same, with the covariance of a geometric fit to points that err by one source unit.

        Where the size of errors is unknown, this still tells where they are largest.
        """
        fitted = self.points.source[self.used]
        noise = propagate(jacobians(self.plain, fitted, self.source_radius), np.eye(2))
        coefficients = self.plain.coefficient_covariance(fitted, noise)
        return replace(self, uncertainty=Uncertainty(self.plain, coefficients, np.eye(2)))

    def jacobian(self, xy: Any) -> Array:
        """(n, 2, 2): target units for each source unit, at the source positions `xy`."""
        return jacobians(self.forward, as_points(xy), self.transform.scale)

    def geometric(self, xy: Any) -> Array:
        """`forward` of the source positions `xy`, by the geometric fit alone."""
        return self.plane.to_target(self.plain(as_points(xy)))

    def ground_jacobian(self, target: Any) -> Array:
        """(n, 2, 2): error units, east and north, for each target unit at the places `target`."""
        return ground_jacobian(self.crs, as_points(target))

    def residuals_at(self, source: Any, target: Any) -> Array:
        """(n, 2): `target` minus forward(`source`), in error units."""
        return ground_offsets(self.crs, self.forward(source), as_points(target))

    # On one thread, as in the fit: BLAS rounds otherwise on more, and a loaded model would differ.
    @single_threaded_blas()
    def covariance(self, xy: Any, *, noise: bool = True, source_sigma: Any = None) -> Array:
        """(n, 2, 2) of forward(xy) against a fresh control point measured there; NaN if unknown.

        `noise=False` leaves that point's own noise out. `source_sigma` adds the accuracy of `xy`
        itself, in source units and in any form that `ControlPoints.of` takes.
        """
        source = as_points(xy)
        if self.uncertainty is None or not len(source):
            return np.full((len(source), 2, 2), np.nan)
        with np.errstate(all="ignore"):
            total = self.uncertainty.at(source, noise)
            own = covariances(source_sigma, range(1, len(source) + 1))
            if own is not None:
                total = total + propagate(self.transform.jacobian(source), own)
            return propagate(self._to_ground(source), total)

    @single_threaded_blas()
    def joint_covariance(self, xy: Any) -> Array:
        """(n, 2, n, 2): the model's errors at all of `xy` together, without noise."""
        source = as_points(xy)
        count = len(source)
        if self.uncertainty is None or not count:
            return np.full((count, 2, count, 2), np.nan)
        with np.errstate(all="ignore"):
            joint, to_ground = self.uncertainty.joint(source), self._to_ground(source)
            for _ in range(2):  # rows, then columns
                joint = (to_ground @ joint.reshape(count, 2, -1)).reshape(2 * count, -1).T
        return joint.reshape(count, 2, count, 2)

    def plane_errors(self) -> PlaneErrors:
        """`joint_covariance` in its parts, for those who need it often. See `has_covariance`."""
        if self.uncertainty is None:
            raise RbncError("The model's accuracy is unknown.")
        to_ground = partial(plane_to_ground, self.crs, self.plane)
        return PlaneErrors(self.plane.from_target, to_ground, self.uncertainty)

    def _to_ground(self, source: Array) -> Array:
        return plane_to_ground(self.crs, self.plane, self.transform(source))

    def save(self, path: PathLike) -> None:
        """Write the model to `path` as JSON. `load` gives back the same model, bit for bit."""
        write_model_file(self, path)

    def summary(self) -> str:
        """The fit in a few lines."""
        total = f"{self.used.sum()} of {len(self.points)}"
        lines = [
            f"RBNC model from {total} control points: {METHODS[self.settings.method]}",
            f"Geometric model: {FITTED_GEOMETRIES[self.findings.geometry]}",
            *(f"Correction: {weight:.0%} {label}" for label, weight in self.findings.members),
        ]
        if self.crs:
            from ..coordinates.crs import crs_name  # a model loads without GDAL

            lines.append(f"CRS: {crs_name(self.crs)}")
        return "\n".join([*lines, self.verdict(), *self.findings.warnings])

    def verdict(self) -> str:
        """The accuracy in two sentences: among the points, and over the whole image."""
        area = "the whole image" if self.frame.bounds else "the points' extent"
        overall = f"Expected error over {area}: {self._length(self.image_error)}"
        if self.accuracy.known:
            return (
                f"Cross-validated error: mean {self._length(self.accuracy.mean_error)}, "
                f"RMSE {rounded(self.accuracy.rmse)} {self.unit}; the geometric fit alone: mean "
                f"{rounded(self.geometric_accuracy.mean_error)} {self.unit}. {overall}."
            )
        if self.geometric_accuracy.known or not self.settings.validate:
            unknown, basis = "not validated", "the geometric fit alone"
        else:
            kind = "such images" if self.terrain else "scanned maps"
            unknown, basis = "too few points to test it", f"what is usual for {kind}"
            if self.findings.geometry == "camera" and (self.used & ~self.ties).sum() < FEWEST:
                basis = "its neighbours" if self.tie_count else "its tags"
            elif (
                self.points.target_covariance is not None
                or self.points.source_covariance is not None
            ):
                basis = "the given standard deviations"
        if math.isnan(self.image_error):
            return f"Accuracy: unknown ({unknown})."
        return f"{overall}, going by {basis}. Measured accuracy: unknown ({unknown})."

    def _length(self, error: float) -> str:
        size = self.frame.pixel_size
        pixels = f" ({rounded(error / self.ground_scale / size)} px)" if size else ""
        return f"{rounded(error)} {self.unit}{pixels}"

    def __repr__(self) -> str:
        return self.summary()


def load(path: PathLike, dem: Any = None) -> Model:
    """Read a model file. This runs no code from the file, and needs numpy alone.

    path: A file that `Model.save` wrote, in this release or an earlier one.
    dem: The DEM that the model was fitted with, as a path or a raster layer. Such a model also
        needs GDAL, and is refused without its DEM or with another. Any other model ignores it.
    """
    model = Model(**read_model_file(path))
    transform, uncertainty = model.transform, model.uncertainty
    if not (
        isinstance(transform, TerrainTransform) and isinstance(uncertainty, TerrainUncertainty)
    ):
        return model
    if isinstance(record := transform.view.dem, TiedGround):
        view = replace(transform.view, surface=record.surface())
    elif dem is None:
        raise RbncError(
            f"The model {path} was fitted with a DEM, and cannot place anything without it. Give "
            "the same DEM with the model ('DEM' in a dialog, dem= in Python)."
        )
    else:
        from .dem_check import reopened  # any other model loads without GDAL

        view = reopened(transform.view, record, model.crs, dem)
    transform = replace(transform, stages=(*transform.stages[:-1], view))
    uncertainty = replace(uncertainty, transform=transform)
    plain = replace(cast(View, model.plain), surface=view.surface, dem_files=view.dem_files)
    return replace(model, transform=transform, plain=plain, uncertainty=uncertainty)
