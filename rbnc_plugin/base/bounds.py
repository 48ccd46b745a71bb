"""Boxes that are square to the axes, and grids over them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .arrays import Array


class Bounds(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def between(cls, low: Array, high: Array) -> Bounds:
        return cls(*map(float, (*low, *high)))

    @property
    def low(self) -> Array:
        return np.array(self[:2], float)

    @property
    def high(self) -> Array:
        return np.array(self[2:], float)

    @property
    def corners(self) -> Array:
        """(2, 2): `low` and `high`."""
        return np.array([self.low, self.high])

    @property
    def ring(self) -> Array:
        """(4, 2): all its corners, anticlockwise."""
        return np.array(self, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]

    @property
    def middle(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def size(self) -> Array:
        """The width and the height."""
        return self.high - self.low

    def padded(self, share: float) -> Bounds:
        """With a margin all round: this share of the width, and of the height."""
        return self.widened(share * self.size)

    def widened(self, margin: float | Array) -> Bounds:
        """With a margin of this width all round."""
        return Bounds.between(self.low - margin, self.high + margin)


def bounds_of(points: Array) -> Bounds:
    """The bounding box of (n, 2) points."""
    return Bounds.between(points.min(axis=0), points.max(axis=0))


def grid_over(bounds: tuple[float, float, float, float], columns: int, rows: int) -> Array:
    """(rows * columns, 2) evenly spaced points, row by row from the bottom, edges included."""
    left, bottom, right, top = bounds
    x, y = np.meshgrid(np.linspace(left, right, columns), np.linspace(bottom, top, rows))
    return np.column_stack([x.ravel(), y.ravel()])


def cell_counts(bounds: Bounds, total: int) -> tuple[int, int]:
    """The columns and rows of about `total` squarish cells over a box."""
    width, height = bounds.size
    aspect = np.clip(width / height if height else np.inf, 9 / total, total / 9)
    return round(np.sqrt(total * aspect)), round(np.sqrt(total / aspect))
