"""Each crossing of a grid, measured where its neighbours say that it should be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, lengths
from ..base.feedback import Feedback
from .arms import Ruler
from .grid_search import Seeds
from .grid_view import GridView

_ROUNDS = 40
_FAINTEST = 0.4  # of a usual arm's ink
_CHANCE = 0.15  # that a map's own detail passes for an arm
_CONTROLS = 60
_STRAY = 5  # times the usual distance from where its neighbours put a crossing


@dataclass(frozen=True, eq=False)
class Crossings:
    """The lattice's nodes that lie on the map."""

    step: Array  # (2,)
    places: Array  # (n, 2)
    expected: Array  # (n, 2) pixels, by the other crossings
    pixels: Array  # (n, 2) as measured; NaN for one that was left out

    @property
    def found(self) -> Array:
        return np.isfinite(self.pixels[:, 0])


def grow(view: GridView, seeds: Seeds, feedback: Feedback) -> Crossings:
    """Measure the seeds, and then ever farther nodes, each as its neighbours predict it."""
    first, last = np.ceil(view.bounds.low / seeds.step), np.floor(view.bounds.high / seeds.step)
    axes = (np.arange(low, high + 1) for low, high in zip(first, last))
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) * seeds.step
    rough, slopes = view.pixels(places), view.slopes(places) * seeds.step
    shifts = np.full(places.shape, np.nan)
    at = tuple((seeds.nodes - first.astype(int)).clip(0, np.array(places.shape[:2]) - 1).T)
    shifts[at] = seeds.pixels - rough[at]
    ruler = Ruler.of(view.scan, view.size, float((seeds.step * view.scale).min()), seeds.arm)
    faintest = _faintest(ruler, seeds.pixels, slopes[at])
    tried_at, measured = np.full(places.shape, np.inf), np.full(places.shape, np.nan)
    for done in range(_ROUNDS):
        feedback.step(1 - 0.7**done)
        known = np.isfinite(shifts[..., 0])
        shift, bend = _from_neighbours(shifts)
        expected = rough + shift
        on_map = _clear_of_frame(*view.on_map(expected, ruler.reach + 2 * view.scan.step))
        due = on_map & _near(known) & np.isfinite(slopes).all(axis=(2, 3))
        # A node is tried again once its neighbours put it elsewhere.
        due &= (~known | (done == 0)) & (lengths(expected - tried_at) > ruler.reach / 2)
        if not due.any():
            break
        tried_at[due] = np.where(known[..., None], rough + shifts, expected)[due]
        measured[due] = ruler.crossings(tried_at[due], (slopes + bend)[due], faintest)
        shifts = _without_strays(measured - rough, view.scan.step)
    return Crossings(seeds.step, places[on_map], expected[on_map], (rough + shifts)[on_map])


def _faintest(ruler: Ruler, pixels: Array, slopes: Array) -> float:
    """The least ink of an arm, by what shows at the seeds and at places between them."""
    rng = np.random.default_rng(0)
    some = rng.integers(len(pixels), size=_CONTROLS)
    pixels, slopes = pixels[some], np.nan_to_num(slopes[some], nan=1)
    inwards = np.sign(np.einsum("nij,ni->nj", slopes, pixels.mean(axis=0) - pixels) + 1e-9)
    between = pixels + (slopes @ (inwards * rng.uniform(0.3, 0.7, pixels.shape))[..., None])[..., 0]
    on_lines, elsewhere = (ruler.arms(at, slopes)[1] for at in (pixels, between))
    return float(max(_FAINTEST * np.quantile(on_lines, 0.35), np.quantile(elsewhere, 1 - _CHANCE)))


def _clear_of_frame(on_map: Array, at_edge: Array) -> Array:
    """The neatline would be taken for a line that runs close beside it, unless it is that line."""
    counts = [(on_map.sum(axis=axis), at_edge.sum(axis=axis)) for axis in (1, 0)]
    rows, columns = ((edge > 0.8 * all_) & (all_ > all_.max() / 2) for all_, edge in counts)
    cut_along_grid = rows.sum() + columns.sum() >= 2
    return np.asarray(on_map & (~at_edge | (cut_along_grid & (rows[:, None] | columns))))


def _near(known: Array) -> Array:
    """The nodes within three steps of a known one."""
    rows, columns = (np.abs(np.subtract.outer(*[np.arange(n)] * 2)) <= 3 for n in known.shape)
    return np.asarray(rows @ known.astype(float) @ columns > 0)


def _from_neighbours(shifts: Array) -> tuple[Array, Array]:
    """Each node's shift and its (2, 2) slopes, by a plane through the other nodes near it."""
    known = np.isfinite(shifts[..., 0])
    gaps = [np.subtract.outer(*[np.arange(n)] * 2).T for n in known.shape]
    kernels = [[gap**power / (1 + gap**2 / 2) ** 3 for power in range(3)] for gap in gaps]

    def moment(values: Array, across: int, up: int) -> Array:
        total = kernels[0][across] @ values @ kernels[1][up].T
        return np.asarray(total - values * (across == up == 0))

    powers, weights = ((0, 0), (1, 0), (0, 1)), known.astype(float)
    normal = np.array([[moment(weights, a + c, b + d) for a, b in powers] for c, d in powers])
    values = np.moveaxis(np.nan_to_num(shifts), -1, 0)
    sums = np.array([[moment(each, *power) for each in values] for power in powers])
    normal, sums = (np.moveaxis(each, (0, 1), (2, 3)) for each in (normal, sums))
    normal += (np.abs(normal[..., :1, :1]) + 1e-30) * np.diag([1e-9, 0.01, 0.01])  # no wild slopes
    planes = np.linalg.solve(normal, sums)
    return planes[..., 0, :], planes[..., 1:, :].swapaxes(-1, -2)


def _without_strays(shifts: Array, pixel: float) -> Array:
    """NaN for crossings that their neighbours contradict, such as those of a road."""
    shifts = shifts.copy()
    for _ in range(6):
        misses = np.nan_to_num(lengths(shifts - _from_neighbours(shifts)[0]))
        if not misses.any():
            break
        limit = max(_STRAY * np.median(misses[misses > 0]), pixel)
        shifts[misses > max(limit, misses.max() / 3)] = np.nan
    return shifts
