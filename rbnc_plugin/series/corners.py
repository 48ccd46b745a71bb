"""Ties from the masks of adjoining sheets: at their common corners, and along the edge between."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, determinants, lengths
from ..engine.accuracy import radius_95
from ..model.model import Model

TIES_AN_EDGE = 9
SHARPEST = np.cos(np.radians(45))  # a corner turns by more
ARM = 0.02  # of the ring's length: the stretch on either side over which a turn is measured
DRAWN_TO = 3  # pixels, to which a mask follows the neatline
FURTHEST = 0.015  # of the ring's length: however uncertain, corners further apart are not the same


@dataclass(frozen=True, eq=False)
class Ring:
    """A mask's longest ring, with each vertex's distance along it."""

    vertices: Array  # closed
    distances: Array

    @classmethod
    def of(cls, vertices: Array) -> Ring:
        closed = np.vstack([vertices, vertices[:1]])
        return cls(closed, np.append(0, np.cumsum(lengths(np.diff(closed, axis=0)))))

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    def at(self, distances: Array) -> Array:
        wrapped = distances % self.length
        return np.column_stack([np.interp(wrapped, self.distances, xs) for xs in self.vertices.T])

    def corners(self) -> Array:
        """Their distances along the ring. Of a rounded or ragged one, the sharpest vertex."""
        along, arm = self.distances[:-1], ARM * self.length
        before = self.vertices[:-1] - self.at(along - arm)
        after = self.at(along + arm) - self.vertices[:-1]
        cosines = (before * after).sum(axis=1) / (lengths(before) * lengths(after) + 1e-300)
        found: list[float] = []
        for index in np.argsort(cosines)[: (cosines < SHARPEST).sum()]:
            apart = np.abs(np.subtract(found, along[index]))
            if (np.minimum(apart, self.length - apart) > arm).all():
                found.append(along[index])
        return np.sort(found)

    def edges(self) -> list[Array]:
        """Evenly spaced positions from each corner to the next.

        An edge that ends in a corner pointing inwards goes round a legend, and is no seam.
        """
        corners, arm = self.corners(), ARM * self.length
        before, here, after = (self.at(corners + step) for step in (-arm, 0, arm))
        turns = determinants(np.stack([here - before, after - here], axis=1))
        centred = self.vertices - self.vertices[0]
        outward = turns * determinants(np.stack([centred[:-1], centred[1:]], axis=1)).sum() > 0
        ends, seams = (
            np.append(corners[1:], corners[:1] + self.length),
            outward & np.roll(outward, -1),
        )
        return [
            self.at(np.linspace(*both, TIES_AN_EDGE)) for both in zip(corners[seams], ends[seams])
        ]


def edge_ties(first: Model, second: Model) -> tuple[Array, Array]:
    """Each sheet's (k, 2) positions of the ties, on edges that meet within the errors."""
    pairs = [np.zeros((2, 0, 2))]
    if first.frame.mask and second.frame.mask:
        ours, theirs = (
            max(map(Ring.of, mask.rings), key=lambda ring: ring.length)
            for mask in (first.frame.mask, second.frame.mask)
        )
        furthest = FURTHEST * ours.length * first.ground_scale
        others = [(edge, second.forward(edge)) for edge in theirs.edges()]
        others += [(edge[::-1], landed[::-1]) for edge, landed in others]
        for edge in ours.edges():
            for other, landed in others:
                gaps = lengths(first.residuals_at(edge, landed))
                if (gaps < furthest).all() and (
                    gaps < 1.5 * np.hypot(_doubt(first, edge), _doubt(second, other))
                ).all():
                    pairs.append(np.array([edge, other]))
    on_first, on_second = np.concatenate(pairs, axis=1)
    return on_first, on_second


def _doubt(model: Model, source: Array) -> Array:
    """How far on the ground the model may put a position on its mask from the truth."""
    drawn = DRAWN_TO * (model.frame.pixel_size or 0) * model.ground_scale
    return np.hypot(np.nan_to_num(radius_95(model.covariance(source)), nan=np.inf), drawn)
