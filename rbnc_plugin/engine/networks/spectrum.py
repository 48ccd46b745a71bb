"""All hypotheses that share a kernel, for the price of one eigendecomposition."""

from __future__ import annotations

import numpy as np

from ..arrays import Array

BENDS = np.append(0, np.logspace(0, 6, 7))  # the curved trend's variance, against its estimate's


class Spectrum:
    """The data's precision for each noise level s and each bend, with the affine part taken out.

    It is Q = V (D - Z G Zᵀ) Vᵀ. V holds the kernel's eigenvectors, D = 1 / (eigenvalues + s),
    Z holds the three directions of the curved trend, and G their gains (Woodbury's identity).
    """

    def __init__(
        self, bumps: Array, root: Array, affine: Array, curves: Array, noises: Array
    ) -> None:
        """`root` is 1 / each point's deviation; `affine`, an orthonormal basis weighted by it."""
        matrix = bumps * root * root.T
        matrix -= affine @ (affine.T @ matrix)
        matrix -= matrix @ affine @ affine.T
        mean = np.trace(matrix) / (len(matrix) - 3)
        sizes, vectors = np.linalg.eigh(matrix - mean * affine @ affine.T)  # its three sort first
        self.vectors = vectors[:, 3:] * root
        self.noises = noises * mean
        self.d = 1 / (np.maximum(sizes[3:], 0) + self.noises[:, None])

        curves = self.vectors.T @ curves
        pulled = self.d[:, :, None] * curves
        squares, directions = np.linalg.eigh(curves.T @ pulled)
        squares = np.maximum(squares, 0)
        self.z = pulled @ directions
        self.bends = BENDS / squares.mean(axis=1)[:, None]  # (noises, bends)
        growth = 1 + self.bends[..., None] * squares[:, None]
        self.gains = self.bends[..., None] / growth
        self.log_det = np.log(growth).sum(axis=-1) - np.log(self.d).sum(axis=1)[:, None]

    def misfits(self, values: Array) -> Array:
        """(noises, bends, 2): rᵀ Q r for each axis."""
        spectral = self.vectors.T @ values
        plain = (self.d @ spectral**2)[:, None]
        misfits = plain - self.gains @ (self.z.swapaxes(1, 2) @ spectral) ** 2
        return np.maximum(misfits, 1e-12 * plain.sum(axis=-1, keepdims=True) + 1e-200)

    def solve(
        self, noises: Array, bends: Array, values: Array, by_split: Array, splits: Array
    ) -> tuple[Array, Array, Array]:
        """For h hypotheses: Q r; the same with the r of each point's own split; Q's diagonal."""
        vectors, spectral = self.vectors, self.vectors.T @ values
        own_modes = (vectors.T @ by_split)[splits].transpose(2, 0, 1)  # (2, n, modes)
        levels, level = np.unique(noises, return_inverse=True)
        d, z = self.d[levels], self.z[levels]
        trends = (vectors @ z)[level]
        gained = trends * self.gains[noises, bends][:, None]

        coefficients = (vectors @ (d[:, :, None] * spectral))[level]
        coefficients -= gained @ (z.swapaxes(1, 2) @ spectral)[level]
        own = [
            (d @ (vectors * axis).T)[level] - (gained * (axis @ z)[level]).sum(axis=2)
            for axis in own_modes
        ]
        plain = (d @ (vectors**2).T)[level]
        diagonal = np.maximum(plain - (gained * trends).sum(axis=2), 1e-12 * plain.max())
        return coefficients, np.stack(own, axis=-1), diagonal
