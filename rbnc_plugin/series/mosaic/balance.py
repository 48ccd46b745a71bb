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
    [0.2, 0.008, 0.008, 0.008]
)  # of the gain, its two slopes, and its fall to the rim
_TONE = 0.75  # the quantile of a sheet's values that is its paper
_HIGHLIGHTS = 0.99  # the quantile of all values that stays below white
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
    extents = np.array([sheet.extent for sheet in sheets])
    terms = _without_ramp(_fitted(extents, samples, feedback), extents, samples)
    # What was exposed for dark ground must not burn out the rest.
    lifted = np.concatenate([values + own[:, 0] for (_, values), own in zip(samples, terms)])
    if len(lifted) and colours.bands.dtype.kind == "u":
        white = 0 if colours.recoloured else np.log(colours.bands.opaque)
        terms[..., 0] -= max(np.quantile(lifted.max(axis=1), _HIGHLIGHTS) - white, 0)
    most = np.abs(np.exp(terms[..., 0]) - 1).max()
    feedback.info(f"The sheets are balanced, which changes their values by up to {most:.0%}.")
    return [Gain(sheet.extent, own) for sheet, own in zip(sheets, terms)]


def _fitted(extents: Array, samples: list[tuple[Array, Array]], feedback: Feedback) -> Array:
    """(sheets, bands, 4) terms, by least squares in which cells that disagree lose their say."""
    count, (lows, highs) = len(samples), np.hsplit(extents, 2)
    side = np.median(highs - lows, axis=0) / _CELLS
    meetings = (_meetings(samples, side, offset) for offset in (0, 0.5))
    pairs, places, differences = map(np.concatenate, zip(*meetings))
    unit = 2 * (places[:, None] - lows[pairs]) / (highs - lows)[pairs] - 1
    design = np.dstack([np.ones(pairs.shape), unit, (unit**2).sum(axis=2) - 2 / 3]) * [[1], [-1]]
    unknowns, priors = np.arange(4 * count).reshape(-1, 4), np.diag(1 / _USUAL)
    columns = [unknowns[pairs].reshape(-1, 8), unknowns]
    system = Sparse([pairs[:, 0], np.arange(count)], columns, np.zeros(0, int))
    terms = expected = _of_lone_sheets(samples, ~np.isin(np.arange(count), pairs))
    for done in range(_ROUNDS if len(pairs) else 0):
        feedback.step(1)
        misses = differences + np.einsum("msk,msbk->mb", design, terms[pairs])
        scale = max(_MISS, np.median(np.abs(misses)) if done < _ROUNDS / 2 else 0)
        roots = 1 / np.sqrt(scale**2 + (misses**2).mean(axis=1, keepdims=True))
        designs = [design.reshape(-1, 1, 8) * roots[..., None], np.tile(priors, (count, 1, 1))]
        bands = (
            system.solve(designs, [difference[:, None] * roots, -usual @ priors])[0]
            for difference, usual in zip(differences.T, expected.swapaxes(0, 1))
        )
        terms = np.stack([band.reshape(-1, 4) for band in bands], axis=1)
    return terms


def _without_ramp(terms: Array, extents: Array, samples: list[tuple[Array, Array]]) -> Array:
    """Photos are all brighter on one side, and closing their seams adds that up across the mosaic.

    A ramp over all sheets opens no seam, so the gains' own is taken out as far as that levels them.
    """
    seen, (lows, highs) = (
        [n for n, (places, _) in enumerate(samples) if len(places)],
        np.hsplit(extents, 2),
    )
    if not seen:
        return terms
    middles, side = (lows + highs) / 2, np.median(highs - lows)
    middles = middles - middles[seen].mean(axis=0)
    tones = np.array(
        [(np.quantile(samples[n][1], _TONE, axis=0) + terms[n, :, 0]).mean() for n in seen]
    )
    slopes = np.linalg.solve(
        middles[seen].T @ middles[seen] + (side / 10) ** 2 * np.eye(2), middles[seen].T
    )
    of_gains, of_tones = slopes @ terms[seen, :, 0], slopes @ tones
    usual = of_gains.mean(axis=1)
    ramp = of_gains * np.clip(of_tones @ usual / (usual @ usual + 1e-300), 0, 1)
    levels, rises = middles @ ramp, (highs - lows)[:, None] / 2 * ramp.T
    return terms - np.dstack([levels, rises, 0 * levels])


def _of_lone_sheets(samples: list[tuple[Array, Array]], alone: Array) -> Array:
    """The terms that give the usual tone to each sheet that meets no other. The rest are 0."""
    terms = np.zeros((len(samples), samples[0][1].shape[1], 4))
    if seen := [number for number, (places, _) in enumerate(samples) if len(places)]:
        tones = np.array([np.quantile(samples[number][1], _TONE, axis=0) for number in seen])
        terms[seen, :, 0] = (np.median(tones, axis=0) - tones) * alone[seen, None]
    return terms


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
