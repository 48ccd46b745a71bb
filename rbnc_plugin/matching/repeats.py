"""Repeating patterns, on which a match can be a whole period off and still look perfect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import grid_over
from ..base.feedback import Feedback
from .alignment import Alignment
from .orientation import orientation_field
from .overlay import Overlay
from .windows import Windows

_SIDE = 160  # pixels across the overlays in which periods are sought
_RIVALS = 3
_TELLING = 0.15  # the mean quality of windows, below which edges judge instead
_LEAST_OVERLAP = 0.5
_WINDOW, _WINDOWS = 32, 60


def best_rival(alignment: Alignment, suspect: float, feedback: Feedback) -> tuple[float, Mapping]:
    """The guide moved by the period that fits best, and how well: 1 is as well as the guide.

    A period is looked into if the overlay correlates there by `suspect` times as much.
    """
    best = 0.0, alignment.guide
    for period, step in _periods(alignment, suspect):
        rival = replace(alignment, guide=_moved(alignment.guide, period))
        own, other = _by_grey_values(alignment, rival, step, feedback)
        if max(own, other) < _TELLING:
            own, other = _by_edges(alignment, step), _by_edges(rival, step)
        best = max(best, (other / max(own, 1e-3), rival.guide), key=lambda pair: pair[0])
    return best


def _moved(guide: Mapping, period: Array) -> Mapping:
    return lambda xy: guide(xy + period)


def _periods(alignment: Alignment, suspect: float) -> Iterator[tuple[Array, float]]:
    """Shifts in the image's pixels that are suspect, on the whole overlap and on ever less."""
    overlap = alignment.overlap
    if overlap is None:
        return
    step, middle = overlap.side / _SIDE, overlap.box.mean(axis=0)
    while True:
        box = np.clip([middle - step * _SIDE * 0.6, middle + step * _SIDE * 0.6], *overlap.box)
        part = replace(overlap, box=box)
        overlay = Overlay.of(part, alignment.reference, alignment.guide, step)
        for shift in _rival_shifts(overlay, suspect):
            yield shift * step, step
        step /= 4
        if step < max(1, 1 / overlap.scale):
            return


def _rival_shifts(overlay: Overlay, suspect: float) -> Array:
    """(n, 2): the highest peaks of the whole overlay's correlation besides that at no shift."""
    shape = [fft.next_fast_len(size * 3 // 2) for size in overlay.image.shape]
    spectra, coverage = [], []
    for values in overlay.image, overlay.reference:
        field = orientation_field(values)
        field -= field.mean() * (field != 0)
        spectra.append(fft.fft2(field, shape))
        coverage.append(fft.rfft2(np.isfinite(values).astype(np.float32), shape))
    products = fft.ifft2(spectra[0].conj() * spectra[1]).real
    shared = fft.irfft2(coverage[0].conj() * coverage[1], shape)
    surface = products / np.maximum(shared, _LEAST_OVERLAP * shared[0, 0] + 1)
    own = surface[0, 0]
    surface[surface < ndimage.maximum_filter(surface, 5, mode="wrap")] = 0
    surface[np.ix_(np.arange(-2, 3), np.arange(-2, 3))] = 0
    peaks = np.argwhere(surface > max(suspect * own, 0))
    peaks = peaks[np.argsort(-surface[tuple(peaks.T)])[:_RIVALS]]
    return np.where(peaks > np.divide(shape, 2), peaks - shape, peaks)[:, ::-1]


def _by_grey_values(own: Alignment, rival: Alignment, step: float, feedback: Feedback) -> Array:
    """For both guides, the mean quality of the same windows; 0 where they peak elsewhere."""
    if rival.overlap is None:
        return np.array([1, 0])
    level = rival.overlap.finest_level
    sites = rival.overlap.sites(_WINDOW << level, _WINDOWS)
    corners = sites[:, None] + (_WINDOW << level) * grid_over((-0.7, -0.7, 0.7, 0.7), 2, 2)
    for one in own, rival:
        whole = one.reference.has_data(one.guide(corners.reshape(-1, 2))).reshape(-1, 4).all(axis=1)
        sites, corners = sites[whole], corners[whole]
    means = np.zeros(2)
    for index, one in enumerate([own, rival] if len(sites) else []):
        windows = Windows.at(sites, level, _WINDOW, one.guide, one.reference)
        found = windows.match(one.image, one.reference, feedback)
        miss = lengths(found.target - one.guide(found.source)) / found.pixel
        means[index] = found.quality[miss < 2 + step / 2**level].sum() / len(sites)
    return means


def _by_edges(alignment: Alignment, step: float) -> float:
    """The cells' mean correlation close to the guide."""
    cells = alignment.cells(step)
    return cells.heights(cells.summits(np.zeros((len(cells), 2)))[0]).mean() if cells else 0
