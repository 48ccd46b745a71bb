"""How a control point's errors show in the image: those of the click, and those of the height."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...base.arrays import Array, propagate
from ..neighbours import spread_out
from .adjustment import Adjusted, Sightings
from .choice import JUDGED_ON, readjust

DEM_ERROR = 0.08  # of its cell: about right from lidar to the worldwide DEMs
_DEM_SPREAD = 1.2  # of that error's logarithm
_DEM_FACTORS = 4.0 ** np.arange(-2, 3)
_MAP_CLICKS = 0.0, 1.0, 4.0  # errors of the target, in the ground's size of the source's error


@dataclass(frozen=True, eq=False)
class Noise:
    """The covariances of a control point: C = source + G ground Gᵀ, with G the sensor's slopes."""

    source: Array  # (n, 2, 2) or (2, 2)
    ground: Array  # (n, 3, 3) or (3, 3), in metres

    def in_image(self, slopes: Array) -> Array:
        """(n, 2, 2), given the sensor's (n, 2, 3) slopes."""
        return self.source + propagate(np.nan_to_num(slopes), self.ground)


@dataclass(frozen=True, eq=False)
class NoiseShares:
    """The errors on the ground that go with one unit of the given noise."""

    target: float  # metres east and north
    height: float  # metres, where the height is the DEM's

    def added_to(self, noise: Noise, from_dem: Array) -> Noise:
        """`from_dem` marks the points whose height is the DEM's."""
        level = np.diag([1.0, 1.0, 0.0])
        heights = np.multiply.outer(from_dem * self.height**2, np.eye(3) - level)
        return replace(noise, ground=noise.ground + self.target**2 * level + heights)


def weigh_noise(
    fit: Adjusted, sightings: Sightings, from_dem: Array, cell: float, stated: bool
) -> tuple[NoiseShares, float]:
    """The most probable shares, and the DEM's error in metres, as a mean over all of them.

    A wrong height moves a point only along the line from the nadir, and a wrong target moves near
    points more than far ones, so the residuals can tell these from errors in the image. `cell` is
    the DEM's, in metres. With `stated` deviations, nothing is added to the targets' own.
    """
    rows = spread_out(sightings.source, JUDGED_ON)
    some, from_dem = sightings.take(rows), from_dem[rows]
    slopes = np.nan_to_num(fit.sensor.slopes(some.ground))
    click = np.median(np.trace(some.covariance, axis1=1, axis2=2) / 2)
    on_ground = np.sqrt(click / np.median((slopes**2).sum(axis=(1, 2)) / 2))
    usual = DEM_ERROR * cell
    options, logs, variances = [], [], []
    for share, factor in product((0.0,) if stated else _MAP_CLICKS, _DEM_FACTORS):
        shares = NoiseShares(share * on_ground, factor * usual)
        noise = shares.added_to(Noise(some.covariance, np.zeros((3, 3))), from_dem)
        tried = readjust(fit, replace(some, covariance=noise.in_image(slopes)))
        options.append(shares)
        variances.append(tried.noise * shares.height**2)
        logs.append(tried.evidence - (np.log(variances[-1] / usual**2) / _DEM_SPREAD) ** 2 / 8)
    weights = np.exp(np.array(logs) - max(logs))
    error = np.exp(weights @ np.log(variances) / weights.sum() / 2)
    return options[int(weights.argmax())], float(error)
