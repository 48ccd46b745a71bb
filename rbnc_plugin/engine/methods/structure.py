"""The test for spatial structure in residuals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths
from ..geometric import Geometry
from ..geometric.polynomial import monomials
from ..geometric.validation import source_residuals
from ..neighbours import nearest
from ..sample import Sample
from ..scaling import Scaling

FEWEST = 6


@dataclass(frozen=True)
class StructureTest:
    """Moran's I of the geometric residuals among nearest neighbours. NaN with too few points."""

    statistic: float = math.nan
    p_value: float = math.nan
    found: bool = False
    exact: bool = False  # there are no residuals to test

    @property
    def verdict(self) -> str:
        if self.exact:
            return "The geometric model fits the points exactly."
        if math.isnan(self.statistic):
            return "There are too few points to look for structure in the residuals."
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        figures = f"Moran's I = {self.statistic:.2f}, {chance}"
        if self.found:
            return f"The residuals have spatial structure ({figures})."
        return f"The residuals look like random noise ({figures})."


def look_for_structure(sample: Sample, geometry: Geometry) -> StructureTest:
    """Test the residuals that `geometry` leaves, as shifts in the source."""
    if not len(sample):  # as for a scene that its RPCs place
        return StructureTest()
    if lengths(sample.target - geometry(sample.source)).max() <= sample.precision:
        return StructureTest(exact=True)
    residuals = source_residuals(sample, geometry)
    return moran(sample.source, residuals.values, residuals.noise)


def level(count: int) -> float:
    """The test's level. Among few points a strict one would miss most real distortion, which costs
    far more than a needless correction; and validation must still confirm the gain."""
    return min(0.2, max(4 / max(count, 1), 0.001))


def moran(source: Array, residuals: Array, noise: Array) -> StructureTest:
    """Test whether neighbours' residuals agree more than noise would, one-sided.

    I = rᵀWr / rᵀr, where the symmetric W links a point to its kth nearest by 1 / k. A fit pushes
    its residuals apart, so the mean and variance of I are those of regression residuals (Cliff and
    Ord): with M the residual maker and m its rank, E = tr(MW) / m and
    Var = 2 (tr(MWMW) - m E²) / (m (m + 2)). The two axes count as two samples.
    """
    count = len(source)
    if count < FEWEST:
        return StructureTest()
    neighbours = nearest(source, min(6, count // 3))
    links = 1 / np.arange(1, neighbours.shape[1] + 1)
    links /= 2 * links.sum()

    def lag(values: Array) -> Array:
        lagged = links @ values[neighbours]
        np.add.at(lagged, neighbours, values[:, None] * links[:, None])
        return lagged

    root = np.maximum(noise, 1)[:, None] ** -0.5  # a few very good points must not decide alone
    residuals = residuals * root
    basis = np.linalg.qr(monomials(Scaling.round(source).apply(source), 1) * root)[0]
    axes, sizes, _ = np.linalg.svd(residuals - basis @ (basis.T @ residuals), full_matrices=False)
    axes = axes[:, sizes > 1e-6 * sizes[0]]
    if not axes.size:
        return StructureTest()
    statistic = float((axes * lag(axes)).sum() / axes.shape[1])

    lagged, rank = lag(basis), count - 3
    inner = basis.T @ lagged
    mutual = (neighbours[neighbours] == np.arange(count)[:, None, None]).sum(axis=0)
    square = 2 * links @ (count * links + mutual @ links) - 2 * (lagged**2).sum() + (inner**2).sum()
    mean = -np.trace(inner) / rank
    variance = 2 * (square - rank * mean**2) / (rank * (rank + 2)) / axes.shape[1]
    p_value = math.erfc((statistic - mean) / math.sqrt(2 * max(variance, 1e-12))) / 2
    return StructureTest(statistic, p_value, p_value < level(count))
