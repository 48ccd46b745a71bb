"""Each crossing of a grid, measured where its neighbours say that it should be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, lengths, solve_pairs
from ..base.feedback import Feedback
from .grid_search import Seeds
from .grid_view import GridView
from .lines import saturated

_SAMPLES = 32  # along an arm
_ROUNDS = 40
_BATCH = 100  # crossings, whose samples stay in the processor's cache
_FAINTEST = 0.4  # of a usual arm's ink
_STRAY = 5  # times the usual distance from where its neighbours put a crossing


@dataclass(frozen=True, eq=False)
class Crossings:
    """The lattice's nodes that lie on the map."""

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
    rough, cell = view.pixels(places), float((seeds.step * view.scale).min())
    probes = 0.002 * view.size / view.scale * np.eye(2)
    slopes = np.stack([view.pixels(places + s) - view.pixels(places - s) for s in probes], axis=-1)
    slopes *= seeds.step / (2 * probes.diagonal())  # pixels for a step along each axis
    shifts = np.full(places.shape, np.nan)
    at = tuple((seeds.nodes - first.astype(int)).clip(0, np.array(places.shape[:2]) - 1).T)
    shifts[at] = seeds.pixels - rough[at]
    arm = max(min(seeds.arm, 0.45 * cell), 4 * view.scan.step)
    reach = np.clip(0.03 * cell, 3 * view.scan.step, max(0.005 * view.size, 3 * view.scan.step))
    tried_at, measured, usual = np.full(places.shape, np.inf), np.full(places.shape, np.nan), 0.0
    for done in range(_ROUNDS):
        feedback.step(1 - 0.7**done)
        known = np.isfinite(shifts[..., 0])
        shift, bend = _from_neighbours(shifts)
        expected = rough + shift
        on_map = view.on_map(expected.reshape(-1, 2)).reshape(known.shape)
        due = on_map & _near(known) & np.isfinite(slopes).all(axis=(2, 3))
        # A node is tried again once its neighbours put it elsewhere.
        due &= (~known | (done == 0)) & (lengths(expected - tried_at) > reach / 2)
        if not due.any():
            break
        centres = np.where(known[..., None], rough + shifts, expected)
        tried_at[due] = centres[due]
        positions, inks = _measured(view, centres[due], (slopes + bend)[due], arm, reach)
        usual = usual or float(np.median(inks[known[due]]) if known[due].any() else 1)
        measured[due] = _crossing(centres[due], positions, inks, (slopes + bend)[due], usual, view)
        shifts = _without_strays(measured - rough, view.scan.step)
    return Crossings(places[on_map], expected[on_map], (rough + shifts)[on_map])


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


def _measured(
    view: GridView, centres: Array, slopes: Array, arm: float, reach: float
) -> tuple[Array, Array]:
    """(n, 2 lines, 2 arms): how many pixels to its left each arm's line lies, and its ink."""
    scan = view.scan
    width = int(np.clip(round(view.size / scan.step / 1300), 2, 4))  # values, to the paper beside
    offsets = scan.step * np.arange(-(half := int(reach / scan.step) + 2 * width), half + 1)
    along = arm * np.outer([-1, 1], np.linspace(0.1, 1, _SAMPLES))
    ways = (slopes / lengths(slopes.swapaxes(1, 2))[:, None]).swapaxes(1, 2) @ [1, 1j]
    around = along[:, None] + 1j * offsets[:, None]
    profiles = []
    for start in range(0, len(centres), _BATCH):
        rows = slice(start, start + _BATCH)
        at = (centres[rows] @ [1, 1j])[:, None, None, None, None] + ways[
            rows, :, None, None, None
        ] * around
        values = scan.at(at.real, at.imag)
        before, here, after = (
            values[..., n : len(offsets) - 2 * width + n, :] for n in (0, width, 2 * width)
        )
        profiles.append(np.nan_to_num(saturated(((before + after) / 2 - here) / 2)).mean(axis=-1))
    ridges, offsets = np.concatenate(profiles), offsets[width:-width]
    # The line is where both arms show it, and as near to the middle as may be.
    both = ridges.sum(axis=2)[..., width:-width] * (1 - 0.5 * (offsets[width:-width] / reach) ** 2)
    near = both.argmax(axis=-1)[..., None, None] + np.arange(2 * width + 1)
    ink = np.take_along_axis(ridges, near, axis=-1)
    weights = np.maximum(ink - 0.2 * ink.max(axis=-1, keepdims=True), 1e-9)
    return (weights * offsets[near]).sum(axis=-1) / weights.sum(axis=-1), ink.max(axis=-1)


def _crossing(
    centres: Array, positions: Array, inks: Array, slopes: Array, usual: float, view: GridView
) -> Array:
    """(n, 2) pixels where the lines meet. NaN unless three arms show, and opposite ones agree."""
    clear = inks > _FAINTEST * usual
    apart = np.abs(positions[..., 0] - positions[..., 1]) * clear.all(axis=2)
    sound = (clear.sum(axis=(1, 2)) >= 3) & (apart < 1.5 * view.scan.step).all(axis=1)
    offsets = (positions * clear).sum(axis=2) / np.maximum(clear.sum(axis=2), 1)
    ways = (slopes / lengths(slopes.swapaxes(1, 2))[:, None]).swapaxes(1, 2)
    moved = solve_pairs(ways[..., ::-1] * [-1, 1], offsets)
    return np.where(sound[:, None], centres + moved, np.nan)
