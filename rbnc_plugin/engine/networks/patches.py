"""Overlapping patches, which keep the cost of many points linear in their number."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Union

import numpy as np

from ...base.arrays import Array, Mapping

WHOLE_UP_TO = 500  # points in a single network, whose cost is cubic
PATCH = 320  # points in a patch, when there are more


@dataclass(frozen=True, eq=False)
class Border:
    """A line, with the spacing of the points along it: a blend must widen where they are sparse."""

    origin: Array
    axes: Array  # the columns point along the line and across it
    stations: Array
    spacings: Array

    @classmethod
    def through(cls, points: Array) -> Border:
        """The line that halves the points' longer extent."""
        axes = np.linalg.eigh(np.cov(points.T))[1]
        origin = axes @ np.median(points @ axes, axis=0)
        along, across = ((points - origin) @ axes).T
        shares, far = np.linspace(0, 1, 17), 100 * np.ptp(across)
        even = along.min() + shares * np.ptp(along)
        stations = np.unique([-far, *even, *np.quantile(along, shares), far])
        squares = np.partition((stations[:, None] - along) ** 2 + across**2, 4, axis=1)
        return cls(origin, axes, stations, np.sqrt(squares[:, 4]))

    def across(self, xy: Array) -> Array:
        """The signed distance from the line, in local spacings."""
        along, across = ((xy - self.origin) @ self.axes).T
        return across / np.interp(along, self.stations, self.spacings)


@dataclass(frozen=True, eq=False)
class Branch:
    """Two sides of a border, blended smoothly from `start` to `end` across it."""

    border: Border
    start: float
    end: float
    low: Tree
    high: Tree


Tree = Union[Branch, int]  # a leaf is a patch's number


def divide(source: Array) -> tuple[Tree, list[Array]]:
    """The tree, and the indices of each patch's points."""
    patches: list[Array] = []

    def grow(rows: Array, most: int) -> Tree:
        if len(rows) <= most:
            patches.append(np.sort(rows))
            return len(patches) - 1
        border = Border.through(source[rows])
        across = border.across(source[rows])
        order = np.argsort(across, kind="stable")
        # About √n points lie in one row along the line. Each side takes two rows of the other's,
        # and hands over within one.
        middle, row = len(rows) // 2, int(np.sqrt(len(rows)))
        start, end = across[order[[middle - row, middle + row]]]
        low, high = rows[order[: middle + 2 * row]], rows[order[middle - 2 * row :]]
        return Branch(border, float(start), float(end), grow(low, PATCH), grow(high, PATCH))

    return grow(np.arange(len(source)), WHOLE_UP_TO), patches


def shares(tree: Tree, source: Array) -> Iterator[tuple[int, Array, Array]]:
    """Each patch that has a say at `source`: its number, the rows, and its weights there."""
    pending = [(tree, np.arange(len(source)), np.ones(len(source)))]
    while pending:
        node, rows, weights = pending.pop()
        if not isinstance(node, Branch):
            yield node, rows, weights
            continue
        across = node.border.across(source.take(rows, 0))
        if len(rows) and (across.max() < node.start or across.min() > node.end + 1e-9):
            pending.append((node.low if across[0] < node.start else node.high, rows, weights))
            continue
        across = np.fmin(np.fmax((across - node.start) / max(node.end - node.start, 1e-9), 0), 1)
        high = across**3 * (10 + across * (6 * across - 15))
        for side, share in ((node.low, 1 - high), (node.high, high)):
            if (some := share > 0).any():
                pending.append((side, rows[some], (weights * share)[some]))


@dataclass(frozen=True, eq=False)
class Patchwork:
    """One mapping a patch, blended where they meet."""

    tree: Tree
    parts: tuple[Mapping, ...]

    def __call__(self, source: Array) -> Array:
        total = np.zeros(source.shape)
        for patch, rows, weights in shares(self.tree, source):
            total[rows] += weights[:, None] * self.parts[patch](source.take(rows, 0))
        return total
