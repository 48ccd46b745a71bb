"""Phase correlation of many pairs of windows at once.

It gives every frequency the same say, so crop rows, which fill only a few, cannot drown the rest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..base.arrays import Array

_BAND = 1.3  # the Gaussian pass band is this many cycles a window wide, times √(window's width)
_SIGNIFICANT = 7.0  # peak over the noise of the correlation surface; chance seldom reaches it
_RIVAL = 0.75  # a second peak above this share of the first makes a match ambiguous
_FRINGE = 3  # pixels beside nodata, into which a collar bleeds


@dataclass(frozen=True, eq=False)
class Peaks:
    """What lies at p in the first window lies at p + shift in the second."""

    shift: Array  # (n, 2)
    height: Array  # (n,): 1 for equal windows, -1 for a window and its negative
    found: Array  # (n,) bool: the peak is significant and has no rival
    contrast: Array  # (n, 2): the root of each tapered window's sum of squares
    spectra: tuple[Array, Array]  # of the tapered windows, each with a sum of squares of 1


def detail(windows: Array) -> Array:
    """The Laplacian of (n, size + 2, size + 2) windows: free of brightness and of shading."""
    edges = windows[:, 1:-1, 1:-1] * -4
    for beside in np.s_[:, :-2, 1:-1], np.s_[:, 2:, 1:-1], np.s_[:, 1:-1, :-2], np.s_[:, 1:-1, 2:]:
        edges += windows[beside]
    return edges


def mask_nodata(first: Array, second: Array, *others: Array) -> Array:
    """Zero all the windows, in place, wherever the first or second lacks data. Returns where."""
    missing = np.isnan(first + second)
    partial = missing.any(axis=(1, 2))
    missing[partial] = ndimage.maximum_filter(missing[partial], (1, *[2 * _FRINGE + 1] * 2))
    for windows in (first, second, *others):
        np.copyto(windows, 0, where=missing)
    return missing


def frequencies(size: int) -> tuple[Array, Array]:
    """Radians a pixel along x and along y, shaped to broadcast over a half spectrum."""
    x, y = (2 * np.pi * axis(size).astype(np.float32) for axis in (fft.rfftfreq, fft.fftfreq))
    return x, y[:, None]


def ramp(size: int, shift: Array) -> Array:
    """exp(i ω·d): multiplying a spectrum by it brings p + d to p."""
    x, y = frequencies(size)
    along_x, along_y = 1j * shift.T.astype(np.float32)[:, :, None, None]
    return np.exp(along_x * x) * np.exp(along_y * y)


def correlate(first: Array, second: Array) -> Peaks:
    """Compare (n, size, size) windows of `detail`."""
    count, size = first.shape[:2]
    (a, b), contrast = zip(_spectra(first), _spectra(second))
    x, y = frequencies(size)
    band = np.exp(-(x**2 + y**2) * size / (2 * (2 * np.pi * _BAND) ** 2))
    band /= fft.irfft2(band)[0, 0]
    noise = np.sqrt(fft.irfft2(band**2)[0, 0]) / size
    cross = b * a.conj()
    cross *= band / (np.abs(cross) + 1e-20)
    lags = np.arange(-(size // 3), size // 3 + 1)
    surface = fft.irfft2(cross)[:, lags][:, :, lags]

    heights, each = np.abs(surface), np.arange(count)
    row, column = np.divmod(heights.reshape(count, -1).argmax(axis=1), len(lags))
    peak = surface[each, row, column]
    inside = (np.minimum(row, column) > 0) & (np.maximum(row, column) < len(lags) - 1)
    sides = np.array([[-1], [1]]) * inside
    fraction, rise = zip(
        _summit(surface[each, row, column + sides] / (peak + 1e-20)),
        _summit(surface[each, row + sides, column] / (peak + 1e-20)),
    )
    near = np.abs(np.arange(len(lags)) - np.stack([row, column])[:, :, None]) <= 2
    heights[near[0][:, :, None] & near[1][:, None, :]] = 0
    needed = np.maximum(_SIGNIFICANT * noise, heights.max(axis=(1, 2)) / _RIVAL)
    shift = (lags[np.stack([column, row])] + fraction).T
    height = np.clip(peak * rise[0] * rise[1], -1, 1)
    found = inside & (np.abs(peak) > needed)
    return Peaks(shift, height, found, np.column_stack(contrast), (a, b))


def _spectra(windows: Array) -> tuple[Array, Array]:
    hann = np.hanning(windows.shape[-1] + 2)[1:-1].astype(np.float32)
    windows = windows * np.outer(hann, hann)
    contrast = np.sqrt(np.einsum("nij,nij->n", windows, windows))
    windows /= contrast[:, None, None] + 1e-30
    return fft.rfft2(windows), contrast


def _summit(sides: Array) -> tuple[Array, Array]:
    """The place and height of the Gaussian through a peak of 1 and its (2, n) neighbours."""
    before, after = np.log(np.clip(sides, 0.02, 0.999))
    place = (before - after) / (2 * (before + after))
    return place, np.exp((after - before) * place / 4)
