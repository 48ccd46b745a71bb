"""The array type, and the checks that input passes at the boundary."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .errors import RbncError

Array = np.ndarray
Mapping = Callable[[Array], Array]  # (n, 2) positions in, (n, ...) out


def as_points(values: Any, name: str = "Coordinates") -> Array:
    """Coerce to an (n, 2) float array. A single pair becomes one row."""
    try:
        points = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise RbncError(f"{name} must be pairs of numbers: {error}") from error
    if points.shape in ((2,), (0,)):
        return points.reshape(-1, 2)
    if points.ndim != 2 or points.shape[1] != 2:
        raise RbncError(f"{name} must have the shape (n, 2), not {points.shape}.")
    return points


def lengths(vectors: Array) -> Array:
    """The length of each (..., 2) vector."""
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def determinants(matrices: Array) -> Array:
    """The determinant of each (..., 2, 2) matrix; NaN passes through quietly."""
    return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]


def solve_pairs(matrices: Array, vectors: Array) -> Array:
    """Solve each 2 x 2 system. A singular one gives NaN or infinity, not an exception."""
    x = matrices[..., 1, 1] * vectors[..., 0] - matrices[..., 0, 1] * vectors[..., 1]
    y = matrices[..., 0, 0] * vectors[..., 1] - matrices[..., 1, 0] * vectors[..., 0]
    with np.errstate(all="ignore"):
        return np.stack([x, y], axis=-1) / determinants(matrices)[..., None]


def propagate(jacobians: Array, covariances: Array) -> Array:
    """J C Jᵀ for stacks of matrices."""
    return jacobians @ covariances @ np.swapaxes(jacobians, -1, -2)


def closest_affine(source: Array, target: Array) -> tuple[Array, Array]:
    """The offset and the matrix of target = offset + matrix @ source, by least squares.

    Rows of `target` that are NaN play no part.
    """
    known = np.isfinite(target).all(axis=1)
    source, target = source[known], target[known]
    before, after = source.mean(axis=0), target.mean(axis=0)
    matrix = np.linalg.lstsq(source - before, target - after, rcond=None)[0].T
    return after - matrix @ before, matrix


def jacobians(mapping: Mapping, xy: Array, scale: float, values: Array | None = None) -> Array:
    """(n, 2, 2) derivatives, by steps of a millionth of `scale`. `values` is mapping(xy)."""
    beside = xy + 1e-6 * scale * np.eye(2)[:, None]
    with np.errstate(all="ignore"):
        # One call for all, since among few positions a mapping's time goes by its calls.
        found = mapping(np.concatenate([*beside, xy] if values is None else beside))
        by_x, by_y, here = np.split(found, [len(xy), 2 * len(xy)])
        here = here if values is None else values
        changes = np.stack([by_x - here, by_y - here], axis=-1)
        return changes / (np.einsum("ini->ni", beside) - xy)[:, None]


def blockwise(function: Mapping, xy: Array, width: int) -> Array:
    """Apply a function that needs `width` numbers a row, in blocks that stay in the cache."""
    rows = max(32, 65_536 // width)
    if len(xy) <= rows:
        return function(xy)
    return np.concatenate([function(xy[start : start + rows]) for start in range(0, len(xy), rows)])


def lifted(points: Array) -> Array:
    """(n, k + 2): the points, each with its squared length and a 1."""
    return np.column_stack([points, np.einsum("nk,nk->n", points, points), np.ones(len(points))])


def to_squares(points: Array) -> Array:
    """(k + 2, m): takes `lifted` positions to their squared distances from these points."""
    return np.vstack([-2 * points.T, np.ones(len(points)), np.einsum("nk,nk->n", points, points)])


def squared_distances(first: Array, second: Array) -> Array:
    """(n, m), as one matrix product. The points should be centred, or digits are lost."""
    squares = lifted(first) @ to_squares(second)
    return np.abs(squares, out=squares)


def as_complex(xy: Array) -> Array:
    """(n, 2) positions as (n,) numbers x + iy, which numpy gathers and subtracts faster."""
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def as_pairs(numbers: Array) -> Array:
    """The reverse of `as_complex`."""
    return np.ascontiguousarray(numbers, complex).view(float).reshape(-1, 2)
