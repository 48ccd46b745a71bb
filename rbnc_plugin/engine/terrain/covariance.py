"""The covariance of positions on the terrain."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...base.arrays import Array, blockwise, lengths, propagate
from ..uncertainty.covariance import Covariance
from .noise import Noise
from .view import ATTACHED, NOT_YET, TerrainTransform

_ANGLES = np.arange(6) * np.pi / 3
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, eq=False)
class TerrainUncertainty:
    """In the image, C = A Cθ Aᵀ + σ² g gᵀ, plus the correction's own and a fresh point's noise.

    A and g are the image position's changes with the coefficients and with the height, and σ is
    the DEM's error. Rays around the rim of that ellipse then carry it to the ground, so that it
    grows on slopes that face away, and at an edge reaches the ground behind.
    """

    coefficients: Array  # Cθ
    dem_error: float  # σ, in metres
    dem_reach: float  # the metres over which the DEM's errors are alike
    noise: Noise  # of a usual control point, but for its height
    correction: Covariance | None  # within the image; it then has the noise too
    rim: float = 2.45  # deviations from the middle to the rays: the 95 % ellipse
    transform: TerrainTransform = field(default=NOT_YET, metadata=ATTACHED)

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2)."""

        def block(xy: Array) -> Array:
            offsets = self._rim(xy, noise)[2]
            return offsets.swapaxes(1, 2) @ offsets

        return blockwise(block, source, 16)

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise. What the slopes leave unexplained is each point's own."""
        count, sensor = len(source), self.transform.view.sensor
        ground, root, offsets = self._rim(source, False)
        along = offsets.swapaxes(1, 2) @ (_RING * np.sqrt(2 / len(_RING)))
        slopes = along @ np.linalg.inv(root)
        design = (slopes @ sensor.design(ground)).reshape(2 * count, -1)
        total = propagate(design, self.coefficients).reshape(count, 2, count, 2)
        lifts = self.dem_error * (slopes @ sensor.slopes(ground))[..., 2]
        alike = np.exp(-lengths(ground[:, None] - ground) / self.dem_reach)
        total += np.multiply.outer(lifts, lifts) * alike[:, None, :, None]
        if self.correction is not None:
            shared = self.correction.joint(source)
            total += np.einsum("iab,ibjc,jdc->iajd", slopes, shared, slopes, optimize=True)
        each = np.arange(count)
        total[each, :, each] = offsets.swapaxes(1, 2) @ offsets
        return total

    def _rim(self, source: Array, noise: bool) -> tuple[Array, Array, Array]:
        """The ground, a root of C, and (n, rays, 2) offsets whose squares sum to the covariance."""
        view, projected = self.transform.view, self.transform.in_image(source)
        ground = view.hits(projected, polished=False)
        slopes = view.sensor.slopes(ground)
        total = propagate(view.sensor.design(ground), self.coefficients)
        total += self.dem_error**2 * slopes[..., 2:] * slopes[:, None, :, 2]
        if self.correction is not None:
            total += self.correction.at(source, noise)
        elif noise:
            total += self.noise.in_image(slopes)
        root = _roots(total)
        aims = projected[:, None] + self.rim * _RING @ root
        offsets = view.hits(aims.reshape(-1, 2), polished=False)[:, :2]
        offsets = view.to_ground.inverse(offsets).reshape(aims.shape)
        offsets -= view.to_ground.inverse(ground[:, :2])[:, None]
        # For a ray that finds no ground, the opposite one speaks; and failing that, level ground.
        level = np.linalg.inv(
            np.nan_to_num(slopes[..., :2] @ view.to_ground.slopes) + 1e-12 * np.eye(2)
        )
        for stand_in in (
            -np.roll(offsets, len(_RING) // 2, axis=1),
            (aims - projected[:, None]) @ level.swapaxes(1, 2),
        ):
            offsets = np.where(np.isnan(offsets), stand_in, offsets)
        return ground, root, offsets * np.sqrt(2 / len(_RING)) / self.rim


def _roots(covariances: Array) -> Array:
    """The symmetric square root of each 2 x 2 matrix; NaN passes through."""
    xx, xy, yy = covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]
    area = np.sqrt(np.maximum(xx * yy - xy * xy, 0))[:, None, None]
    return (covariances + area * np.eye(2)) / np.sqrt((xx + yy)[:, None, None] + 2 * area)
