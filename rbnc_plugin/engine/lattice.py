"""A costly smooth mapping, sampled once on a lattice and interpolated within a tolerance.

The spacing is halved again and again. New nodes are computed only where the last round found the
bicubic interpolation wanting, so the cost follows the detail. Where doubt remains, as at a jump or
the edge of a hole, the mapping itself answers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd, imul
from typing import Union

import numpy as np

from ..base.arrays import Array, Mapping, determinants, jacobians
from ..base.bounds import Bounds
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.threads import in_threads
from .transform import Correction, Transform

# A length in the mapping's units, or a function of positions and of the approximation so far
# that gives (n, 1) lengths or (n, k) sizes for each component. Infinity means that anything goes.
Tolerance = Union[float, Callable[[Array, Mapping], Array]]

MAX_NODES = 1_200_000
MAX_PROBES = 20_000
_BATCH = 4096  # positions given to the mapping at once
_INTERPOLATED = 16_384  # at once: with fewer, threads queue at Python's lock
# Halving the spacing cuts the error by 16 on a smooth mapping, and by 4 at a spline's knots.
_GAIN = 4
_RIDGE = 1e-12  # for pins that coincide
_UPKEEP = 0.1  # interpolating the finer lattice, in evaluations for each present node


@dataclass(frozen=True, eq=False)
class Lattice:
    """Stands in for `mapping`, (n, 2) to (n, k). It is continuous, and exact beyond its nodes."""

    mapping: Mapping
    origin: Array
    spacing: Array
    nodes: Array  # (k, rows + 2, columns + 2): one extrapolated node beyond each edge
    exact: Array  # (rows, columns) bool: the nodes around which the mapping itself answers

    @classmethod
    def fit(
        cls,
        mapping: Mapping,
        bounds: Bounds,
        tolerance: Tolerance,
        *,
        probes: Array | None = None,
        uses: float = np.inf,
        budget: float = np.inf,
        first_cells: int = 16,
        feedback: Feedback = DEFAULT_FEEDBACK,
    ) -> Lattice:
        """Sample `mapping` over `bounds`.

        `probes` are positions where narrow detail may hide between nodes, such as the control
        points. Refining stops once it would cost more than the expected number of `uses`, or
        once one halving would cost more than `budget` evaluations. It starts from `first_cells`
        along the longer side.
        """
        low, size = bounds.low, bounds.size
        size = np.maximum(size, size.max() / first_cells or 1.0)
        cells = np.maximum(np.ceil(first_cells * size / size.max()), 4).astype(int)
        spacing = size / (cells - 1)  # the outer ring blends into the mapping: keep it outside
        origin = low - spacing / 2
        known = doubtful = np.ones(cells[::-1] + 1, dtype=bool)
        values = _sample(mapping, origin + spacing * np.argwhere(known)[:, ::-1], feedback)
        lattice = cls(mapping, origin, spacing, _framed(values.T.reshape(-1, *known.shape)), ~known)
        probes = _within(probes, bounds)
        at_probes = _sample(mapping, probes, feedback) if len(probes) else values[:0]
        rings = 2  # the first nodes lie so far apart that a wave can pass a check by chance
        while _worth_refining(doubtful, uses, budget):
            lattice, known, missed = lattice._refined(known, doubtful, tolerance, feedback)
            astray = lattice._misfit(probes, lattice(probes), at_probes, tolerance) > 1
            columns, rows = np.rint((probes[astray] - origin) / lattice.spacing).astype(int).T
            missed[rows, columns] = True
            doubtful, rings = grown(missed, rings), 1
        border = np.pad(np.zeros(np.subtract(known.shape, 2), dtype=bool), 1, constant_values=True)
        return replace(lattice, exact=doubtful | border | _shore(lattice.nodes, 2)[1:-1, 1:-1])

    def __call__(self, xy: Array) -> Array:
        values = np.empty((len(xy), len(self.nodes)))
        share = np.empty(len(xy))
        for start in range(0, len(xy), _INTERPOLATED):
            part = slice(start, start + _INTERPOLATED)
            values[part], share[part] = self._interpolate(xy[part])
        return self._blended(xy, values, share)

    def over(self, x: Array, y: Array, wanted: Array) -> Array:
        """(rows, columns, k) values at the crossings of `x` and `y`: the same, many times faster.

        Where the (rows, columns) mask `wanted` is false they are NaN.
        """
        column, s = _cell((x - self.origin[0]) / self.spacing[0], self.exact.shape[1])
        row, t = _cell((y - self.origin[1]) / self.spacing[1], self.exact.shape[0])
        left, right = column.min(), column.max() + 4
        column, t = column - left, t[:, None]
        nodes, exact = self.nodes[..., left:right], self.exact[:, left:right]
        lines = sum(w * nodes[:, row + i] for i, w in enumerate(_cubic_weights(t)))
        values = sum(w * np.take(lines, column + j, 2) for j, w in enumerate(_cubic_weights(s)))
        values = np.moveaxis(np.where(wanted, values, np.nan), 0, -1)
        lines = (1 - t) * exact[row] + t * exact[row + 1]
        share = wanted * ((1 - s) * lines[:, column] + s * lines[:, column + 1])
        rows, columns = ask = np.nonzero(share)
        values[ask] = self._blended(np.column_stack([x[columns], y[rows]]), values[ask], share[ask])
        return values

    def pinned(self, pins: Array) -> Lattice:
        """With the least change of the nodes that gives the mapping's own answer at `pins`."""
        if not len(pins):
            return self
        values, share = self._interpolate(pins)
        misses = self.mapping(pins) - values
        # Where the mapping itself answers, a miss may be large, and must not spread.
        known = np.isfinite(misses).all(axis=1) & ~np.isclose(share, 1, rtol=1e-12, atol=0)
        column, s, row, t = self._cells(pins[known])
        i, j = np.indices((4, 4, 1))[:2]
        around = (row + i) * self.nodes.shape[2] + column + j
        moved, places = np.unique(around.ravel(), return_inverse=True)
        weights = np.zeros((len(s), len(moved)))
        weights[np.arange(len(s)), places.reshape(4, 4, -1)] = np.einsum(
            "in,jn->ijn", _cubic_weights(t), _cubic_weights(s)
        )
        nodes = self.nodes.reshape(len(self.nodes), -1).copy()
        coefficients = np.linalg.solve(weights @ weights.T + _RIDGE * np.eye(len(s)), misses[known])
        nodes[:, moved] += coefficients.T @ weights
        return replace(self, nodes=nodes.reshape(self.nodes.shape))

    def _blended(self, xy: Array, values: Array, share: Array) -> Array:
        ask = np.flatnonzero(share)
        if len(ask):
            true, near = self.mapping(xy[ask]), values[ask]
            values[ask] = true + np.nan_to_num((1 - share[ask, None]) * (near - true))
        return values

    def _interpolate(self, xy: Array) -> tuple[Array, Array]:
        """Bicubic values, and the share of the answer that the mapping itself must give."""
        column, s, row, t = self._cells(xy)
        width = self.nodes.shape[2]
        first, across, down = row * width + column, _cubic_weights(s), _cubic_weights(t)

        def along(plane: Array, start: int) -> Array:
            return _weighted((plane[start + j :].take(first) for j in range(4)), across)

        values = np.empty((len(xy), len(self.nodes)))
        for index, plane in enumerate(self.nodes.reshape(len(self.nodes), -1)):
            values[:, index] = _weighted((along(plane, i * width) for i in range(4)), down)
        if not self._beside_exact.take(first).any():
            return values, np.zeros(len(xy))
        below, above = (
            (1 - s) * self.exact[line, column] + s * self.exact[line, column + 1]
            for line in (row, row + 1)
        )
        return values, (1 - t) * below + t * above

    @cached_property
    def _beside_exact(self) -> Array:
        """Laid out as a plane of `nodes`: whether the mapping answers at a corner of each cell."""
        pairs = self.exact[:-1] | self.exact[1:]
        return np.pad(pairs[:, :-1] | pairs[:, 1:], (0, 3)).ravel()

    def _cells(self, xy: Array) -> tuple[Array, Array, Array, Array]:
        """Each position's column with the fraction within it, and the same for its row."""
        rows, columns = self.exact.shape
        return (
            *_cell((xy[:, 0] - self.origin[0]) / self.spacing[0], columns),
            *_cell((xy[:, 1] - self.origin[1]) / self.spacing[1], rows),
        )

    def _refined(
        self, known: Array, doubtful: Array, tolerance: Tolerance, feedback: Feedback
    ) -> tuple[Lattice, Array, Array]:
        """The lattice of half the spacing, its computed nodes, and those foreseen badly."""
        nodes = _doubled(_doubled(self.nodes).swapaxes(1, 2)).swapaxes(1, 2)
        computed, wanted, missed = np.zeros((3, *nodes.shape[1:]), dtype=bool)
        computed[::2, ::2], wanted[::2, ::2] = known, doubtful
        # NaN would spread through the interpolation, so follow the edge of a hole too.
        ask = (grown(wanted) | _shore(nodes, 3) & np.isnan(nodes).any(axis=0)) & ~computed
        xy = self.origin + self.spacing / 2 * np.argwhere(ask)[:, ::-1]
        true = _sample(self.mapping, xy, feedback)
        missed[ask] = self._misfit(xy, nodes[:, ask].T, true, tolerance) > _GAIN
        nodes[:, ask] = true.T
        finer = Lattice(self.mapping, self.origin, self.spacing / 2, _framed(nodes), missed & False)
        return finer, computed | ask, missed

    def _misfit(self, xy: Array, guess: Array, true: Array, tolerance: Tolerance) -> Array:
        """Errors in tolerances; infinite where only one of the two has an answer."""
        with np.errstate(all="ignore"):
            allowed = tolerance(xy, self) if callable(tolerance) else tolerance
            misfit = np.linalg.norm(np.nan_to_num((guess - true) / allowed), axis=1)
        torn = (np.isnan(guess) != np.isnan(true)) & np.isfinite(allowed)
        return np.where(torn.any(axis=1), np.inf, misfit)


def accelerated(
    transform: Transform,
    bounds: Bounds,
    tolerance: float,
    *,
    margin: float = 0,
    probes: Array | None = None,
    uses: float = np.inf,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Transform:
    """`transform` with its corrections on lattices. Bounds and tolerance are in source units.

    A `margin`, as a share of the bounds' longer side, is covered too, but ever more roughly.
    """
    low, high = bounds.corners
    wider = bounds.widened(margin * bounds.size.max())
    probes = transform.anchors if probes is None else probes

    def on_a_lattice(stage: Correction) -> Lattice:
        def allowed(xy: Array, shift: Mapping) -> Array:
            plain = (
                np.eye(2)[None]
                if transform.in_source(stage)
                else jacobians(transform.geometry, xy, transform.scale)
            )
            least = least_stretch(plain + jacobians(shift, xy, transform.scale))
            # The stretch vanishes along a fold, where no spacing would do.
            stretch = np.maximum(least, 0.1 * least_stretch(plain))
            return tolerance * (stretch * (leeway(xy, low, high) if margin else 1))[:, None]

        return Lattice.fit(stage.shift, wider, allowed, probes=probes, uses=uses, feedback=feedback)

    return transform.with_shifts(on_a_lattice)


def leeway(xy: Array, low: Array, high: Array) -> Array:
    """A factor for a tolerance: 1 in a box, 2 at a hundredth of its size outside, and so on."""
    outside = np.maximum(low - xy, xy - high).max(axis=1, initial=0) / (high - low).max()
    return 1 + np.nan_to_num(100 * outside) ** 2


def _worth_refining(doubtful: Array, uses: float, budget: float) -> bool:
    """Weigh the evaluations that a finer lattice may spare against those that it costs."""
    if not doubtful.any() or 4 * doubtful.size > MAX_NODES:
        return False
    return bool(3 * doubtful.sum() + _UPKEEP * doubtful.size < min(doubtful.mean() * uses, budget))


def least_stretch(matrices: Array) -> Array:
    """The smaller singular value of each 2 x 2 matrix."""
    squares, area = (matrices**2).sum(axis=(1, 2)), 2 * np.abs(determinants(matrices))
    return (np.sqrt(squares + area) - np.sqrt(np.maximum(squares - area, 0))) / 2


def _sample(mapping: Mapping, xy: Array, feedback: Feedback) -> Array:
    """On all cores, so `mapping` must be safe in threads."""

    def sample(batch: Array, told: Feedback) -> Array:
        told.step(0)
        return mapping(batch)

    batches = np.array_split(xy, len(xy) // _BATCH + 1 + (len(xy) > _BATCH // 4))
    values = np.concatenate(in_threads(sample, batches, feedback.part(0, 0)))
    return np.where(np.isfinite(values), values, np.nan)


def _within(probes: Array | None, bounds: Bounds) -> Array:
    if probes is None:
        return np.empty((0, 2))
    probes = probes[((probes >= bounds[:2]) & (probes <= bounds[2:])).all(axis=1)]
    return probes[:: len(probes) // MAX_PROBES + 1]


def _cell(position: Array, nodes: int) -> tuple[Array, Array]:
    """The cell and the fraction within it. NaN and far positions go to the border."""
    position = np.fmin(np.fmax(position, 0), nodes - 1)
    cell = np.minimum(position.astype(np.intp), nodes - 2)
    return cell, position - cell


def _cubic_weights(t: Array) -> tuple[Array, ...]:
    """Lagrange's weights for the nodes at -1, 0, 1 and 2."""
    inner, outer = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    return inner * (2 - t), outer * (t - 1), -outer * t, inner * (t + 1)


def _weighted(terms: Iterable[Array], weights: tuple[Array, ...]) -> Array:
    """Added one by one, in place: the last bits of a matrix product would depend on the batch."""
    return reduce(iadd, map(imul, terms, weights))


def _framed(nodes: Array) -> Array:
    """Add the node beyond each edge that continues the outermost cubic."""
    for _axis in range(2):
        before, after = (
            4 * (run[:, :1] + run[:, 2:3]) - 6 * run[:, 1:2] - run[:, 3:4]
            for run in (nodes, nodes[:, ::-1])
        )
        nodes = np.concatenate([before, nodes, after], axis=1).swapaxes(1, 2)
    return np.ascontiguousarray(nodes)


def _doubled(framed: Array) -> Array:
    """Interpolate a row between each two rows, and drop the frame's rows."""
    nodes = np.empty((len(framed), 2 * framed.shape[1] - 5, framed.shape[2]))
    nodes[:, ::2] = framed[:, 1:-1]
    nodes[:, 1::2] = (9 * (framed[:, 1:-2] + framed[:, 2:-1]) - framed[:, :-3] - framed[:, 3:]) / 16
    return nodes


def _shore(nodes: Array, rings: int) -> Array:
    """The nodes that have both NaN and numbers within so many rings."""
    void = np.asarray(np.isnan(nodes).any(axis=0))
    return grown(void, rings) & grown(~void, rings) if void.any() else void


def grown(marks: Array, rings: int = 1) -> Array:
    """The marked nodes of a grid, and so many rings of their neighbours."""
    marks = marks.copy()
    for lines in (marks, marks.T) * rings:
        lines[1:] |= lines[:-1]  # numpy reads the overlap before it writes
        lines[:-1] |= lines[1:]
    return marks
