"""A costly mapping on a lattice for each square of the plane, which is fitted when first asked for.

The squares and their lattices follow from the mapping alone. So a position gets the same answer,
to the bit, in any layer, and a small layer pays only for the squares that it touches.
"""

from __future__ import annotations

import threading
from dataclasses import replace

import numpy as np

from ..base.arrays import Array, Mapping, as_complex, as_pairs, blockwise
from ..base.bounds import Bounds, grid_over
from ..base.feedback import Feedback
from ..base.threads import in_threads
from ..engine.lattice import Lattice, least_stretch

_SPAN = 4  # squares along the longer side of the bounds
_ACROSS = 19  # squares along each side of all; in the outermost, the mapping itself answers
_BLOCKS = 16  # along a square's side, each with one straight length
_FIRST_CELLS = 32  # so many keep a gently bent sheet within a millionth of a pixel
_BUDGET = 25_000  # evaluations for one halving of a square's spacing
_REMEMBERED = 1_000_000  # positions, about 130 MB


class Lattices:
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
        self._mapping, self._remembered = mapping, _repeatable(mapping, feedback)
        self._tolerance, self._of_output, self._share = tolerance, of_output, share
        self._pins, self._feedback = pins, feedback
        # The squares overhang the bounds a little. They meet within the tolerance only, so the
        # overhang also keeps their borders off round numbers.
        self.side = float(bounds.size.max()) / (_SPAN - 1 / np.pi)
        self._origin = bounds.low - self.side * ((_ACROSS - _SPAN) // 2 + 0.5 / np.pi)
        rim = np.pad(np.zeros((_ACROSS - 2,) * 2), 1, constant_values=1)
        self._squares = dict.fromkeys(np.flatnonzero(rim).tolist(), self._remembered)
        self._straight = np.zeros((_ACROSS * _BLOCKS,) * 2)
        self._lock = threading.Lock()

    def __call__(self, xy: Array) -> Array:
        numbers, counts = self._locate(xy)[1:]
        order, ends = np.argsort(numbers, kind="stable"), np.cumsum(counts)
        given, moved = as_complex(xy), np.empty(len(xy), complex)
        for number in np.flatnonzero(counts).tolist():
            rows = order[ends[number] - counts[number] : ends[number]]
            moved[rows] = as_complex(self._squares[number](as_pairs(given[rows])))
        return as_pairs(moved)

    def straight(self, xy: Array) -> Array:
        """At each position, the length of a line that cannot bend by half the tolerance."""
        columns, rows = self._locate(xy)[0].T
        return self._straight[rows, columns]

    def _locate(self, xy: Array) -> tuple[Array, Array, Array]:
        """Each position's block and square, and the count in each square, fitted if need be."""
        blocks = as_pairs(as_complex(xy) - complex(*self._origin)) * (_BLOCKS / self.side)
        blocks = np.fmin(np.fmax(blocks, 0), len(self._straight) - 1).astype(np.int16)
        numbers = blocks[:, 1] // _BLOCKS * _ACROSS + blocks[:, 0] // _BLOCKS
        counts = np.bincount(numbers)
        wanted = np.flatnonzero(counts).tolist()
        if not all(number in self._squares for number in wanted):
            with self._lock:
                new = [number for number in wanted if number not in self._squares]
                self._squares.update(zip(new, in_threads(self._fit, new, self._feedback)))
        return blocks, numbers, counts

    @np.errstate(all="ignore")
    def _fit(self, number: int, feedback: Feedback) -> Lattice:
        """A square's lattice. Its straight lengths are noted too."""
        row, column = divmod(number, _ACROSS)
        low = self._origin + self.side * np.array([column, row])
        square, block = Bounds.between(low, low + self.side), self.side / _BLOCKS
        pins = self._pins[((self._pins >= low) & (self._pins <= square.high)).all(axis=1)]
        tolerances = self._tolerance * self._stretches(square)

        def allowed(xy: Array, _rough: Mapping) -> Array:
            columns, rows = ((xy - low) / block).astype(int).clip(0, _BLOCKS - 1).T
            return self._share * tolerances[rows, columns, None]

        lattice = Lattice.fit(
            self._mapping,
            square,
            allowed,
            probes=pins,
            budget=_BUDGET,
            first_cells=_FIRST_CELLS,
            feedback=feedback,
        ).pinned(pins)
        # A line of length L strays by no more than L² / 8 times the second derivative.
        straight = np.sqrt(4 * tolerances / _bends(lattice, low[0] + block * np.arange(_BLOCKS)))
        place = self._straight[row * _BLOCKS :, column * _BLOCKS :]
        place[:_BLOCKS, :_BLOCKS] = np.nan_to_num(np.minimum(straight, block))
        # An island of answers may lie between nodes that have none.
        exact = lattice.exact | np.isnan(lattice.nodes[0, 1:-1, 1:-1])
        return replace(lattice, mapping=self._remembered, exact=exact)

    def _stretches(self, square: Bounds) -> Array:
        """For each block, the least length in the answers that a unit of the tolerance makes."""
        if self._of_output:
            return np.ones((_BLOCKS, _BLOCKS))
        side = _BLOCKS + 1
        corners = self._mapping(grid_over(square, side, side)).reshape(side, side, 2)
        edges = np.stack([np.diff(corners[:-1], axis=1), np.diff(corners[:, :-1], axis=0)], -1)
        least = least_stretch(edges.reshape(-1, 2, 2)) * _BLOCKS / self.side
        least[np.isnan(least)] = np.nan_to_num(np.fmin.reduce(least))
        return least.reshape(_BLOCKS, _BLOCKS)


def _bends(lattice: Lattice, starts: Array) -> Array:
    """A bound on the second derivative in each block of a square lattice; NaN if there is none.

    The columns of blocks begin at the positions `starts`, and the rows lie alike.
    """
    nodes, spacing = lattice.nodes, lattice.spacing[0]
    across, down = np.diff(nodes, axis=2), np.diff(nodes, axis=1)
    firsts = np.rint((starts - lattice.origin[0]) / spacing).astype(int)

    def largest(values: Array) -> Array:
        return np.maximum.reduceat(np.maximum.reduceat(values, firsts, axis=-1), firsts, axis=-2)

    xx, yy, xy = (
        np.hypot(*largest(np.abs(np.diff(slopes, axis=axis))))
        for slopes, axis in ((across[:, 1:-1], 2), (down[..., 1:-1], 1), (across[:, 1:, 1:], 1))
    )
    exact = largest(lattice.exact[1:-1, 1:-1])
    return np.where(exact, np.nan, (np.maximum(xx, yy) + xy) / spacing**2)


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
