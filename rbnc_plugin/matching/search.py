"""The orientation search: every turn, scale and shift is tried on thumbnails of both rasters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..base.threads import in_threads
from .orientation import orientation_field
from .picture import Picture

_SIDE = 48  # pixels across the thumbnail of the raster that shows less ground
_TURNS = np.linspace(0, np.pi, 26, endpoint=False)
_SCALE_STEP = 2 ** (1 / 6)
_FINE = 2  # the field is taken from pixels this many times as fine as the thumbnail's
_LEAST_OVERLAP = 0.3  # a smaller one is scored as if it were this large
_MOST_PIXELS = 4_000_000  # of the larger thumbnails of all scales together
_APART = _SIDE // 4  # between a best shift and its runner-up
_BATCH_PIXELS = 200_000


@dataclass(frozen=True)
class Pose:
    """A similarity from the image to the reference. Positions are x + i y × the pixels' aspect."""

    score: float
    factor: complex
    shift: complex
    mirrored: bool  # the image's positions are conjugated first
    aspects: tuple[float, float]

    def __call__(self, pixels: Array) -> Array:
        place = pixels @ [1, (-1j if self.mirrored else 1j) * self.aspects[0]]
        place = self.factor * place + self.shift
        return np.column_stack([place.real, place.imag / self.aspects[1]])


class Search:
    """Where the image may lie in the reference."""

    def __init__(self, image: Picture, reference: Picture) -> None:
        self._pictures = image, reference
        self._sides = [np.sqrt(one.data_area * one.aspect) for one in self._pictures]
        self._turned: dict[tuple[int, bool], tuple[Array, complex]] = {}

    def scales(self, known: float | None) -> list[float]:
        """The reference's pixels to one of the image's: those worth a try, as far as time allows.

        They lie near a known scale; within a factor of two of equal pixels; or within a factor of
        three of showing as much ground.
        """
        if min(self._sides) < _SIDE / 2:
            return []
        alike = self._sides[1] / self._sides[0]
        powers: list[int] = []
        for middle, factor in (known or 1, 1.2), (1, 2), (alike, 3):
            nearest, span = np.rint(np.log([middle, factor]) / np.log(_SCALE_STEP)).astype(int)
            powers += [nearest + step for step in sorted(range(-span, span + 1), key=abs)]
        scales, left = [], _MOST_PIXELS
        for scale in _SCALE_STEP ** np.array(list(dict.fromkeys(powers))):
            small, steps = self._steps(scale)
            large = self._pictures[1 - small]
            pixels = (large.size * [1, large.aspect] / steps[1 - small] + _SIDE).prod()
            if pixels < left and min(steps) > 0.7:
                scales.append(float(scale))
                left -= pixels
        return scales

    def placements(self, scales: list[float], feedback: Feedback, *, mirrored: bool) -> list[Pose]:
        """The best shift of each turn and scale, and a few runners-up, the likeliest first."""
        found = in_threads(lambda one, told: self._at_scale(one, mirrored, told), scales, feedback)
        return sorted((one for some in found for one in some), key=lambda one: -one.score)

    def _steps(self, scale: float) -> tuple[int, Array]:
        """Which raster shows less ground, and each one's pixels to one of its thumbnail's."""
        ground = self._sides[0] * scale, self._sides[1]
        return int(ground[1] < ground[0]), min(ground) / _SIDE / np.array([scale, 1])

    def _at_scale(self, scale: float, mirrored: bool, feedback: Feedback) -> list[Pose]:
        small, steps = self._steps(scale)
        key = small, mirrored
        if key not in self._turned:
            self._turned[key] = _turned(self._pictures[small], steps[small], mirrored)
        patterns, pivot = self._turned[key]
        large, step = self._pictures[1 - small], steps[1 - small]
        field = _fine_field(large, step)[::_FINE, ::_FINE]
        scores, turns, places = _best_shifts(patterns, field, feedback)
        places = _corner(large) + step * (places + (0.5 + 0.5j) / _FINE)
        factors = step / steps[small] * np.exp(1j * turns)
        shifts = places - factors * (pivot.conjugate() if mirrored else pivot)
        if small:  # the reference was placed in the image
            factors, shifts = 1 / factors, -shifts / factors
            if mirrored:
                factors, shifts = factors.conj(), shifts.conj()
        aspects = self._pictures[0].aspect, self._pictures[1].aspect
        return [Pose(*one, mirrored, aspects) for one in zip(scores, factors, shifts)]


def _corner(picture: Picture) -> complex:
    return complex(*picture.origin * [1, picture.aspect])


def _fine_field(picture: Picture, step: float) -> Array:
    """The field without its mean, in square pixels, smooth enough to take every second one."""
    steps = step / _FINE / np.array([1, picture.aspect])
    values = picture.resampled(picture.origin, steps, np.ceil(picture.size / steps).astype(int))
    field, known = orientation_field(values), np.isfinite(values)
    field = (field - field.sum() / max(known.sum(), 1)) * known
    return ndimage.gaussian_filter(field.real, 1) + 1j * ndimage.gaussian_filter(field.imag, 1)


def _turned(picture: Picture, step: float, mirrored: bool) -> tuple[Array, complex]:
    """The thumbnail at each turn, as (turns, 2, width, width) real channels, and its pivot."""
    field = np.pad(_fine_field(picture, step), 1)
    rows, columns = np.nonzero(field)
    known = np.append(columns + 1j * rows, [] if len(rows) else [0])
    pivot = known.mean()
    half = int(min(np.abs(known - pivot).max() / _FINE, 1.5 * _SIDE))
    axis = np.arange(-half, half + 1) * _FINE
    spin = np.exp(1j * _TURNS)[:, None, None]
    offsets = (axis + 1j * axis[:, None]) / spin
    at = pivot + (offsets.conj() if mirrored else offsets)
    rows, columns = (
        np.rint(along).astype(int).clip(0, size - 1)
        for along, size in zip((at.imag, at.real), field.shape)
    )
    turned = (field.conj() if mirrored else field)[rows, columns] * spin**2
    channels = np.stack([turned.real, turned.imag], axis=1).astype(np.float32)
    channels /= np.sqrt((channels[0] ** 2).sum()) + 1e-20
    return channels, _corner(picture) + step / _FINE * (pivot - 0.5 - 0.5j)


def _best_shifts(patterns: Array, field: Array, feedback: Feedback) -> tuple[Array, Array, Array]:
    """Each pattern's best correlation with the field, its turn, and where its middle lies then.

    The patterns turned by half a circle follow, at no cost: theirs are the conjugate spectra.
    """
    (rows, columns), width = field.shape, patterns.shape[-1]
    half = width // 2
    shape = [fft.next_fast_len(max(size + half, width), real=True) for size in field.shape]
    channels = np.zeros((2, *shape), np.float32)
    channels[:, :rows, :columns] = field.real, field.imag
    ahead, behind = (fft.rfft2(np.roll(channels, by, axis=(1, 2))) for by in (half, -half))
    energy = ndimage.uniform_filter(np.abs(field) ** 2, _SIDE, mode="constant")
    usual = np.sum(np.abs(field) ** 2) / max(np.count_nonzero(field), 1)
    weight = 1 / (_SIDE * np.sqrt(np.maximum(energy, _LEAST_OVERLAP * usual)) + 1e-20)

    found, best = [], np.zeros((rows, columns))
    batch = _BATCH_PIXELS // channels.size + 1
    for first in range(0, len(patterns), batch):
        feedback.step(0)
        spectra = fft.fft(fft.rfft(patterns[first : first + batch], shape[1]), shape[0], axis=-2)
        for side, product in enumerate([spectra.conj() * ahead, spectra * behind]):
            product = fft.ifft(product[:, 0] + product[:, 1], axis=1, overwrite_x=True)
            surfaces = fft.irfft(product[:, :rows], shape[1])[..., :columns] * weight
            for turn, surface in zip(_TURNS[first:] + side * np.pi, surfaces):
                found.append(_top(surface, turn))
                if found[-1][0] >= max(found)[0]:
                    best = surface
    # The same thing may stand in two places.
    _, turn, row, column = max(found)
    best[max(row - _APART, 0) : row + _APART, max(column - _APART, 0) : column + _APART] = 0
    scores, turns, y, x = np.transpose([*found, _top(best, turn)])
    return scores, turns, x + 1j * y


def _top(surface: Array, turn: float) -> tuple[float, float, int, int]:
    row, column = divmod(int(surface.argmax()), surface.shape[1])
    return float(surface[row, column]), turn, row, column
