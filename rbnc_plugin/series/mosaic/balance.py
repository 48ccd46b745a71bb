"""Evening out brightness and colour between sheets, by what they show where they meet.

Each band of a sheet gets a gain, which may rise across it and towards its rim, as paper yellows
and as a lens darkens the corners. The gains' logarithms are fitted to cells on the map.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ...base.bounds import Bounds, grid_over
from ...base.errors import about_sheet
from ...base.feedback import Feedback
from ...base.threads import in_threads
from ...engine.block.sparse import Sparse
from ...raster.bands import Bands
from ...raster.colours import Colours
from ...raster.picture_reader import PictureReader
from ...runtime.raster_file import open_raster
from .models import ModelSource
from .pieces import Piece

_SAMPLES, _BLOCK = 48, 4  # along a side of a sheet; and reduced pixels along a sample
_CELLS = 12  # along the usual sheet
_FEWEST = 3  # samples of a sheet in a cell
_MISS = 0.03  # by which two sheets usually differ in a cell, once balanced
_USUAL = np.array(
    [0.04, 0.015, 0.015, 0.01]
)  # of the gain, its two slopes, and its fall to the rim
_TONE = 0.75  # the quantile of a sheet's values that is its paper
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Gain:
    extent: Bounds  # the sheet's, across which u and v run from -1 to 1
    terms: Array  # (bands, 4): the logarithm is their sum, times 1, u, v and u² + v² - ⅔

    def apply(self, planes: Array, x: Array, y: Array, bands: Bands) -> None:
        """Change drawn `planes` in place. Their columns lie at `x` and their rows at `y`."""
        (left, bottom), (width, height) = self.extent.middle, self.extent.size / 2
        u, v = (x - left) / width, (y - bottom) / height
        for plane, (level, east, north, rim) in zip(planes, self.terms):
            across = np.exp(level + east * u + rim * (u * u - 2 / 3)).astype(np.float32)
            values = plane * across * np.exp(north * v + rim * v * v).astype(np.float32)[:, None]
            if plane.dtype.kind in "iu":
                limits = np.iinfo(plane.dtype)
                top = min(limits.max, 2**bands.bits - 1) if bands.bits else limits.max
                values = np.rint(values).clip(limits.min, top)
            # A hole stays one, and no value becomes one.
            holes = (plane == bands.nodata) | (values == bands.nodata)
            np.copyto(plane, values, "unsafe", where=~holes)


def gains_of(
    sheets: list[Piece], source: ModelSource, crs: str | None, colours: Colours, feedback: Feedback
) -> list[Gain]:
    samples = in_threads(
        lambda sheet, told: _samples(sheet, source, crs, colours, told.muted()), sheets, feedback
    )
    side = np.median([sheet.extent.size for sheet in sheets], axis=0) / _CELLS
    pairs, places, differences = map(
        np.concatenate, zip(*(_meetings(samples, side, offset) for offset in (0, 0.5)))
    )
    extents = np.array([(sheet.extent.middle, sheet.extent.size / 2) for sheet in sheets])[pairs]
    unit = (places[:, None] - extents[:, :, 0]) / extents[:, :, 1]
    terms = np.dstack([np.ones(pairs.shape), unit, (unit**2).sum(axis=2) - 2 / 3])
    design = (terms * [[1], [-1]]).reshape(len(pairs), 1, 8)
    unknowns = np.arange(4 * len(sheets)).reshape(-1, 4)
    columns = unknowns[pairs].reshape(-1, 8)
    system = Sparse([pairs[:, 0], np.arange(len(sheets))], [columns, unknowns], np.zeros(0, int))

    # A sheet that meets no other is given the usual tone.
    tones = np.array(
        [np.quantile(v, _TONE, axis=0) if len(v) else v.sum(0) + np.nan for _, v in samples]
    )
    alone = ~np.isin(np.arange(len(sheets)), pairs) & np.isfinite(tones[:, 0])
    expected = np.zeros((*tones.shape, 4))
    if alone.any():
        expected[alone, :, 0] = np.nanmedian(tones, axis=0) - tones[alone]
    priors, found = np.tile(np.diag(1 / _USUAL), (len(sheets), 1, 1)), np.zeros(expected.shape)
    for done in range(_ROUNDS):
        feedback.step(1)
        misses = differences + np.einsum(
            "mk,mbk->mb", design[:, 0], np.dstack(list(found[pairs.T]))
        )
        scale = max(_MISS, np.median(np.abs(misses)) if len(misses) and done < 2 else 0)
        roots = 1 / np.sqrt(scale**2 + (misses**2).mean(axis=1, keepdims=True))
        for band in range(tones.shape[1]):
            left = [differences[:, [band]] * roots, -expected[:, band] / _USUAL]
            found[:, band] = system.solve([design * roots[..., None], priors], left)[0].reshape(
                -1, 4
            )
    most = np.exp(np.abs(found[..., 0]).max()) - 1
    feedback.info(f"The sheets are balanced, by gains of up to {most:.0%}.")
    return [Gain(sheet.extent, own) for sheet, own in zip(sheets, found)]


def _samples(
    sheet: Piece, source: ModelSource, crs: str | None, colours: Colours, feedback: Feedback
) -> tuple[Array, Array]:
    """(n, 2) places on the map, and the (n, bands) logarithms of its values there."""
    own = sheet.contents.bands
    with about_sheet(sheet.image):
        placement = sheet.placement(source.opened(sheet.model), crs, feedback)
        planes = PictureReader(open_raster(sheet.image), own.numbers).values(_SAMPLES * _BLOCK)
    blocks = planes.reshape(-1, _SAMPLES, _BLOCK, _SAMPLES, _BLOCK)
    values = np.median(blocks, axis=(2, 4)).reshape(len(planes), -1).T
    if colours.recoloured:
        values = values / (255 if sheet.contents.palette else own.opaque)
    count, half = len(colours.bands.numbers), placement.size / _SAMPLES / 2
    values = np.broadcast_to(values[:, :count], (len(values), count))
    pixels = grid_over(Bounds.between(half, placement.size - half), _SAMPLES, _SAMPLES)
    places = placement.forward(pixels)
    kept = (values > 0).all(axis=1) & np.isfinite(places[:, 0])
    for corner in grid_over(Bounds.between(-half, half), 2, 2) if placement.mask else ():
        kept &= placement.mask is None or placement.mask.contains(pixels + corner)
    return places[kept], np.log(values[kept])


def _meetings(
    samples: list[tuple[Array, Array]], side: Array, offset: float
) -> tuple[Array, Array, Array]:
    """For cells that two sheets share: the (m, 2) sheets, the middles, and their differences."""
    keys, medians = [], []
    for number, (places, values) in enumerate(samples):
        cells, cell, counts = np.unique(
            np.floor(places / side + offset), axis=0, return_inverse=True, return_counts=True
        )
        middles = counts.cumsum() - counts // 2 - 1
        usual = [band[np.lexsort([band, cell.ravel()])][middles] for band in values.T]
        keys.append(np.column_stack([cells, np.full(len(cells), number)])[counts >= _FEWEST])
        medians.append(np.transpose(usual)[counts >= _FEWEST])
    order = np.lexsort(np.concatenate(keys).T[::-1])
    key, median = np.concatenate(keys)[order], np.concatenate(medians)[order]
    first = np.flatnonzero((key[1:, :2] == key[:-1, :2]).all(axis=1))
    pairs = np.column_stack([key[first, 2], key[first + 1, 2]]).astype(int)
    return pairs, (key[first, :2] + 0.5 - offset) * side, median[first] - median[first + 1]
