"""Blobs in a picture, each with a description that does not change with rotation or scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..base.sampling import between_rows, bilinear
from .picture import Picture

_SIGMAS = 1.2 * 2 ** (np.arange(4) / 3)  # three scales to a level, and one to subtract
_PIXELS_A_BLOB = 400  # at the finest of them
_CELL = 64  # pixels: blobs compete only within a cell, so that faint ground gets its share
_RINGS = np.array([1.3, 2.6, 4.0, 5.6, 7.4])  # radii of the samples, in sigmas
_SPOKES = np.exp(2j * np.pi * np.arange(16) / 16)


@dataclass(frozen=True, eq=False)
class Blobs:
    place: Array  # (n,) complex: pixel + i line × the picture's aspect
    frame: Array  # (n,) complex: the blob's size in pixels, and its direction
    look: Array  # (n, rings, spokes): samples around it, the first spoke along `frame`

    def joined(self, other: Blobs) -> Blobs:
        return Blobs(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))

    def take(self, which: Array) -> Blobs:
        return Blobs(self.place[which], self.frame[which], self.look[which])

    def negative(self) -> Blobs:
        """The features of the picture with dark and light exchanged."""
        return Blobs(self.place, -self.frame, -np.roll(self.look, len(_SPOKES) // 2, axis=2))

    def mirrored(self) -> Blobs:
        """The features of the picture with its lines negated."""
        look = self.look[:, :, -np.arange(len(_SPOKES))]
        return Blobs(self.place.conj(), self.frame.conj(), look)


def features_of(picture: Picture, level: int, feedback: Feedback) -> Blobs:
    """The extremes of a level's differences of Gaussians."""
    values, aspect = picture.overview(level), picture.aspect
    if aspect != 1:  # a turned copy looks the same only in square pixels
        rows = np.arange(0.5, aspect * len(values)) / aspect - 0.5
        values = between_rows(values, rows.clip(0, len(values) - 1))
    missing = np.isnan(values)
    blurred = np.where(missing, 0 if missing.all() else np.nanmean(values), values)
    blurred = ndimage.gaussian_filter(blurred, _SIGMAS[0], truncate=3)
    parts = []
    for sigma, wider in zip(_SIGMAS, _SIGMAS[1:]):
        feedback.step(0)
        finer, blurred = (
            blurred,
            ndimage.gaussian_filter(blurred, np.sqrt(wider**2 - sigma**2), truncate=3),
        )
        place = _blobs(np.where(missing, 0, finer - blurred), sigma)
        frame, look = _describe(np.where(missing, np.nan, blurred), place, sigma)
        whole = np.isfinite(look).all(axis=(1, 2))
        place = (place + 0.5 + 0.5j) * 2**level + complex(*picture.origin * [1, aspect])
        parts.append((place[whole], frame[whole] * 2**level, look[whole]))
    return Blobs(*map(np.concatenate, zip(*parts)))


def _blobs(response: Array, sigma: float) -> Array:
    """The roundest and strongest extremes of each cell, to a fraction of a pixel."""
    size = np.abs(response)
    across = np.maximum(np.maximum(size[:, :-2], size[:, 2:]), size[:, 1:-1])
    around = np.maximum(
        np.maximum(across[:-2], across[2:]), np.maximum(size[1:-1, :-2], size[1:-1, 2:])
    )
    row, column = np.add(np.divmod(np.flatnonzero(size[1:-1, 1:-1] > around), around.shape[1]), 1)
    steps = np.arange(-1, 2)[:, None, None] * size.shape[1] + np.arange(-1, 2)[:, None]
    near = response.take(row * size.shape[1] + column + steps)
    xx, yy = near[1, 0] + near[1, 2] - 2 * near[1, 1], near[0, 1] + near[2, 1] - 2 * near[1, 1]
    xy = (near[0, 0] + near[2, 2] - near[0, 2] - near[2, 0]) / 4
    # The lesser curvature: it is zero along an edge or a crop row, where a blob could slide.
    strength = np.abs(xx + yy) - np.hypot(xx - yy, 2 * xy)
    cell = row // _CELL * size.shape[1] + column // _CELL
    order = np.argsort(cell - strength.astype(float) / (3 * np.abs(strength).max(initial=1e-30)))
    rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    best = order[
        (rank < _CELL**2 / _PIXELS_A_BLOB * (_SIGMAS[0] / sigma) ** 2) & (strength[order] > 0)
    ]
    x, y = (near[1, 0] - near[1, 2]) / 2, (near[0, 1] - near[2, 1]) / 2
    with np.errstate(all="ignore"):
        offset = (yy * x - xy * y + 1j * (xx * y - xy * x)) / (xx * yy - xy * xy)
    return (column + 1j * row + np.where(np.abs(offset) < 1, offset, 0))[best]


def _describe(values: Array, place: Array, sigma: float) -> tuple[Array, Array]:
    """Each blob's frame, which points to its brighter side, and its samples in that frame."""

    def samples(frame: Array, rings: Array) -> Array:
        at = place[:, None, None] + frame[:, None, None] * rings[:, None] * _SPOKES
        return bilinear(values, at.real, at.imag)

    slope = np.nan_to_num(samples(np.array([sigma]), _RINGS[1:3]).sum(axis=1) @ _SPOKES)
    frame = sigma * np.exp(1j * np.angle(slope))
    look = samples(frame, _RINGS)
    look -= look.mean(axis=(1, 2), keepdims=True)
    with np.errstate(all="ignore"):
        return frame, look / look.std(axis=(1, 2), keepdims=True)
