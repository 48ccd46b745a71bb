"""The test against chance: do more cells peak where a guide puts them than luck would explain?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..base.arrays import Array, lengths
from ..base.chance import surprise
from .cells import Cells

_NEAR = 2.0  # pixels of the overlay between a cell's peak and the guide, for a hit
_MIDDLE = 0.4  # share of the overlap's cells: those farthest from its edge
_NEEDED, _NEEDED_IN_MIDDLE = 10.0, (3.0, 7.0)


@dataclass(frozen=True)
class Evidence:
    """Each is -log10 of the probability that unrelated rasters score as many hits."""

    whole: float = 0
    middle: float = 0  # map sheets of one series agree in their frame and legend, but not here

    @classmethod
    def of(cls, cells: Cells, shifts: Array | float = 0) -> Evidence:
        """For the guide of the cells' overlay, moved by (n, 2) `shifts`."""
        hits = lengths(cells.peaks() - shifts) <= _NEAR
        luck = np.pi * _NEAR**2 / cells.surfaces.shape[1] ** 2
        filled = np.pad(ndimage.binary_fill_holes(cells.covered), 1)
        depth = ndimage.distance_transform_edt(filled)[1:-1, 1:-1]
        least = np.quantile(depth[cells.covered], 1 - _MIDDLE) if len(cells) else 0
        inner = depth[tuple(cells.index.T)] > min(least, depth.max() - 0.01)
        return cls(surprise(hits, luck), surprise(hits[inner], luck))

    @property
    def slight(self) -> bool:
        """Enough to tell the place, perhaps, but not to bend a model."""
        return self.whole < 1.5 * _NEEDED

    def joined(self, other: Evidence) -> Evidence:
        """The better of two tests of one guide."""
        return Evidence(max(self.whole, other.whole), max(self.middle, other.middle))


@dataclass
class ChanceTest:
    """Judges the evidence for each guide that is tried on one pair of rasters."""

    framed: bool = True  # the two could share a printed frame
    saw_frame: bool = False  # under some guide, much agreed and the middle did not

    def passes(self, evidence: Evidence) -> bool:
        if not self.framed:
            return evidence.whole >= _NEEDED
        self.saw_frame |= evidence.whole > 2 * _NEEDED and evidence.middle < 1.5
        # A frame passes the first test under many guides, so the middle gets many chances.
        least, most = _NEEDED_IN_MIDDLE
        needed = most if self.saw_frame else min(max(evidence.whole / 8, least), most)
        return evidence.whole >= _NEEDED and evidence.middle >= needed
