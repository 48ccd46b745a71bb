"""One round of matching: windows of the image against the same ground in the reference."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, determinants, propagate
from ..base.bounds import grid_over
from ..base.feedback import Feedback
from ..base.threads import in_threads
from .correlation import correlate, detail, mask_nodata
from .picture import Picture, level_for
from .refinement import refine

_NODES = grid_over((-1, -1, 1, 1), 3, 3)
_REACH = 0.35  # of a window's width: where the guide is evaluated, on each side of the middle
_BATCH_PIXELS, _FEWEST_IN_BATCH = 2**17, 30  # of windows compared at once
_THREADS = 8
_MOST_NODATA = 0.7  # share of a window
_VAGUEST = 0.5  # pixels of a level: beyond it lies a lone edge, which fixes no point


@dataclass(frozen=True, eq=False)
class Matches:
    source: Array  # (n, 2) in the image's pixels
    target: Array  # (n, 2) in the reference's
    covariance: Array  # (n, 2, 2) of the target
    quality: Array  # (n,): the height of the phase correlation's peak
    pixel: Array  # (n,): a window's pixel, in the reference's
    tried: int  # windows, matched or not, that have detail in both rasters

    def __len__(self) -> int:
        return len(self.source)

    @property
    def share(self) -> float:
        return len(self) / max(self.tried, 1)

    @property
    def deviation(self) -> Array:
        """(n,): the radial standard deviation, in the reference's pixels."""
        return np.sqrt(np.trace(self.covariance, axis1=1, axis2=2))

    def joined(self, other: Matches) -> Matches:
        """With matches found at a second try of the same windows."""
        arrays = {
            name: np.concatenate([rows, getattr(other, name)])
            for name, rows in self._arrays().items()
        }
        return replace(self, tried=max(self.tried, len(self) + len(other)), **arrays)

    def take(self, which: Array) -> Matches:
        return replace(self, **{name: rows[which] for name, rows in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        return {name: rows for name, rows in vars(self).items() if name != "tried"}


@dataclass(frozen=True, eq=False)
class Windows:
    """Squares of `size` pixels of one of the image's levels, and where a guide puts them."""

    level: int
    size: int
    corners: Array  # (n, 2) in the level's pixels
    nodes: Array  # (n, 3, 3, 2): the guide at `_NODES`; parabolas interpolate between them

    @classmethod
    def at(cls, sites: Array, level: int, size: int, guide: Mapping, reference: Picture) -> Windows:
        """Those around `sites` that reach the reference, from the top down."""
        corners = np.rint(
            sites[np.argsort(sites[:, 1], kind="stable")] / 2**level - size / 2
        ).astype(int)
        nodes = (corners[:, None] + size * (0.5 + _REACH * _NODES)) * 2**level
        nodes = guide(nodes.reshape(-1, 2)).reshape(-1, 3, 3, 2)
        useful = reference.has_data(nodes).any(axis=(1, 2)) & np.isfinite(nodes).all(axis=(1, 2, 3))
        return cls(level, size, corners[useful], nodes[useful])

    def match(self, image: Picture, reference: Picture, feedback: Feedback) -> Matches:
        nodes, reach = self.nodes, _REACH * self.size
        sides = nodes[:, 1, 2] - nodes[:, 1, 0], nodes[:, 2, 1] - nodes[:, 0, 1]
        slopes = np.stack(sides, axis=-1) / (2 * reach)
        pixel = np.sqrt(np.abs(determinants(slopes)))
        first = self._cut(image, feedback.part(0, 0.1))
        second = self._sample(reference, level_for(pixel), feedback.part(0.1, 0.4))

        # Each batch is spread over the whole overlap, as its windows share their filters.
        count = min(first.size // _BATCH_PIXELS + 1, -(-len(nodes) // _FEWEST_IN_BATCH))
        batches = [np.arange(batch, len(nodes), count) for batch in range(count)]
        parts = in_threads(
            lambda rows, _: _compare(first[rows], second[rows]),
            batches,
            feedback.part(0.4, 1),
            _THREADS,
        )
        order = np.argsort(np.concatenate(batches))
        centre, shift, covariance, quality, contrast = (
            np.concatenate(p)[order] for p in zip(*parts)
        )

        found = quality > 0
        usual = np.median(contrast[found], axis=0) if found.any() else 0
        x, y = _parabolas((centre + shift).T / reach)
        return Matches(
            source=(self.corners + self.size / 2 + centre) * 2**self.level,
            target=np.einsum("ni,nijk,nj->nk", y, nodes, x),
            covariance=propagate(slopes, covariance),
            quality=quality,
            pixel=pixel,
            tried=int((found | (contrast > usual / 2).all(axis=1)).sum()),
        ).take(found)

    def _cut(self, image: Picture, feedback: Feedback) -> Array:
        """The image's values, with a rim of one pixel."""
        values = []
        for done, corner in enumerate(self.corners):
            feedback.step(done / len(self.corners))
            values.append(image.window(self.level, corner - 1, self.size + 2))
        return np.array(values)

    def _sample(self, reference: Picture, levels: Array, feedback: Feedback) -> Array:
        """The reference at the same pixels. A file is read downwards, as a JPEG must be."""
        width = self.size + 2
        values = np.empty((len(levels), width, width), np.float32)
        weights = _parabolas((np.arange(width) - (width - 1) / 2) / (_REACH * self.size))

        def fill(rows: Array, _: Feedback) -> None:
            for level in np.unique(levels[rows]).tolist():
                alike = rows[levels[rows] == level]
                positions = weights @ np.moveaxis(self.nodes[alike], -1, 0) @ weights.T
                values[alike] = reference.sample(level, positions)

        downwards = np.argsort(self.nodes[..., 1].min(axis=(1, 2)))
        batches = np.array_split(downwards, len(levels) // 16 + 1)
        in_threads(fill, batches, feedback, _THREADS if reference.holds(levels.min()) else 1)
        return values


def _compare(first: Array, second: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Each pair's centre, shift, covariance, quality (0 if it does not match) and two contrasts."""
    second = second - np.fmin.reduce(second, axis=(1, 2), keepdims=True)
    second_detail, squared = detail(second), detail(second * second)
    first_detail = detail(first)
    missing = mask_nodata(first_detail, second_detail, squared)
    usable = missing.mean(axis=(1, 2)) < _MOST_NODATA
    peaks = correlate(first_detail, second_detail)
    with np.errstate(all="ignore"):  # a blank window has no answer
        centre, shift, covariance = refine(first_detail, second_detail, squared, missing, peaks)
    found = usable & peaks.found & (np.trace(covariance, axis1=1, axis2=2) < _VAGUEST**2)
    found &= (np.abs(shift - peaks.shift) < 1).all(axis=1) & np.isfinite(centre[:, 0])
    centre[~found] = shift[~found] = covariance[~found] = 0
    return centre, shift, covariance, found * np.abs(peaks.height), peaks.contrast * usable[:, None]


def _parabolas(t: Array) -> Array:
    """(..., 3): the weights that interpolate at `t` between values at -1, 0 and 1."""
    return np.stack([t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2], axis=-1)
