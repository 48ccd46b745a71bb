"""Where a map cuts the globe open, as its control points show."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, Bounds, lengths
from ..engine.geometric.planes import Globe
from ..engine.geometric.polynomial import monomials
from ..engine.scaling import Scaling

_CUTS = 24  # that are tried
_FAR_FLUNG = 8  # times as far from the others, on the globe, as in the source


def believable(globe: Globe, source: Array, lonlat: Array) -> Array:
    """A mask of the points that may have a say in the plane: no wild slip, such as swapped axes."""
    possible = (np.abs(lonlat) <= np.array([1.5, 0.2501]) * globe.turn).all(axis=1)
    if len(source) < 4:
        return possible
    on_globe, in_source = (
        np.linalg.norm(points - np.median(points, axis=0), axis=1)
        for points in (globe.up(lonlat), source)
    )
    usual = np.median(on_globe) * np.maximum(in_source / (np.median(in_source) or 1), 1)
    sound = possible & (on_globe <= _FAR_FLUNG * usual)
    return sound if usual.min() > 1e-12 and sound.sum() >= 3 else possible


def unwrapped(globe: Globe, source: Array, lonlat: Array) -> Array:
    """The places with whole turns added to their longitudes, so that they lie as in the source.

    A sheet from 179.5 to -179.5 and a world map from -180 to 180 look alike in their longitudes
    alone. An affine fit tells them apart; failing that, an unmirrored similarity; and with two
    points, north being up. A world map may show the meridian of its cut on both edges.
    """
    turn, written = globe.turn, lonlat[:, 0]
    if np.ptp(written) <= turn / 2 and np.ptp(lonlat[:, 1]) < turn / 6:
        return lonlat
    unit = Scaling.round(source).apply(source)
    terms = monomials(unit, 1)
    basis = np.linalg.pinv(terms)

    def cut_at(west: float) -> Array:
        eastwards = (written - west) % turn
        eastwards[(eastwards == 0) & (unit[:, 0] > 0)] = turn
        joined = globe.near(lonlat, west + eastwards)
        for _ in range(2):  # points near the cut go to the edge on which they were clicked
            joined = globe.near(lonlat, terms @ (basis @ joined[:, 0]))
        middle = (joined[:, 0].min() + joined[:, 0].max()) / 2
        return joined - (turn * np.floor(middle / turn + 0.45), 0)

    def unlikeness(target: Array) -> float:
        goal = Scaling.round(target).apply(target)
        affine = lengths(goal - terms @ (basis @ goal)).mean()
        factor = np.vdot(unit @ [1, 1j], goal @ [1, 1j]) / len(unit)
        return float(affine + 0.1 * (1 - abs(factor)) + 0.001 * abs(np.angle(factor)))

    meridians = np.unique(written % turn)
    best = min(map(cut_at, meridians[:: len(meridians) // _CUTS + 1]), key=unlikeness)
    return best if unlikeness(best) < unlikeness(lonlat) - 1e-6 else lonlat


def central_longitude(globe: Globe, source: Array, lonlat: Array, bounds: Bounds | None) -> float:
    """That of the image's middle if the map may span the globe, and else of the points' middle."""
    west, east = lonlat[:, 0].min(), lonlat[:, 0].max()
    if bounds is None or len(source) < 3 or east - west < globe.turn / 4:
        return float(west + east) / 2
    scaling = Scaling.round(source)
    fit = np.linalg.lstsq(monomials(scaling.apply(source), 1), lonlat[:, 0], rcond=None)[0]
    middle = scaling.apply(np.reshape(bounds, (2, 2)).mean(axis=0, keepdims=True))
    return float(np.clip((monomials(middle, 1) @ fit)[0], west, east))
