"""A costly mapping as polynomials on square cells, which are fitted when first asked for.

The cells of a tile follow from the mapping alone, and are evaluated without matrix products, whose
last bits depend on the batch. So a position gets the same answer, to the bit, in any layer. Each
polynomial is checked against the mapping. A cell that fails is quartered, and where that does not
help, as at a jump or a horizon, the mapping itself answers.
"""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts2

from ..base.arrays import Array, Mapping, blockwise
from ..base.bounds import Bounds
from ..base.feedback import Feedback
from ..base.threads import MAX_THREADS, in_threads

_SPAN = 128  # steps, the sides of the smallest cells, along the longer side of the bounds
_EXTENT = 4  # tiles cover so many times that side
_CELL_SIDES = 4, 2, 1  # in steps: a cell may be quartered twice
# A tile's side in steps. With many control points the mapping has many parts, and threads
# queue at Python's lock unless each call brings much work.
_SMALL_TILE, _LARGE_TILE, _MANY_PINS = 8, 16, 100
_GAIN = 100  # quartering a cell cuts the miss by no more than this
_DEGREE = 6
_COSTLY = 0.002  # seconds for a tile
_BLOCK = 8192  # positions at a time
_REMEMBERED = 1_000_000  # positions, about 130 MB

# The exponents of x and y, in the order of Horner's rule.
_POWERS = np.array([(i, j) for j in range(_DEGREE, -1, -1) for i in range(_DEGREE - j, -1, -1)])
_LINEAR = [len(_POWERS) - 2, len(_POWERS) - _DEGREE - 2]  # the terms x and y
_NODES = np.stack(np.meshgrid(chebpts2(8), chebpts2(8)), axis=-1).reshape(-1, 2)
_QUARTERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
_UNFITTED, _EXACT = -1, 0


def _terms(unit: Array) -> Array:
    return np.prod(unit[:, None] ** _POWERS, axis=2)


_TERMS = _terms(_NODES)
_FIT = np.linalg.pinv(_TERMS)


@dataclass(frozen=True, eq=False)
class _Cells:
    """Squares, in steps from the origin, with their polynomials. Pairs are complex numbers."""

    centres: Array  # (k,)
    radii: Array  # (k,): half a side
    coefficients: Array  # (terms, k), for positions from -1 to 1
    straight: Array  # (k,): see `Tiles.straight`


class Tiles:
    """Stands in for `mapping`, (n, 2) to (n, 2), within a `share` of `tolerance`.

    mapping: Must be safe in threads.
    bounds: Where positions are expected. Far beyond them the mapping itself answers.
    tolerance: In the units of the positions given, or with `of_output` in those of the answers.
    pins: Positions that get the mapping's own answer, to rounding. Narrow detail is looked for
        there, so they should include the control points.
    """

    def __init__(
        self,
        mapping: Mapping,
        bounds: Bounds,
        tolerance: float,
        pins: Array,
        feedback: Feedback,
        of_output: bool = False,
        share: float = 0.01,
    ) -> None:
        low, high = bounds.corners
        self._mapping, self._remembered = mapping, _repeatable(mapping, feedback)
        self._tolerance, self._of_output, self._feedback = tolerance, of_output, feedback
        self.step = float((high - low).max()) / _SPAN
        self._tile = _LARGE_TILE if len(pins) > _MANY_PINS else _SMALL_TILE
        # A rim of one step lies around the tiles, and stands for all that is beyond them.
        self._side = _EXTENT * _SPAN + 2
        # Cells meet within the tolerance only, so keep their borders off round numbers.
        self._origin = (low + high) / 2 - self.step * (self._side / 2 + 1 / np.pi)
        self._index = np.full((self._side, self._side), _EXACT, np.int32)
        self._index[1:-1, 1:-1] = _UNFITTED
        self._pins, self._share = pins, share
        self._cells = _Cells(
            np.zeros(1, complex), np.ones(1), np.zeros((len(_POWERS), 1), complex), np.zeros(1)
        )
        self._lock = threading.Lock()

    def __call__(self, xy: Array) -> Array:
        steps, numbers = self._locate(xy)
        cells, values = self._cells, np.empty(len(xy), complex)
        for start in range(0, len(xy), _BLOCK):
            part = slice(start, start + _BLOCK)
            values[part] = _evaluate(cells, numbers[part].astype(np.intp), steps[part])
        moved = as_pairs(values)
        if len(exact := np.flatnonzero(numbers == _EXACT)):
            moved[exact] = self._remembered(xy[exact])
        return moved

    def straight(self, xy: Array) -> Array:
        """At each position, the length of a line that cannot bend by half the tolerance."""
        numbers = self._locate(xy)[1]
        return self._cells.straight[numbers]

    def _locate(self, xy: Array) -> tuple[Array, Array]:
        """The positions in steps, and the number of each one's cell, which is fitted if need be."""
        steps = as_pairs(as_complex(xy) - complex(*self._origin)) / self.step
        steps = np.fmin(np.fmax(steps, 0), self._side - 1)
        whole = steps.astype(np.intp)
        places = whole[:, 1] * self._side + whole[:, 0]
        numbers = self._index.take(places)
        if (unfitted := numbers == _UNFITTED).any():
            wanted = np.zeros((_EXTENT * _SPAN // self._tile,) * 2, bool)
            columns, rows = (whole[unfitted].T - 1) // self._tile
            wanted[columns, rows] = True
            with self._lock:
                corners = 1 + self._tile * np.argwhere(wanted)
                self._add(corners[self._index[corners[:, 1], corners[:, 0]] == _UNFITTED])
            numbers = self._index.take(places)
        return as_complex(steps), numbers

    def _add(self, corners: Array) -> None:
        """Fit the tiles that start at these (k, 2) steps. Other threads may be reading."""
        start = time.thread_time()
        fitted = [self._fit_tile(corner, self._feedback) for corner in corners[:2]]
        # Threads only get in each other's way over a cheap mapping.
        threads = MAX_THREADS if time.thread_time() - start > 2 * _COSTLY else 1
        fitted += in_threads(self._fit_tile, list(corners[2:]), self._feedback, threads)
        count = len(self._cells.radii)
        parts = [self._cells, *(part for tile in fitted for part in tile)]
        self._cells = cells = _Cells(
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.radii for part in parts]),
            np.concatenate([part.coefficients for part in parts], axis=1),
            np.concatenate([part.straight for part in parts]),
        )
        radii = cells.radii[count:, None]
        squares = np.hstack([as_pairs(cells.centres[count:]) - radii, 2 * radii]).astype(int)
        for number, (column, row, side) in enumerate(squares.tolist(), count):
            self._index[row : row + side, column : column + side] = number
        for column, row in corners.tolist():
            tile = self._index[row : row + self._tile, column : column + self._tile]
            tile[tile == _UNFITTED] = _EXACT

    def _fit_tile(self, corner: Array, feedback: Feedback) -> list[_Cells]:
        """The cells that pass their check, level by level."""
        feedback.step(0)
        low = self._origin + self.step * corner
        inside = (self._pins >= low) & (self._pins <= low + self.step * self._tile)
        pins, passed = self._pins[inside[:, 0] & inside[:, 1]], []
        twice = 2 * _CELL_SIDES[0]
        corners = corner + twice * np.argwhere(np.ones((self._tile // twice,) * 2))
        for side in _CELL_SIDES:
            corners = (corners[:, None] + side * _QUARTERS).reshape(-1, 2)
            with np.errstate(all="ignore"):
                coefficients, misses, straight = self._fit_cells(corners + side / 2, side / 2, pins)
            good = misses <= 1
            centres, radii = as_complex(corners[good] + side / 2), np.full(good.sum(), side / 2)
            passed.append(_Cells(centres, radii, coefficients[:, good], straight[good]))
            corners = corners[~good & (misses < _GAIN ** np.log2(side))]
            if not len(corners):
                break
        return passed

    def _fit_cells(self, centres: Array, radius: float, pins: Array) -> tuple[Array, Array, Array]:
        """Each cell's coefficients, their miss in allowed misses, and its straight length."""
        steps = as_complex(centres[:, None] + radius * _NODES)
        nodes, uses = np.unique(steps, return_inverse=True)  # neighbours share those on their edge
        nodes = self._origin + self.step * as_pairs(nodes)
        centres, radius = self._origin + self.step * centres, self.step * radius
        values = as_complex(self._mapping(np.vstack([nodes, pins])))
        at_nodes, at_pins = values[uses].reshape(len(centres), -1).T, values[len(nodes) :]
        offsets = at_nodes[0]  # large coordinates would cost digits
        coefficients, slips = _FIT @ (at_nodes - offsets), np.zeros(len(centres))
        units = (pins - centres[:, None]) / radius
        held = np.abs(units).max(axis=2) <= 1 + 1e-9
        for cell in np.flatnonzero(held.any(axis=1)):
            terms, goals = _terms(units[cell, held[cell]]), at_pins[held[cell]] - offsets[cell]
            coefficients[:, cell] += _least_change(terms, goals - terms @ coefficients[:, cell])
            slips[cell] = np.abs(goals - terms @ coefficients[:, cell]).max()
        misses = np.abs(_TERMS @ coefficients - (at_nodes - offsets)).max(axis=0)
        tolerance = self._tolerance * np.ones(len(centres))
        if not self._of_output:
            # The smaller singular value of z -> a z + b conj(z) is ||a| - |b||.
            by_x, by_y = coefficients[_LINEAR] / radius
            tolerance *= np.abs(np.abs(by_x - 1j * by_y) - np.abs(by_x + 1j * by_y)) / 2
        # A line of length L strays by no more than L² / 8 times the second derivative.
        degrees = _POWERS.sum(axis=1)
        bends = (degrees * (degrees - 1)) @ np.abs(coefficients)
        straight = radius * np.fmin(np.sqrt(4 * tolerance / bends), 1)
        coefficients[-1] += offsets
        misses = np.maximum(misses / (self._share * tolerance), 2 * (slips > 1e-6 * tolerance))
        return coefficients, misses, straight


def _least_change(terms: Array, misses: Array) -> Array:
    """The coefficients that make up `misses` where these terms hold, and move nodes least."""
    effects = terms @ _FIT
    if len(terms) == 1:
        return _FIT @ effects[0] * (misses / (effects**2).sum())
    return _FIT @ np.linalg.pinv(effects, 1e-6) @ misses


def _evaluate(cells: _Cells, numbers: Array, steps: Array) -> Array:
    """Horner's rule, on both coordinates at once."""
    unit = steps - cells.centres[numbers]
    scale = (1 + 1j) / cells.radii[numbers]
    x, y = (unit.real * scale).view(float), (unit.imag * scale).view(float)
    rows = (row.take(numbers).view(float) for row in cells.coefficients)
    total = next(rows)
    for degree in range(1, _DEGREE + 1):
        inner = next(rows)
        for _ in range(degree):
            inner *= x
            inner += next(rows)
        total *= y
        total += inner
    return np.asarray(total.view(complex))


def _repeatable(mapping: Mapping, feedback: Feedback) -> Mapping:
    """`mapping` with a memory, so that a vertex which neighbours share stays shared to the bit."""
    known: dict[complex, complex] = {}
    lock, mapping = threading.Lock(), cancellable(mapping, feedback)

    def apply(xy: Array) -> Array:
        keys = as_complex(np.where(np.isfinite(xy), xy, np.inf)).tolist()
        with lock, np.errstate(all="ignore"):
            if len(known) > _REMEMBERED:
                known.clear()
            if new := [key for key in dict.fromkeys(keys) if key not in known]:
                known.update(zip(new, as_complex(mapping(as_pairs(np.array(new)))).tolist()))
            return as_pairs(np.array([known[key] for key in keys]))

    return apply


def cancellable(mapping: Mapping, feedback: Feedback) -> Mapping:
    """`mapping`, applied block by block with a look at the Cancel button before each."""

    def apply(block: Array) -> Array:
        feedback.step(0)
        return mapping(block)

    return lambda xy: blockwise(apply, xy, 8)


def as_complex(xy: Array) -> Array:
    """(n, 2) positions as (n,) numbers x + iy, which numpy gathers and subtracts faster."""
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def as_pairs(numbers: Array) -> Array:
    """The reverse of `as_complex`."""
    return np.ascontiguousarray(numbers, complex).view(float).reshape(-1, 2)
