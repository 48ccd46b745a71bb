"""How a correction behaves beyond the outermost control points."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, Mapping

_ANGLES = np.arange(16) * np.pi / 8


@dataclass(frozen=True, eq=False)
class Hull:
    """A rounded polygon around the points."""

    centre: Array
    normals: Array  # (2, 16): of its sides, each over its distance from the centre
    power: int = 16  # a power of two: the higher, the sharper the corners

    @classmethod
    def around(cls, points: Array) -> Hull:
        centre = points.mean(axis=0)
        _, sizes, axes = np.linalg.svd(points - centre, full_matrices=False)
        normals = (axes.T / sizes) @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
        hull = cls(centre, normals / ((points - centre) @ normals).max(axis=0))
        return replace(hull, normals=hull.normals / hull.radii(points).max())

    @classmethod
    def disc(cls, centre: Array, radius: float) -> Hull:
        # Squared, the positive parts along four axes at right angles sum to the squared distance.
        return cls(centre, np.hstack([np.eye(2), -np.eye(2)]) / radius, power=2)

    def radii(self, xy: Array) -> Array:
        """0 at the centre, 1 on the outline, 2 twice as far: the `power`-norm over the sides."""
        beyond = np.maximum(self.normals.T @ (xy - self.centre).T, 0)
        for _ in range(self.power.bit_length() - 1):
            beyond *= beyond
        return beyond.sum(axis=0) ** (1 / self.power)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A weighted mean of members, restrained outside the hull.

    There the others hand over to the first member, and positions are drawn back towards the hull,
    so that the correction levels off within `reach` of its radii, however far away it is asked.
    """

    members: tuple[Mapping, ...]
    weights: Array
    hull: Hull
    reach: float
    handover: float = 0.3  # from this far outside, in the hull's radii, the first member is alone

    def __call__(self, source: Array) -> Array:
        radii = np.maximum(self.hull.radii(source), 1)[:, None]
        drawn_back = 1 + self.reach * np.tanh((radii - 1) / self.reach)
        source = source + (source - self.hull.centre) * (drawn_back / radii - 1)
        outside = np.minimum((radii - 1) / self.handover, 1)
        say = 1 - outside**3 * (10 + outside * (6 * outside - 15))
        total = self.members[0](source)
        near = np.flatnonzero(say > 0)
        first, source, say = total[near], source[near], say[near]
        for member, weight in zip(self.members[1:], self.weights[1:]):
            total[near] += weight * say * (member(source) - first)
        return total
