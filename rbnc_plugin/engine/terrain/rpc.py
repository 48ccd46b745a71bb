"""A satellite scene's own rational polynomial coefficients, with a correction in the image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths, solve_pairs
from .chart import Chart
from .sensor import FAR, Hypothesis, Sensor, normalised
from .surface import curvature_drop

_POINTING = 20.0  # metres by which a scene's RPCs are usually off
_DRIFT = 2e-4  # and their usual error of scale


@dataclass(frozen=True, eq=False)
class Rpc(Sensor):
    """The RPC00B model, then the shift and linear terms of Grodecki and Dial (2003)."""

    rpcs: Array  # (90,): five offsets and five scales, then four cubics, in GDAL's order
    to_degrees: Chart  # from metres east and north to longitude and latitude
    earth_radius: float
    geoid: float  # the ellipsoid's height less the DEM's
    to_source: Array  # (2, 3): from GDAL's (pixel, line, 1)

    def hypotheses(self) -> list[Hypothesis]:
        """A shift; a drift too; and RPCs that are far off, as those of a cropped scene are."""
        shift = _POINTING / self.units.size
        return [
            Hypothesis("rpc", np.zeros(6), np.array([move, drift, drift] * 2), chance)
            for move, drift, chance in ((shift, 0, 0.5), (shift, _DRIFT, 0.4), (0.5, 0.01, 0.05))
        ]

    def evaluate(self, coefficients: Array, unit: Array) -> tuple[Array, Array]:
        ground = unit * self.units.size + self.units.origin
        heights = ground[:, 2] + curvature_drop(ground, self.earth_radius) + self.geoid
        pixels = rpc_pixels(self.rpcs, self.to_degrees(ground[:, :2]), heights)
        x, y = self.units.image.apply(pixels @ self.to_source[:, :2].T + self.to_source[:, 2]).T
        a0, a1, a2, b0, b1, b2 = coefficients
        return x + a0 + a1 * x + a2 * y, y + b0 + b1 * x + b2 * y

    def rays(self, source: Array) -> tuple[Array, Array]:
        """The straight line through the places that a position shows at two heights."""
        span = self.rpcs[9] / 2
        high = self._locate(source, self.units.origin + np.array([0, 0, span]))
        directions = normalised(self._locate(source, high - [0, 0, 2 * span]) - high)
        return high - FAR * directions, directions

    def _locate(self, source: Array, start: Array) -> Array:
        """Newton's method, at the heights of `start`."""
        ground = np.broadcast_to(start, (len(source), 3)).copy()
        for turn in range(12):
            if turn < 3:
                slopes = self.slopes(ground)[..., :2]
            step = solve_pairs(slopes, source - self(ground))
            ground[:, :2] += step
            if not (lengths(step) > 1e-7).any():
                break
        return ground

    def describe(self) -> tuple[str, dict[str, float]]:
        scale = self.units.image.scale[0]
        values = self.coefficients * [scale, 1, 1, scale, 1, 1]
        formula = (
            "The image's RPCs, plus a0 + a1 u + a2 v in x and b0 + b1 u + b2 v in y, with u and v "
            "counted from the middle of the image"
        )
        return formula, dict(zip(("a0", "a1", "a2", "b0", "b1", "b2"), values))


def rpc_pixels(rpcs: Array, lonlat: Array, heights: Array) -> Array:
    """(n, 2) of GDAL's (pixel, line), for WGS 84 degrees and heights above the ellipsoid."""
    x = ((lonlat[:, 0] - rpcs[3] + 180) % 360 - 180) / rpcs[8]
    y, z = (lonlat[:, 1] - rpcs[2]) / rpcs[7], (heights - rpcs[4]) / rpcs[9]
    xy, xx, yy, zz = x * y, x * x, y * y, z * z
    terms = [np.ones(len(x)), x, y, z, xy, x * z, y * z, xx, yy, zz, xy * z]
    terms += [xx * x, x * yy, x * zz, xx * y, yy * y, y * zz, xx * z, yy * z, zz * z]
    line, line_divisor, sample, sample_divisor = rpcs[10:].reshape(4, 20) @ np.array(terms)
    unit = np.column_stack([sample / sample_divisor, line / line_divisor])
    return unit * rpcs[[6, 5]] + rpcs[[1, 0]] + 0.5  # RPCs count from the first pixel's centre
