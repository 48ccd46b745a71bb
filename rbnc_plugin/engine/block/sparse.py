"""Weighted least squares on equations that each belong to one image, and touch few unknowns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Array
from .elimination import Dissection, Normals

_DAMPING = 1e-7  # holds an unknown that nothing else does
_ROUNDING = 1e-13


class Sparse:
    """Equations come in groups, of m sets of r rows that share k unknowns."""

    def __init__(self, owners: Sequence[Array], columns: Sequence[Array], shared: Array) -> None:
        """Each group has (m,) `owners` and (m, k) `columns`. `shared` unknowns are everyone's."""
        count = max(each.max(initial=0) for each in owners) + 1
        orders = [np.argsort(each, kind="stable") for each in owners]
        ends = [np.bincount(each, minlength=count).cumsum()[:-1] for each in owners]
        self._sets = list(zip(*map(np.split, orders, ends)))
        self.unknowns, self._places = [], []
        for sets in self._sets:
            own = [group[rows] for group, rows in zip(columns, sets)]
            self.unknowns.append(unknowns := np.unique(np.concatenate(own, axis=None)))
            self._places.append([np.searchsorted(unknowns, each) for each in own])
        self._dissection = Dissection(self.unknowns, shared.tolist())

    def solve(
        self, designs: Sequence[Array], residuals: Sequence[Array], *, covariances: bool = False
    ) -> tuple[Array, list[Array]]:
        """The change of all unknowns that cancels the residuals best, and each image's covariance.

        Each group has an (m, r, k) design and (m, r) residuals, both weighted.
        """
        normals = []
        for image, sets in enumerate(self._sets):
            design = np.vstack([self.rows(image, *group) for group in enumerate(designs)])
            left = np.concatenate([each[rows] for each, rows in zip(residuals, sets)], axis=None)
            matrix = design.T @ design
            matrix += np.diag(_DAMPING + _ROUNDING * np.diagonal(matrix))
            normals.append(Normals(matrix, -design.T @ left))
        solution = self._dissection.solve(normals, covariances=covariances)
        change = np.zeros(max(each[-1] for each in self.unknowns) + 1)
        change[np.concatenate(self.unknowns)] = np.concatenate(solution.means)
        return change, solution.covariances

    def rows(self, image: int, group: int, design: Array) -> Array:
        """An image's rows of one group's design, with a column for each of its `unknowns`."""
        own, width = design[self._sets[image][group]], len(self.unknowns[image])
        count = own.shape[0] * own.shape[1]
        starts = width * np.arange(count).reshape(*own.shape[:2], 1)
        cells = starts + self._places[image][group][:, None]
        return np.bincount(cells.ravel(), own.ravel(), count * width).reshape(count, width)
