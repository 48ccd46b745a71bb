"""The smooth distortion that a geometric model may leave, as random fields."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...base.arrays import Array, squared_distances
from ...base.bounds import grid_over
from ..networks.radial import Kernel

KERNELS = Kernel("exponential", 1.0, 0.1), Kernel("Matérn", 2.0)
LABELS = "rough radial-basis network", "smooth radial-basis network", "quadratic trend"


@dataclass(frozen=True)
class Texture:
    """How the variance that a geometric model leaves is shared out. The rest is noise."""

    chance: float
    rough: float = 0
    smooth: float = 0
    bend: float = 0
    one_way: bool = False  # it shifts along one line, as in a curled page or a scanner's sweep
    conformal: bool = False  # its bend keeps angles, as that between two projections does


TEXTURES = (
    Texture(0.15),  # noise alone comes first
    Texture(0.28, rough=0.8),
    Texture(0.30, rough=0.97),
    Texture(0.10, smooth=0.8),
    Texture(0.025, smooth=0.97),
    Texture(0.035, smooth=0.999),
    Texture(0.01, smooth=0.03, bend=0.967),
    Texture(0.07, rough=0.2, bend=0.75, conformal=True),
    Texture(0.02, rough=0.02, bend=0.978, conformal=True),
    # These take their line from the residuals, so their chances are cut to those of one direction.
    Texture(0.004, smooth=0.03, bend=0.967, one_way=True),
    Texture(0.001, smooth=0.997, one_way=True),
)


def fields(first: Array, second: Array) -> Array:
    """(3, n, m): the covariance between positions of a rough field, a smooth one and a bend."""
    squares = squared_distances(first, second)
    return np.array([*(kernel(squares) for kernel in KERNELS), (first @ second.T) ** 2])


def conformal_bend(unit: Array) -> Array:
    """(2n, 2): the shifts z² and i z², with z = x + iy. Their variance is that of a bend."""
    squares = (unit @ [1, 1j]) ** 2
    return np.column_stack([squares.view(float), (1j * squares).view(float)])


def directions(residuals: Array) -> Array:
    """(textures, 2, 2): how each texture's variance lies in the plane, given (n, 2) residuals."""
    line = np.linalg.eigh(residuals.T @ residuals)[1][:, 1]
    return np.array([2 * np.outer(line, line) if one.one_way else np.eye(2) for one in TEXTURES])


@cache
def texture_table() -> tuple[Array, Array, Array]:
    """For each texture: its chance, the noise's variance, and the factors of the three `fields`.

    At a factor of its share, a field leaves that variance after a similarity fit over the image.
    """
    rows = np.array([(one.chance, one.rough, one.smooth, one.bend) for one in TEXTURES])
    grid = grid_over((-1, -1, 1, 1), 7, 7)
    grid /= np.sqrt(grid.var(axis=0).sum())
    similarity = np.linalg.qr(np.column_stack([np.ones(len(grid)), grid @ [1, 1j]]))[0]
    rest = np.eye(len(grid)) - (similarity @ similarity.conj().T).real
    left = (fields(grid, grid) * rest).sum(axis=(1, 2)) / len(grid)
    return rows[:, 0] / rows[:, 0].sum(), 1 - rows[:, 1:].sum(axis=1), rows[:, 1:] / left
