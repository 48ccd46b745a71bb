"""An image and a spoilt copy of it whose true mapping is known, for matching."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal, gdal_array
from rbnc.rbnc_plugin.base.arrays import Array, lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.runtime.raster_file import open_raster
from scipy import ndimage

_UP = np.array([1, -1])  # between (pixel, line) and (column, -row)


def landscape(columns: int, rows: int, seed: int = 0) -> Array:
    """Grey values like an aerial photo's: fields with sharp borders, and detail at every scale."""
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) + 0.01
    noise = np.fft.rfft2(np.random.default_rng(seed).normal(size=(2, rows, columns)))
    soil, land = (np.fft.irfft2(z / frequency**k, (rows, columns)) for z, k in zip(noise, (1, 3)))
    fields = np.floor(land / land.std()) * 0.37 % 1
    return np.clip(70 + 120 * fields + 18 * soil / soil.std(), 1, 255)


def save(path: Path, values: Array) -> Path:
    array = gdal_array.OpenArray(np.clip(values, 0, 255).round().astype(np.uint8))
    gdal.GetDriverByName("GTiff").CreateCopy(str(path), array)
    return path


def grey(path: Path) -> Array:
    dataset = open_raster(path)
    if dataset.GetRasterBand(1).GetColorTable():
        dataset = gdal.Translate("", dataset, format="MEM", rgbExpand="rgb")
    return dataset.ReadAsArray().reshape(-1, dataset.RasterYSize, dataset.RasterXSize).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Copy:
    """The original, seen at a slant through a lens on wavy paper. Positions are (column, -row)."""

    original: Array
    turn: float = 6  # degrees
    scale: float = 1  # the original's pixels to one of the copy's
    bend: float = 1
    blur: float = 1  # pixels
    gamma: float = 0.7
    noise: float = 5  # grey levels

    @property
    def size(self) -> Array:
        return np.array(self.original.shape[::-1])

    def truth(self, xy: Array) -> Array:
        """From the copy to the original."""
        middle, radius = self.size * _UP / 2, self.size.max() / 2
        z = (xy - middle) @ [1, 1j] / radius
        z = z * (1 + 0.03 * self.bend * np.abs(z) ** 2)
        z = z + 0.008 * self.bend * (np.sin(6 * z.imag + 0.5) + 1j * np.cos(4 * z.real))
        z = z / (1 + 0.04 * z.real + 0.03 * z.imag)
        z = z * radius * self.scale * np.exp(1j * np.radians(self.turn))
        return middle + np.column_stack([z.real, z.imag])

    def values(self) -> Array:
        """The copy's pixels; black where the original has none."""
        centres = np.indices(self.original.shape)[::-1].reshape(2, -1).T + 0.5
        at = self.truth(centres * _UP) * _UP - 0.5
        values = ndimage.map_coordinates(self.original, at.T[::-1]).reshape(self.original.shape)
        values = ndimage.gaussian_filter(values, self.blur).clip(0, 255)
        noise = np.random.default_rng(99).normal(0, self.noise, values.shape)
        return 20 + 200 * (values / 255) ** self.gamma + noise

    def clicks(self, count: int = 5) -> rbnc.ControlPoints:
        """Points that are each 2 px off."""
        shares = np.array([[0.2, 0.2], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8], [0.5, 0.5]])[:count]
        source, angle = shares * self.size * _UP, np.random.default_rng(0).uniform(0, 7, count)
        slip = 2 * np.column_stack([np.cos(angle), np.sin(angle)])
        return rbnc.ControlPoints.of(source, self.truth(source) + slip)

    def textured(self) -> Array:
        """A grid over the copy, where the original varies by 3 grey levels within 15 pixels."""
        grid = grid_over((5, 5, *self.size - 5), 80, 60) * _UP
        at = self.truth(grid) * _UP
        inside = ((at > 0) & (at < self.size)).all(axis=1)
        smooth = ndimage.gaussian_filter(self.original, 1.5)
        variance = ndimage.uniform_filter(smooth**2, 31) - ndimage.uniform_filter(smooth, 31) ** 2
        column, row = at[inside].astype(int).T
        return grid[inside][variance[row, column] > 9]

    def errors(self, source: Array, target: Array) -> Array:
        return lengths(target - self.truth(source))
