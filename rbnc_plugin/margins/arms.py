"""Where two printed lines cross, to a fraction of a pixel, by the four arms round that place."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, lengths, solve_pairs
from ..base.threads import in_order
from .lines import saturated
from .scan import Scan

_SAMPLES = 24  # along an arm
_BATCH = 50  # crossings, whose samples stay in the processor's cache
_KINK = 1.5  # values of the scan between two opposite arms: more is a fold, or another line


@dataclass(frozen=True, eq=False)
class Ruler:
    """Lengths are in pixels. *Slopes* are (n, 2, 2), and their columns run along the two lines."""

    scan: Scan
    arm: float  # the length of each
    reach: float  # how far from its expected place a line is looked for
    beside: int  # values of the scan, from a line's middle to the paper beside it

    @classmethod
    def of(cls, scan: Scan, size: float, cell: float, arm: float) -> Ruler:
        """For a map with a longer side of `size`, whose lines are `cell` apart."""
        reach = max(min(0.03 * cell, 0.005 * size), 3 * scan.step)
        beside = int(np.clip(round(size / scan.step / 1300), 2, 4))
        return cls(scan, max(min(arm, 0.45 * cell), 4 * scan.step), reach, beside)

    def crossings(self, centres: Array, slopes: Array, faintest: float) -> Array:
        """(n, 2) pixels. NaN unless three arms show, and the opposite ones agree."""
        positions, inks = self.arms(centres, slopes)
        clear = inks > faintest
        kinks = np.abs(positions[..., 0] - positions[..., 1]) * clear.all(axis=2)
        sound = (clear.sum(axis=(1, 2)) >= 3) & (kinks < _KINK * self.scan.step).all(axis=1)
        offsets = (positions * clear).sum(axis=2) / np.maximum(clear.sum(axis=2), 1)
        moved = solve_pairs(_directions(slopes)[..., ::-1] * [-1, 1], offsets)
        return np.where(sound[:, None], centres + moved, np.nan)

    def arms(self, centres: Array, slopes: Array) -> tuple[Array, Array]:
        """(n, 2 lines, 2 arms): how far to the side each arm lies, and its ink from 0 to 1."""
        beside, ways = self.beside, _directions(slopes)
        half = int(self.reach / self.scan.step) + 2 * beside
        offsets = self.scan.step * np.arange(-half, half + 1)
        along = self.arm * np.outer([-1, 1], np.linspace(0.1, 1, _SAMPLES))[:, None]

        def profiles(start: int) -> Array:
            rows = slice(start, start + _BATCH)
            (x, y), (dx, dy) = (
                np.moveaxis(each, -1, 0)[..., None, None, None].astype(np.float32)
                for each in (centres[rows, None], ways[rows])
            )
            on, off = along.astype(np.float32), offsets[:, None].astype(np.float32)
            values = self.scan.at((x + dx * on) - dy * off, (y + dy * on) + dx * off)
            sides = (values[..., : -2 * beside, :] + values[..., 2 * beside :, :]) / 2
            ridges = saturated((sides - values[..., beside:-beside, :]) / 2)
            return np.nan_to_num(ridges).mean(axis=-1)

        ridges = np.concatenate(list(in_order(profiles, range(0, len(centres), _BATCH))))
        offsets, inner = offsets[beside:-beside], slice(beside, -beside)
        # The line is where both arms show it, and as near to the middle as may be.
        both = ridges.sum(axis=2)[..., inner] * (1 - 0.5 * (offsets[inner] / self.reach) ** 2)
        near = both.argmax(axis=-1)[..., None, None] + np.arange(2 * beside + 1)
        ink = np.take_along_axis(ridges, near, axis=-1)
        weights = np.maximum(ink - 0.2 * ink.max(axis=-1, keepdims=True), 1e-9)
        return (weights * offsets[near]).sum(axis=-1) / weights.sum(axis=-1), ink.max(axis=-1)


def _directions(slopes: Array) -> Array:
    """(n, 2 lines, 2): unit vectors."""
    rows = slopes.swapaxes(1, 2)
    return rows / lengths(rows)[..., None]
