"""The step of a printed grid, and the crossings that show it most clearly.

Every place that looks like an upright cross is a mark. For each round step, the best mark near
each node is taken. A grid's marks all lie off their nodes in one smooth way; others lie anywhere.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..base.arrays import Array, lengths
from ..base.chance import surprise
from ..base.feedback import Feedback
from ..base.threads import in_threads
from .grid_view import GridView
from .lines import saturated

_LONGEST = 2600  # values along the picture that is searched
_ARMS = 0.005, 0.025  # of the map's size: a printed cross's arm, and a stretch of a line
_REACHES = 0.006, 0.025  # of the map's size: how far a rough model may put a node from its crossing
_MOST_REACH = 0.3  # of a cell
_CELLS = 1.4, 130  # along the map's longer side
_BLOCK, _MOST_MARKS = 6, 20_000
_SURPRISE = 9.0  # -log10 of the chance; some hundred lattices are tried
_ON_A_LINE = 0.2  # the share of hits by chance, among nodes that lie on one line of a grid
_TRIALS = 120
_DECIMAL = 1, 2, 2.5, 4, 5
_SIXTIETHS = 1, 2, 2.5, 3, 4, 5, 6, 7.5, 10, 12, 15, 20, 30, 36


@dataclass(frozen=True, eq=False)
class Seeds:
    step: Array  # (2,) in the grid's units
    nodes: Array  # (n, 2) whole numbers of steps
    pixels: Array  # (n, 2) where they were seen
    arm: float  # pixels, of the crosses that showed them
    merit: float


@dataclass(frozen=True, eq=False)
class Marks:
    places: Array  # (n, 2), the clearest first
    arm: float  # pixels
    tolerance: float  # pixels, within which a mark agrees with the others


def find_seeds(view: GridView, steps: list[Array], feedback: Feedback) -> Seeds | None:
    """Those of the likeliest of the (2,) `steps`. None if none shows more than chance would."""
    picture, units = view.picture(_LONGEST)
    ridges = in_threads(
        lambda each, _: _ridge_sums(each), (picture, picture.T), feedback.part(0, 0)
    )

    def search(share: float, feedback: Feedback) -> list[Seeds]:
        marks, found = _marks(view, ridges, units, share * view.size), []
        for step, reach in product(steps, _REACHES):
            feedback.step(0)
            found.append(_seeds(view, marks, step, reach * view.size))
        return list(filter(None, found))

    found = [seeds for some in in_threads(search, _ARMS, feedback) for seeds in some]
    # Where the lines run on, longer stretches of them are measured more surely.
    return max(found, key=lambda seeds: seeds.merit * seeds.arm**0.1, default=None)


def round_steps(view: GridView, degrees: bool) -> list[Array]:
    """Each (2,) step that a map of this size could be printed with."""

    def sizes(axis: int) -> Iterator[float]:
        values = {size * 10.0**power for size in _DECIMAL for power in range(-4, 7)}
        if degrees:
            values |= {size / 60**power for size in _SIXTIETHS for power in range(3)}
        for size in {round(value, 12): value for value in values}.values():
            if _CELLS[0] < view.size / (size * view.scale[axis]) < _CELLS[1]:
                yield size

    # Away from the equator, meridians are often drawn farther apart than parallels.
    ratios = (1, 1.5, 2, 3) if degrees else (1,)
    pairs = product(sorted(sizes(0)), sorted(sizes(1)))
    return [np.array(pair) for pair in pairs if round(pair[0] / pair[1], 6) in ratios]


def _ridge_sums(picture: Array) -> Array:
    """Running sums, along each row, of how much a thin dark line runs there."""
    ridge = np.zeros(picture.shape, np.float32)
    ridge[2:-2] = saturated((picture[:-4] + picture[4:]) / 2 - picture[2:-2])
    return ridge.cumsum(axis=1)


def _marks(view: GridView, ridges: list[Array], units: Array, arm: float) -> Marks:
    """The best place in each small block, by the fainter of the two lines that cross there."""
    pixel = units * view.scale
    means = []
    for sums, length in zip(ridges, np.maximum(arm / pixel, 4).astype(int)):
        mean = np.zeros_like(sums)
        mean[:, length:-length] = (sums[:, 2 * length :] - sums[:, : -2 * length]) / (2 * length)
        means.append(mean)
    rows, columns = (size // _BLOCK for size in means[0].shape)
    crosses = np.minimum(means[0], means[1].T)[: rows * _BLOCK, : columns * _BLOCK]
    blocks = crosses.reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2).reshape(-1, _BLOCK**2)
    within = blocks.argmax(axis=1)
    strengths = blocks[np.arange(len(blocks)), within]
    best = np.argsort(-strengths)[:_MOST_MARKS]
    best = best[strengths[best] > 0.03]
    row, column = np.multiply(np.divmod(best, columns), _BLOCK) + np.divmod(within[best], _BLOCK)
    places = view.bounds.low + np.column_stack([column, row]) * units
    return Marks(places, arm, max(1.5 * pixel.max(), 0.001 * view.size))


def _seeds(view: GridView, marks: Marks, step: Array, reach: float) -> Seeds | None:
    cell = step * view.scale
    window = np.minimum(reach, _MOST_REACH * cell)
    nodes = np.rint(marks.places / step)
    shifts = (marks.places / step - nodes) * cell
    near = np.flatnonzero((np.abs(shifts) < window).all(axis=1))
    near = near[np.unique(nodes[near] @ [1, 1j], return_index=True)[1]]
    if len(near) < 4:
        return None
    nodes, shifts = nodes[near], shifts[near]
    tolerance = min(marks.tolerance, window.min() / 4)
    hits, spent = _agreeing(nodes, shifts, tolerance)
    luck = np.pi * tolerance**2 / (4 * window.prod())
    if hits.sum() < 4 or surprise(np.sort(hits)[:-spent], luck) < _SURPRISE:
        return None
    merit = _merit(int(hits.sum()), int((np.ptp(nodes[hits], axis=0) + 1).prod()))
    pixels = view.pixels(marks.places[near][hits])
    return Seeds(step, nodes[hits].astype(int), pixels, marks.arm, merit) if merit else None


def _merit(hits: int, nodes: int) -> float:
    """The log-likelihood of a grid with this share of clear crossings, over that of none.

    A multiple of the true step has fewer hits, and a fraction of it has a smaller share.
    """
    share = hits / (nodes + 1)
    odds = np.log([share / _ON_A_LINE, (1 - share) / (1 - _ON_A_LINE)])
    return float(odds @ [hits, nodes - hits]) if share > _ON_A_LINE else 0


def _agreeing(nodes: Array, shifts: Array, tolerance: float) -> tuple[Array, int]:
    """The most shifts that one affine field explains, and how many of them it took to fix it."""
    terms, random = (
        np.column_stack([np.ones(len(nodes)), nodes - nodes[0]]),
        np.random.default_rng(0),
    )
    jury = random.permutation(len(nodes))[:300]
    trios = random.integers(len(nodes), size=(_TRIALS, 3))
    trios = trios[np.abs(np.linalg.det(terms[trios])) > 0.5]
    fields = np.linalg.solve(terms[trios], shifts[trios])
    plain = np.pad(shifts[jury[:30], None], ((0, 0), (0, 2), (0, 0)))
    fields, spent = np.vstack([plain, fields]), np.repeat([1, 3], [len(plain), len(fields)])
    counts = (lengths(terms[jury] @ fields - shifts[jury]) < tolerance).sum(axis=1)
    best = int((counts - spent).argmax())
    return lengths(terms @ fields[best] - shifts) < tolerance, int(spent[best])
