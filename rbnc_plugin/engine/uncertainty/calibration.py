"""Scaling expected errors to those that cross-validation found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, blockwise, solve_pairs, squared_distances
from ..accuracy import CHI2_95, f_quantile
from ..neighbours import spread_out
from ..scaling import Scaling

PRIOR_POINTS = 4  # the weight of "errors are round, and alike everywhere", counted in points
THINNEST = 0.05  # an ellipse's width: a direction that is exact among the points is not so beyond
WIDTHS = 0.25, 0.5, 1.0  # of a neighbourhood, in the points' radius


@dataclass(frozen=True, eq=False)
class LocalScale:
    """How large errors run near a position, against the whole: a smooth mean of those nearby."""

    scaling: Scaling
    nodes: Array
    totals: Array  # (nodes, 2): the sum of the errors nearest each node, and their count
    width: float
    prior_points: float = PRIOR_POINTS
    falloff: float = 4  # the power with which a node's weight falls

    def sums(self, source: Array) -> Array:
        def gather(unit: Array) -> Array:
            return self.nearness(squared_distances(unit, self.nodes)) @ self.totals

        return self.prior_points + blockwise(gather, self.scaling.apply(source), len(self.nodes))

    def nearness(self, squares: Array) -> Array:
        return np.square(1 / (1 + squares / self.width**2) ** (self.falloff / 2))

    def __call__(self, source: Array) -> Array:
        total, count = self.sums(source).T
        return total / count


def calibrate(source: Array, errors: Array, spare: int) -> tuple[Array, LocalScale | None]:
    """The 2 x 2 covariance of standardised `errors`, and how their size varies by place.

    It is scaled so that the 95 % ellipse holds 95 % of new errors: by the errors' own quantile
    where they are many, and by the F distribution with `spare` degrees where they are few.
    """
    count, shape = len(errors), np.eye(2)
    for _ in range(5):  # Tyler's estimate, in which no single large error can turn the ellipse
        directions = errors / np.sqrt(_squares(shape, errors))[:, None]
        shape = directions.T @ directions + PRIOR_POINTS * np.eye(2) / np.trace(
            np.linalg.inv(shape)
        )
        shape /= np.trace(shape) / 2
    sizes = np.sqrt(_squares(shape, errors))
    local, scales = _local_scale(source, sizes / sizes.mean())
    squares = (sizes / scales) ** 2
    by_theory = squares.mean() / 2 * f_quantile(0.05, spare)
    # A new error lies below the k-th smallest with probability k / (count + 1).
    by_count = np.interp(0.95 * (count + 1), np.arange(1, count + 1), np.sort(squares))
    trust = count / (count + 20)
    fitted = 1 + 4 / count  # shape and local scale have adapted to these very errors
    shape += THINNEST**2 * np.trace(shape) * np.eye(2)
    return fitted * shape * by_count**trust * by_theory ** (1 - trust) / CHI2_95, local


def _squares(covariance: Array, errors: Array) -> Array:
    return (errors * solve_pairs(covariance, errors)).sum(axis=1) + 1e-200


def _local_scale(source: Array, sizes: Array) -> tuple[LocalScale | None, Array]:
    """The width that best predicts each size from the others, and those predictions."""
    scaling = Scaling.round(source)
    unit = scaling.apply(source)
    nodes = unit[spread_out(unit, 128)]
    home = blockwise(lambda block: squared_distances(block, nodes).argmin(axis=1), unit, len(nodes))
    own = np.column_stack([sizes, np.ones(len(sizes))])
    totals = np.column_stack([np.bincount(home, column, len(nodes)) for column in own.T])

    def cost(scales: Array) -> float:
        """Minus the log-likelihood, if errors fall off exponentially with distance."""
        return float(2 * (np.log(scales) + sizes / scales).sum())

    options: list[tuple[float, LocalScale | None, Array]] = []
    for width in WIDTHS:
        local = LocalScale(scaling, nodes, totals, width)
        nearness = local.nearness(((unit - nodes[home]) ** 2).sum(axis=1))
        total, count = (local.sums(source) - nearness[:, None] * own).T
        options.append((cost(total / count) + 1, local, total / count))
    options.append((cost(own[:, 1]), None, own[:, 1]))
    return min(options, key=lambda option: option[0])[1:]
