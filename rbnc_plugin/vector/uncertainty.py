"""How far to trust each feature: its position, its length and its area, on the ground."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import bounds_of
from ..base.feedback import Feedback
from ..engine.accuracy import CHI2_95, radius_95
from ..engine.lattice import Lattice
from .bend import Bent
from .lattices import cancellable
from .patches import sum_variances
from .route import Route, covered
from .wkb import POINT, Shapes

ERROR_FIELDS = ("error_95", "length_sd", "area_sd")
ELLIPSE_FIELDS = ("semi_major", "semi_minor", "azimuth")
_EXACT_POSITIONS = 3000  # more go through a lattice
_PATCH = 40  # the side of a patch at first, in strides
_RELATIVE_TOLERANCE = 0.02
_ELLIPSE_SIDES = 48


@dataclass(frozen=True, eq=False)
class Ellipses:
    """The 95 % error ellipse of each point."""

    owners: Array  # the position of the point's feature in the batch
    outlines: Array  # (k, vertices, 2), in the output's coordinates
    values: Array  # (k, 3): ELLIPSE_FIELDS, in error units and degrees clockwise from north


@dataclass(frozen=True, eq=False)
class Assessor:
    """Errors along a route, for a layer of about `positions` vertices."""

    route: Route
    source_sigma: float | None  # of each vertex as it was traced, in source units
    positions: float
    feedback: Feedback

    def position_errors(self, bent: Bent) -> Array:
        """For each geometry, the radius that holds 95 % of its least certain vertex's errors."""
        shapes, source = bent.shapes, bent.source
        errors = np.full(len(shapes), np.nan)
        owners, firsts = np.unique(shapes.owners, return_index=True)
        errors[owners] = np.maximum.reduceat(self._radius(source)[:, 0], shapes.starts[firsts])
        return errors

    def size_deviations(self, bent: Bent) -> Array:
        """(geometries, 2): the deviations of length (or perimeter) and area; NaN if it has none.

        The model's errors are correlated between vertices, and hold no fresh point's noise. The
        errors of tracing are independent, and fall on the vertices that were traced.
        """
        shapes, source = bent.shapes, bent.source
        variances = np.full((len(shapes), 2), np.nan)
        owners = shapes.owners[shapes.runs]
        counts = np.bincount(owners, minlength=len(variances))
        sized = (np.bincount(shapes.owners, shapes.counts > 1, len(counts)) > 0) & ~bent.lost
        rows = np.flatnonzero(sized[owners])
        if not len(rows):
            return variances
        route, errors = self.route, self.route.model.plane_errors()
        plane = errors.from_target(
            route.forward(source) if route.inverse else shapes.vertices[:, :2]
        )
        # One ground Jacobian for all of a feature's vertices, so that rings close.
        own = counts[counts > 0]
        centres = np.add.reduceat(plane, np.cumsum(own) - own) / own[:, None]
        to_ground = np.repeat(_many_slopes(errors.to_ground, centres), own, axis=0)
        weights = _size_gradients(shapes, _applied(to_ground, plane)) @ to_ground
        features = source.take(rows, 0), weights.take(rows, 0), counts[sized]
        variances[sized] = sum_variances(errors, *features, _PATCH * route.stride, self.feedback)
        if self.source_sigma:
            slopes = route.slopes(lambda xy: errors.from_target(route.forward(xy)), source, plane)
            squares = (_on_traced(bent, weights @ slopes) ** 2).sum(axis=2)
            for column in range(2):
                total = np.bincount(owners, squares[:, column], len(variances))
                variances[:, column] += self.source_sigma**2 * total
        variances[np.bincount(shapes.owners, shapes.rings != 0, len(variances)) == 0, 1] = np.nan
        return np.sqrt(variances)

    def ellipses(self, bent: Bent) -> Ellipses:
        shapes, source = bent.shapes, bent.source
        points = np.flatnonzero(shapes.kinds == POINT)
        points = points[np.isfinite(source[shapes.starts[points], 0])]
        source, centres = source[shapes.starts[points]], shapes.vertices[shapes.starts[points], :2]
        east, both, _, north = self._covariance(source).T
        mean, swing = (east + north) / 2, np.hypot((north - east) / 2, both)
        major, minor = np.sqrt(CHI2_95 * np.maximum([mean + swing, mean - swing], 0))
        azimuth = np.arctan2(2 * both, north - east) / 2
        sin, cos = np.sin(azimuth), np.cos(azimuth)
        axes = np.array([[major * sin, -minor * cos], [major * cos, minor * sin]]).transpose(
            2, 0, 1
        )
        model = self.route.model
        target = self.route.forward(source)
        to_ground = model.ground_jacobian(target) @ self.route.slopes(
            self.route.forward, source, target
        )
        slopes = self.route.slopes(self.route.from_source, source, centres)
        axes = slopes @ np.linalg.solve(to_ground, axes)
        turn = 2 * np.pi / _ELLIPSE_SIDES * (np.arange(_ELLIPSE_SIDES + 1) % _ELLIPSE_SIDES)
        outlines = centres[:, None] + (axes @ [np.cos(turn), np.sin(turn)]).swapaxes(1, 2)
        values = np.column_stack([major, minor, np.degrees(azimuth) % 180])
        return Ellipses(shapes.owners[points], outlines, values)

    def _exact(self, source: Array) -> Array:
        return self.route.model.covariance(source, source_sigma=self.source_sigma or None)

    @cached_property
    def _covariance(self) -> Mapping:
        return self._sampled(lambda source: self._exact(source).reshape(-1, 4))

    @cached_property
    def _radius(self) -> Mapping:
        return self._sampled(lambda source: radius_95(self._exact(source))[:, None])

    def _sampled(self, exact: Mapping) -> Mapping:
        exact = cancellable(exact, self.feedback)
        if self.positions <= _EXACT_POSITIONS:
            return exact
        anchors = self.route.model.anchors
        return Lattice.fit(
            exact,
            covered(self.route.model, 0.1),
            _share_of_largest(_RELATIVE_TOLERANCE),
            probes=anchors,
            uses=self.positions,
            feedback=self.feedback,
        )


def _share_of_largest(share: float) -> Callable[[Array, Mapping], Array]:
    """A lattice's tolerance: that share of the largest value at each place."""
    return lambda xy, rough: share * np.abs(rough(xy)).max(axis=1, keepdims=True)


def _many_slopes(exact: Mapping, xy: Array) -> Array:
    """The (n, 2, 2) `exact(xy)`, to a millionth. Many go through a lattice, since PROJ is slow."""
    finite = xy[np.isfinite(xy).all(axis=1)]
    if len(finite) <= _EXACT_POSITIONS:
        return exact(xy)
    lattice = Lattice.fit(
        lambda places: exact(places).reshape(-1, 4),
        bounds_of(finite),
        _share_of_largest(1e-6),
        uses=len(finite),
    )
    return lattice(xy).reshape(-1, 2, 2)


def _applied(matrices: Array, vectors: Array) -> Array:
    x, y = vectors.T
    return np.column_stack([matrices[:, row, 0] * x + matrices[:, row, 1] * y for row in range(2)])


def _size_gradients(shapes: Shapes, ground: Array) -> Array:
    """(n, 2, 2): how length and area change as each vertex moves east and north.

    An edge d from a to b adds (δb - δa) · d / |d| to the length, and (δa + δb) × d / 2 to the
    area of an anticlockwise ring.
    """
    # As complex numbers, for the edge that leaves each vertex: zero at the end of a run.
    places = np.nan_to_num(ground).view(complex).ravel()
    along, rings = np.zeros_like(places), shapes.rings[shapes.runs]
    along[shapes.edges] = np.diff(places)[shapes.edges]
    ring, span = np.abs(rings), np.abs(along)
    origins = np.zeros(ring.max() + 1, complex)
    origins[np.abs(shapes.rings)] = places[shapes.starts]
    areas = np.bincount(ring, ((places - origins[ring]).conj() * along).imag)
    outward = -0.5j * along * np.sign(areas[ring] * rings)
    direction = along / np.where(span > 0, span, 1)
    by_length, by_area = np.roll(direction, 1) - direction, np.roll(outward, 1) + outward
    return np.column_stack([by_length, by_area]).view(float).reshape(-1, 2, 2)


def _on_traced(bent: Bent, gradients: Array) -> Array:
    """Gradients by the traced vertices alone. Added vertices follow the two on either side."""
    shapes, source, traced = bent.shapes, bent.source, bent.traced
    index = np.arange(len(source))
    before = np.maximum.accumulate(np.where(traced, index, 0))
    after = np.minimum.accumulate(np.where(traced, index, len(index))[::-1])[::-1]
    near, far = lengths(source - source[before]), lengths(source - source[after])
    share = np.divide(near, near + far, out=np.zeros(len(near)), where=near > 0)[:, None, None]
    # A feature's vertices at one place, such as a ring's two ends, were traced once.
    places = np.column_stack([shapes.owners[shapes.runs], source])
    order = np.lexsort(places.T)
    fresh = np.append(True, (np.diff(places[order], axis=0) != 0).any(axis=1))
    index[order] = order[fresh][np.cumsum(fresh) - 1]
    total = np.zeros_like(gradients)
    np.add.at(total, index[before], (1 - share) * gradients)
    np.add.at(total, index[after], share * gradients)
    return total
