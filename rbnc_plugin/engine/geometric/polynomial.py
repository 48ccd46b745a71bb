"""Polynomial transformations. The affine one is the first order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...base.arrays import Array
from ..sample import Sample
from ..scaling import Scaling
from .base import Geometry, about_centroid


def powers(order: int) -> list[tuple[int, int]]:
    """The exponents of x and y in each term: 1, x, y, x², xy, y², ..."""
    return [(degree - j, j) for degree in range(order + 1) for j in range(degree + 1)]


def monomials(unit: Array, order: int) -> Array:
    """(n, terms), in the order of `powers`."""
    x, y = unit.T
    rows = [[np.ones(len(unit))]]
    for _ in range(order):
        rows.append([*(term * x for term in rows[-1]), rows[-1][-1] * y])
    return np.array([term for row in rows for term in row]).T


def affine_leverages(source: Array) -> Array:
    """(n,): how far an affine fit follows each point, from 1 / n to 1."""
    unit = Scaling.round(source).apply(source)
    return (np.linalg.qr(monomials(unit, 1))[0] ** 2).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Polynomial(Geometry):
    """X = Σ aᵢⱼ xⁱ yʲ and Y = Σ bᵢⱼ xⁱ yʲ over i + j ≤ order."""

    order: ClassVar[int]

    @classmethod
    def start(cls, sample: Sample) -> Polynomial:
        return cls(
            Scaling.round(sample.source), Scaling.round(sample.target), np.zeros(2 * cls.minimum)
        )

    def evaluate(self, unit: Array) -> Array:
        return monomials(unit, self.order) @ self.coefficients.reshape(2, -1).T

    def derivatives(self, unit: Array) -> Array:
        design = np.zeros((len(unit), 2, 2, self.minimum))
        design[:, 0, 0] = design[:, 1, 1] = monomials(unit, self.order)
        return design.reshape(len(unit), 2, 2 * self.minimum)

    def describe(self) -> tuple[str, dict[str, float]]:
        terms = powers(self.order)
        sizes = self.source_scaling.scale[0] ** np.sum(terms, axis=1)
        values = self.coefficients.reshape(2, -1) * self.target_scaling.scale[0] / sizes
        values[:, 0] += self.target_scaling.origin
        names = [f"{letter}{'₀₁₂₃'[i]}{'₀₁₂₃'[j]}" for letter in "ab" for i, j in terms]
        formula = f"X = Σ aᵢⱼ uⁱ vʲ, Y = Σ bᵢⱼ uⁱ vʲ over i + j ≤ {self.order}"
        return f"{formula}, {about_centroid(self)}", dict(zip(names, values.ravel()))


class Affine(Polynomial):
    label, order, minimum = "affine", 1, 3


class Quadratic(Polynomial):
    label, order, minimum = "second-order polynomial", 2, 6


class Cubic(Polynomial):
    label, order, minimum = "third-order polynomial", 3, 10
