"""An overlay cut into disjoint cells, each with its orientation correlation at every shift."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ..base.arrays import Array
from .orientation import orientation_field
from .overlay import Overlay

_LEAST_ENERGY = 0.01  # the field's mean square in a cell with detail; a full one has about 0.3
_MOST_NODATA = 0.4  # share of a cell


@dataclass(frozen=True, eq=False)
class Cells:
    """Those that have detail in both rasters. Shifts are in pixels of the overlay."""

    step: float  # the image's pixels to one of the overlay's
    covered: Array  # (rows, columns) bool: the cells that have data in both, with detail or not
    index: Array  # (n, 2): row and column
    centres: Array  # (n, 2) in the image's pixels: of each cell's detail
    surfaces: Array  # (n, 2 reach + 1, 2 reach + 1): correlations, with no shift in the middle

    @classmethod
    def of(cls, overlay: Overlay, size: int) -> Cells:
        """Cells of `size` pixels a side, compared at shifts of up to half of that."""
        reach = size // 2
        shape = np.rint(np.divide(overlay.image.shape, size)).astype(int).clip(1)
        missing = np.isnan(overlay.image + overlay.reference)
        covered = _blocks(_sized(~missing, shape * size), size).mean(axis=(2, 3)) > 1 - _MOST_NODATA
        ours, theirs = (
            _sized(orientation_field(values), shape * size)
            for values in (overlay.image, overlay.reference)
        )
        theirs = np.pad(theirs, reach)
        patterns = _blocks(ours, size)[covered]
        patterns -= patterns.mean(axis=(1, 2), keepdims=True)
        detail = np.abs(patterns) ** 2
        own = detail.mean(axis=(1, 2))
        # The reference's variance under the cell, at each shift.
        spread = ndimage.uniform_filter(np.abs(theirs) ** 2, size)
        for part in theirs.real, theirs.imag:
            spread -= ndimage.uniform_filter(part, size) ** 2
        spread = _blocks(spread[reach:, reach:], size, size + 1)[: shape[0], : shape[1]][covered]
        useful = np.minimum(own, spread[:, reach, reach]) > _LEAST_ENERGY

        index, spread = np.argwhere(covered)[useful], spread[useful]
        around = _blocks(theirs, size, 2 * size)[tuple(index.T)]
        spectra = fft.fft(fft.fft(patterns[useful], 2 * size), 2 * size, axis=1)
        spectra = np.conjugate(spectra, out=spectra) * fft.fft2(around, overwrite_x=True)
        products = fft.ifft(fft.ifft(spectra, axis=1)[:, : size + 1])[..., : size + 1].real
        spread = spread + 0.3 * spread.mean(axis=(1, 2), keepdims=True)
        surfaces = products / (size**2 * np.sqrt(own[useful, None, None] * spread / 1.3))

        detail, axis = detail[useful], np.arange(size) + 0.5
        within = np.column_stack([detail.sum(axis=1) @ axis, detail.sum(axis=2) @ axis])
        centres = index[:, ::-1] * size + within / detail.sum(axis=(1, 2))[:, None]
        return cls(overlay.step, covered, index, overlay.origin + overlay.step * centres, surfaces)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def reach(self) -> int:
        return self.surfaces.shape[1] // 2

    def pooled(self, width: int) -> Cells:
        """Overlapping squares of `width` cells a side, whose peaks stand out better."""
        counts = self._summed(np.ones(len(self)), width)
        kept = counts >= width
        centres = self._summed(self.centres, width)[kept] / counts[kept, None]
        surfaces = self._summed(self.surfaces, width)[kept] / counts[kept, None, None]
        return replace(self, index=np.argwhere(kept), centres=centres, surfaces=surfaces)

    def _summed(self, values: Array, width: int) -> Array:
        grid = np.zeros((*np.maximum(self.covered.shape, width), *values.shape[1:]), values.dtype)
        grid[tuple(self.index.T)] = values
        for axis in 0, 1:
            parts = np.moveaxis(sliding_window_view(grid, width, axis), -1, 0)
            grid = sum(parts[1:], parts[0])
        return grid

    def heights(self, shifts: Array) -> Array:
        """The correlation at (..., n, 2) shifts, to the nearest pixel; 0 beyond the reach."""
        at = np.rint(shifts).astype(int)
        x, y = np.moveaxis(at.clip(-self.reach, self.reach) + self.reach, -1, 0)
        inside = np.maximum(np.abs(at[..., 0]), np.abs(at[..., 1])) <= self.reach
        return self.surfaces[np.arange(len(self)), y, x] * inside

    def peaks(self) -> Array:
        """(n, 2): the whole shift at which each cell correlates best."""
        width = self.surfaces.shape[1]
        best = self.surfaces.reshape(len(self), width**2).argmax(axis=1)
        return np.column_stack([best % width, best // width]) - self.reach

    def summits(self, near: Array) -> tuple[Array, Array]:
        """The tops within two pixels of (n, 2) shifts, to a fraction of one, and their sharpness.

        The sharpness is the (n, 2, 2) curvature of the surface, which is 0 where there is no top.
        """
        offsets = np.mgrid[-2:3, -2:3].T.reshape(-1, 1, 2)
        best = np.rint(near) + offsets[self.heights(near + offsets).argmax(axis=0), 0]
        z = self.heights(best + np.mgrid[-1:2, -1:2].T[:, :, None])  # [y, x, cell]
        xx, yy = 2 * z[1, 1] - z[1, 0] - z[1, 2], 2 * z[1, 1] - z[0, 1] - z[2, 1]
        xy = (z[0, 2] + z[2, 0] - z[0, 0] - z[2, 2]) / 4
        curvature = np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2).astype(float)
        top = (z.max(axis=(0, 1)) == z[1, 1]) & (z[1, 1] > 0) & (xx * yy > xy * xy)
        curvature *= (top & (np.abs(best).max(axis=1) < self.reach))[:, None, None]
        slope = np.column_stack([z[1, 2] - z[1, 0], z[2, 1] - z[0, 1]]) / 2
        fraction = np.linalg.solve(curvature + 1e-3 * np.eye(2), slope[..., None])[..., 0]
        return best + fraction.clip(-1, 1), curvature


def _sized(values: Array, shape: Array) -> Array:
    """Cut, or filled with zeros, at the bottom and the right."""
    values = values[: shape[0], : shape[1]]
    return np.pad(values, [(0, more) for more in shape - values.shape])


def _blocks(values: Array, spacing: int, width: int | None = None) -> Array:
    """(rows, columns, width, width): a view of squares that begin every `spacing` pixels."""
    return sliding_window_view(values, (width or spacing,) * 2)[::spacing, ::spacing]
