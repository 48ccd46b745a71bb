"""The equations that keep the ground smooth: a thin plate's second differences."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from .flight import Flight
from .ground import CORNERS

_USUAL = 0.05  # change of the ground's slope from one cell to the next
_KINDS = (  # each one's nodes, as steps from the first, and their factors
    (np.array([[0, 0], [1, 0], [2, 0], [0, 0]]), np.array([1, -2, 1, 0])),
    (np.array([[0, 0], [0, 1], [0, 2], [0, 0]]), np.array([1, -2, 1, 0])),
    (CORNERS, np.sqrt(2) * np.array([1, -1, -1, 1])),
)


@dataclass(frozen=True, eq=False)
class Bends:
    """Each counts in the height of a camera above it. In metres, they would shrink the flight."""

    nodes: Array  # (k, 4)
    factors: Array  # (k, 4): they give deviations, once divided by that height
    owners: Array  # (k,): that camera
    offsets: Array  # (k,): with which that height is the flight's usual one at the start

    @classmethod
    def of(cls, flight: Flight) -> Bends:
        ground, height = flight.ground, np.median(np.abs(flight.heights))
        places, found = np.argwhere(ground.numbers >= 0)[:, None], []
        for steps, factors in _KINDS:
            nodes = ground.numbers_at(places + steps)
            nodes = nodes[(nodes >= 0).all(axis=1)]
            found.append((nodes, np.broadcast_to(factors, nodes.shape)))
        nodes, factors = map(np.concatenate, zip(*found))
        owners = ground.owners[nodes[:, 0]]
        offsets = height - flight.poses[owners, 5] + ground.heights[nodes].mean(axis=1)
        return cls(nodes, factors * height / (_USUAL * ground.cell), owners, offsets)

    def columns(self, flight: Flight) -> Array:
        """(k, 5): the unknowns that each depends on."""
        number = flight.numbered()
        return np.column_stack([number.ground.heights[self.nodes], number.poses[self.owners, 5]])

    def __call__(self, flight: Flight) -> Array:
        """(k, 1) deviations."""
        bends = (flight.ground.heights[self.nodes] * self.factors).sum(axis=1, keepdims=True)
        return bends / self._heights(flight)

    def design(self, flight: Flight) -> Array:
        """(k, 1, 5)."""
        bends = self(flight)
        return (np.hstack([self.factors + bends / 4, -bends]) / self._heights(flight))[:, None]

    def _heights(self, flight: Flight) -> Array:
        below = flight.ground.heights[self.nodes].mean(axis=1)
        return (flight.poses[self.owners, 5] - below + self.offsets)[:, None]
