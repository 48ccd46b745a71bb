"""Sparse normal equations by nested dissection: the solution, and each block's own covariance.

The blocks are halved again and again. An unknown is eliminated in the smallest group that holds all
the blocks it appears in, so only the unknowns along a group's border are ever in one dense matrix.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..geometric.base import whitening


@dataclass(frozen=True, eq=False)
class Normals:
    """One block's share of the cost xᵀ A x - 2 bᵀ x."""

    matrix: Array
    vector: Array


@dataclass(frozen=True, eq=False)
class Solution:
    means: list[Array]  # of each block's unknowns
    covariances: list[Array]
    gain: float  # bᵀ A⁻¹ b - log det A: what integrating the unknowns out takes off a cost


@dataclass(frozen=True, eq=False)
class _Group:
    """Its unknowns are numbered with the inner ones first, and the border after them."""

    block: int | None  # in a leaf
    halves: tuple[_Group, ...]
    places: tuple[Array, ...]  # where the halves' borders, or the block's unknowns, stand here
    inner: int
    border: Array
    appearances: Array  # of each border unknown, in this group's blocks


class Dissection:
    """The order of elimination, for blocks that each touch the given distinct unknowns."""

    def __init__(self, unknowns: Sequence[Array], shared: Sequence[int] = ()) -> None:
        """The `shared` unknowns are in so many blocks that they make no two of them neighbours."""
        self._unknowns = unknowns
        self._appearances = np.bincount(np.concatenate(unknowns))
        blocks_of: dict[int, list[int]] = {}
        for block, own in enumerate(unknowns):
            for unknown in own.tolist():
                blocks_of.setdefault(unknown, []).append(block)
        blocks_of.update({unknown: [] for unknown in shared})
        self.neighbours = [
            sorted({other for unknown in own.tolist() for other in blocks_of[unknown]})
            for own in unknowns
        ]
        self._root = self._group(list(range(len(unknowns))))

    def outwards(self, first: int, among: Sequence[int]) -> list[int]:
        """The blocks `among`, breadth first from one of them. Unconnected ones follow."""
        left, order = set(among), []
        for seed in (first, *among):
            if seed in left:
                left.remove(seed)
                reached = [seed]
                for block in reached:
                    fresh = [other for other in self.neighbours[block] if other in left]
                    left.difference_update(fresh)
                    reached.extend(fresh)
                order += reached
        return order

    def _group(self, blocks: list[int]) -> _Group:
        halves: tuple[_Group, ...]
        if len(blocks) == 1:
            block, halves = blocks[0], ()
            parts = [self._unknowns[blocks[0]]]
            counts = np.ones(len(parts[0]))
        else:
            order = self.outwards(self.outwards(blocks[0], blocks)[-1], blocks)
            middle = len(order) // 2
            block, halves = None, (self._group(order[:middle]), self._group(order[middle:]))
            parts = [half.border for half in halves]
            counts = np.concatenate([half.appearances for half in halves])
        unknowns, which = np.unique(np.concatenate(parts), return_inverse=True)
        appearances = np.bincount(which, counts, len(unknowns))
        on_border = appearances < self._appearances[unknowns]
        rank = np.argsort(np.argsort(on_border, kind="stable"))
        places = tuple(
            np.split(rank[which], np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        )
        inner = int((~on_border).sum())
        return _Group(block, halves, places, inner, unknowns[on_border], appearances[on_border])

    def solve(self, normals: Sequence[Normals], *, covariances: bool = True) -> Solution:
        """Minimise the sum of the blocks' costs. Without `covariances`, those are left empty."""
        eliminated: dict[_Group, tuple[Array, Array, Array]] = {}
        gains = []

        def reduce(group: _Group) -> Normals:
            """The group's cost as a function of its border alone: the Schur complement."""
            size, inner = group.inner + len(group.border), group.inner
            matrix, vector = np.zeros((size, size)), np.zeros(size)
            parts = map(reduce, group.halves) if group.block is None else [normals[group.block]]
            for places, part in zip(group.places, parts):
                matrix[np.ix_(places, places)] += part.matrix
                vector[places] += part.vector
            whiten = whitening(matrix[:inner, :inner])
            across, side = whiten @ matrix[:inner, inner:], whiten @ vector[:inner]
            eliminated[group] = whiten, across, side
            gains.append(side @ side + 2 * np.log(np.diagonal(whiten)).sum())
            return Normals(
                matrix[inner:, inner:] - across.T @ across, vector[inner:] - across.T @ side
            )

        found: dict[int, tuple[Array, Array]] = {}

        def expand(group: _Group, mean: Array, covariance: Array) -> None:
            """From the border's distribution to that of all the group's unknowns."""
            whiten, across, side = eliminated.pop(group)
            mean = np.concatenate([whiten.T @ (side - across @ mean), mean])
            if covariances:
                follows = -whiten.T @ across
                mixed = follows @ covariance
                own = whiten.T @ whiten + mixed @ follows.T
                covariance = np.block([[own, mixed], [mixed.T, covariance]])
            shares = [
                (mean[at], covariance[np.ix_(at, at)] if covariances else covariance)
                for at in group.places
            ]
            if group.block is not None:
                found[group.block] = shares[0]
            for half, share in zip(group.halves, shares):
                expand(half, *share)

        reduce(self._root)
        expand(self._root, np.zeros(0), np.zeros((0, 0)))
        ordered = [found[block] for block in sorted(found)]
        return Solution([one[0] for one in ordered], [one[1] for one in ordered], float(sum(gains)))
