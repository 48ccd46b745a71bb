"""Training a radial-basis network with a centre on each point: least-squares collocation.

Residuals are taken as a free affine part, perhaps a curved trend, bumps of some kernel, and noise.
Each choice of kernel, noise level and bend is a hypothesis. The network is their average, weighted
by marginal likelihood, so nothing is tuned and no single lucky choice decides. The trend is what
carries on beyond the points, and it has weight only where they show one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, squared_distances
from ...base.feedback import Feedback
from ..geometric.polynomial import monomials
from ..scaling import Scaling
from .kriging import CURVE_SCALES, Kriging, RandomField, curves
from .radial import Kernel, RadialNetwork
from .residuals import Residuals

# Real residuals have heavier tails than the Gaussian, which makes its likelihood too sure.
TEMPERATURE = 2.0
MAX_KERNELS = 4
MAX_HYPOTHESES = 200


def candidate_kernels(squares: Array) -> dict[str, Kernel]:
    """From the points' spacing to beyond their extent, and from rough to smooth."""
    spacing = max(float(np.median(np.sqrt(np.partition(squares, 1, axis=1)[:, 1]))), 0.02)
    widths = np.geomspace(spacing / 2, 2, 6).tolist()
    return {
        **{f"exponential {w}": Kernel("exponential", w, spacing / 4) for w in (0.125, 0.5, 2.0)},
        **{f"Matérn {w}": Kernel("Matérn", w) for w in (0.125, 0.5, 4.0)},
        **{f"multiquadric {i}": Kernel("multiquadric", w) for i, w in enumerate(widths)},
        **{f"Gaussian {w}": Kernel("Gaussian", w) for w in (0.6, 1.5)},
    }


@dataclass(frozen=True)
class HypothesisGrid:
    """The hypotheses to weigh."""

    kernels: tuple[str, ...] = ()  # keys of `candidate_kernels`; none means all
    noises: tuple[float, ...] = tuple(np.logspace(-8, 2, 21))  # against the bumps' mean variance


QUICK = HypothesisGrid(("exponential 0.5", "multiquadric 2", "multiquadric 5"))


@dataclass(frozen=True, eq=False)
class Collocation:
    network: RadialNetwork
    kriging: Kriging  # the likeliest hypothesis
    held_out: Array  # (n, 2): each point's residual, as predicted without it
    variances: Array  # (n,): of that prediction's error, noise included
    kernels: tuple[str, ...]  # those that had weight


def collocate(residuals: Residuals, search: HypothesisGrid, feedback: Feedback) -> Collocation:
    """Learn the residuals of a few hundred points at most."""
    scaling = Scaling.round(residuals.source)
    unit, root = scaling.apply(residuals.source), residuals.noise[:, None] ** -0.5
    squares, terms, curved = squared_distances(unit, unit), monomials(unit, 1) * root, curves(unit)
    affine, rank = np.linalg.qr(terms)[0], len(unit) - 3
    kernels = candidate_kernels(squares)
    names, spectra = search.kernels or tuple(kernels), []
    for place, name in enumerate(names):
        feedback.step(place / len(names))
        spectra.append(
            Spectrum(kernels[name](squares), root, affine, curved, np.array(search.noises))
        )

    values, by_split = residuals.values, residuals.by_split
    log_det = np.array([spectrum.log_det for spectrum in spectra])
    misfits = np.array([spectrum.misfits(values).mean(axis=-1) for spectrum in spectra])
    prior = np.broadcast_to(np.where(BENDS > 0, 1, len(BENDS) - 1), log_det.shape)  # bent: a half
    prior = prior / prior.sum()
    kernel, noise, bend = picked = _likeliest(prior, log_det, misfits, rank)
    prior, log_det, misfits = prior[picked], log_det[picked], misfits[picked]
    weights = _posterior(prior, log_det, misfits, rank)
    groups = {place: kernel == place for place in np.unique(kernel)}
    solved = (
        spectra[place].solve(noise[rows], bend[rows], values, by_split, residuals.splits)
        for place, rows in groups.items()
    )
    coefficients, own, diagonal = (np.concatenate(arrays) for arrays in zip(*solved))

    # A point's error when left out is (Q r)ᵢ / Qᵢᵢ. Determinant and misfit change in closed form
    # too, so even the hypotheses' weights are those of a fit that never saw the point.
    own_misfits = (coefficients**2).mean(axis=-1) / diagonal
    left = np.maximum(misfits[:, None] - own_misfits, 1e-9 * misfits[:, None])
    without = _posterior(prior[:, None], log_det[:, None] + np.log(diagonal), left, rank - 1)
    errors = ((without / diagonal)[..., None] * own).sum(axis=0)

    coefficients = coefficients * weights[:, None, None]
    bends = np.array([spectrum.bends for spectrum in spectra])[picked]
    quadratic = curved.T @ np.tensordot(bends, coefficients, 1)
    used = tuple(kernels[names[place]] for place in groups)
    bumps = np.array([coefficients[rows].sum(axis=0) for rows in groups.values()])
    explained = curved @ quadratic + sum(
        one(squares) @ factors for one, factors in zip(used, bumps)
    )
    flat = np.linalg.lstsq(terms, (residuals.values - explained) * root, rcond=None)[0]
    trend = np.vstack([flat, quadratic * CURVE_SCALES[:, None]])

    best = int(weights.argmax())
    level, variance = spectra[kernel[best]].noises[noise[best]], misfits[best] / rank
    field = RandomField((kernels[names[kernel[best]]],), np.ones(1), bend=float(bends[best]))
    usual = np.full((1, 1), level * variance)
    return Collocation(
        RadialNetwork(scaling, unit, used, bumps, trend),
        Kriging(
            scaling, unit, field.times(variance), np.multiply.outer(residuals.noise, usual), usual
        ),
        residuals.own - errors,
        variance / diagonal[best],
        tuple(names[place] for place in groups),
    )


def _posterior(prior: Array, log_det: Array, misfits: Array, rank: int) -> Array:
    """The hypotheses' weights. They run along the first dimension, and both axes share each."""
    logs = -(log_det + rank * np.log(misfits)) / TEMPERATURE
    weights = prior * np.exp(logs - logs.max(axis=0))
    return weights / weights.sum(axis=0)


def _likeliest(prior: Array, log_det: Array, misfits: Array, rank: int) -> tuple[Array, ...]:
    """The indices, in order, of the weightiest hypotheses of the weightiest few kernels."""
    weights = _posterior(prior.ravel(), log_det.ravel(), misfits.ravel(), rank)
    totals = weights.reshape(len(prior), -1).sum(axis=1)
    least = max(np.sort(totals)[-MAX_KERNELS:][0], 0.05 * totals.max())
    weights *= np.repeat(totals >= least, prior[0].size)
    order = np.argsort(-weights, kind="stable")[:MAX_HYPOTHESES]
    return np.unravel_index(np.sort(order[weights[order] > 1e-4 * weights.max()]), prior.shape)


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
        damped = self.d[:, :, None] * curves
        squares, directions = np.linalg.eigh(curves.T @ damped)
        squares = np.maximum(squares, 0)
        self.z = damped @ directions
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
