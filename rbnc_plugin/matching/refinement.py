"""Least-squares matching: a correlation peak refined to hundredths of a pixel, with its error.

Tapering a sharp and a blurred window moves their edges by different amounts, and so does a change
of tone. So both windows are first filtered to look alike, and what differs then is fitted too.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from ..base.arrays import Array
from .correlation import Peaks, frequencies, ramp

_RESAMPLING, _FINEST = 0.01, 1.8  # the least noise over signal; radians a pixel where it nears 1
_FLOOR = 0.01  # pixels: no shift is known better
_SOLID = 0.1  # of the detail lies in the quarter of the window around its centre, at least
_FADE = 6  # pixels at a window's edge, which filtering wraps around


def refine(
    first: Array, second: Array, squared: Array, missing: Array, peaks: Peaks
) -> tuple[Array, Array, Array]:
    """Fit first = g S + gx ∂S/∂x + gy ∂S/∂y + b ∇²S + t S², with S the shifted second window.

    `squared` is the detail of the second's squared values. Returns the centre of each window's
    detail, from its middle; the shift there; and the shift's covariance.
    """
    count, size = first.shape[:2]
    x, y = frequencies(size)
    x, y, back = map(_coarse, (x + 0 * y, y + 0 * x, ramp(size, peaks.shift)))
    whiten, imitate, excess = _filters(peaks, back, np.hypot(x, y))
    back *= imitate
    ours, theirs, tone = (_coarse(fft.rfft2(windows)) for windows in (first, second, squared))
    theirs *= back
    spectra = [theirs * factor for factor in (1j * x, 1j * y, 1, x * x + y * y)]
    terms = fft.irfft2(np.stack([*spectra, tone * back, ours * whiten], axis=1))

    places = np.linspace(0, size, len(x), endpoint=False, dtype=np.float32)
    axis, nearest = places - (size - 1) / 2, np.rint(places).astype(int)
    fade = np.sin(np.pi / 2 * np.minimum((size / 2 - np.abs(axis)) / _FADE, 1)) ** 2
    weight = np.outer(fade, fade) * ~missing[:, nearest][:, :, nearest]
    terms *= weight[:, None]
    step, spread = _solve(terms.reshape(count, 6, -1))
    samples = np.maximum((weight**2).sum(axis=(1, 2)), 1)
    covariance = spread * (excess / samples)[:, None, None] + _FLOOR**2 * np.eye(2)
    return _centre(terms[:, 2] * terms[:, 5], axis), peaks.shift + step, covariance


def _coarse(spectra: Array) -> Array:
    """Without the top quarter of the frequencies, which have next to no weight."""
    kept = spectra.shape[-2] * 3 // 8
    return spectra[..., np.r_[:kept, -kept:0], : kept + 1]


def _solve(terms: Array) -> tuple[Array, Array]:
    """(gx, gy) / g from (n, 6, samples) terms, and its covariance times the samples' number."""
    gram = (terms @ terms.transpose(0, 2, 1)).astype(float)
    sizes = np.sqrt(np.einsum("nii->ni", gram)) + 1e-30
    gram /= sizes[:, :, None] * sizes[:, None]
    inverse = np.linalg.inv(gram[:, :5, :5] + 1e-6 * np.eye(5))
    solution = np.einsum("nij,nj->ni", inverse, gram[:, :5, 5])
    misfit = np.abs(1 - (solution * gram[:, :5, 5]).sum(axis=1))
    # The gain is taken without the other terms, which can stand in for much of S.
    pixels = sizes[:, 2:3] / sizes[:, :2] / gram[:, 2, 5:]
    spread = inverse[:, :2, :2] * misfit[:, None, None] * pixels[:, None] * pixels[:, :, None]
    return solution[:, :2] * pixels, spread


def _centre(shared: Array, axis: Array) -> Array:
    """The centroid of the detail that both windows show; NaN if it lies in a hole of that."""
    total = shared.sum(axis=(1, 2))
    centre = np.stack([shared.sum(axis=1) @ axis, shared.sum(axis=2) @ axis]) / total
    near_x, near_y = (np.abs(axis - centre[:, :, None]) < np.ptp(axis) / 4).astype(np.float32)
    nearby = (near_y[:, None] @ shared @ near_x[:, :, None]).ravel() / total
    return np.where(nearby > _SOLID, centre, np.nan).T


def _filters(peaks: Peaks, back: Array, frequency: Array) -> tuple[Array, Array, float]:
    """1 / √N for the first window and H / √N for the second, where first = H second + noise.

    H and the noise's power N are estimated in rings of frequency, over all the windows. Also
    returns how much stronger the filtered noise is where it matters than it is on average.
    """
    a, b = map(_coarse, peaks.spectra)
    ring = np.rint(frequency / frequency[0, 1]).astype(int)

    def pooled(spectra: Array, weights: Array) -> Array:
        total = np.einsum("n,nij->ij", weights.astype(np.float32), spectra).ravel()
        return (np.bincount(ring.ravel(), total) / np.bincount(ring.ravel()))[ring]

    power_a, power_b = (pooled(np.abs(side) ** 2, peaks.found) + 1e-20 for side in (a, b))
    cross = pooled((b * a.conj() * back).real, peaks.found * np.sign(peaks.height))
    coherence = np.clip(cross / np.sqrt(power_a * power_b), 0, 0.999)
    noise = 1 - coherence**2
    # Bilinear sampling and aliasing shift fine detail alike in all windows: count it as noise.
    assumed = noise + coherence**2 * (_RESAMPLING + (frequency / _FINEST) ** 10)
    whiten, imitate = 1 / np.sqrt(power_a * assumed), coherence / np.sqrt(power_b * assumed)
    left, information = noise / assumed, coherence**2 / assumed * frequency**2 + 1e-20
    excess = np.average(left, weights=information) / left.mean()
    return whiten.astype(np.float32), imitate.astype(np.float32), float(excess)
