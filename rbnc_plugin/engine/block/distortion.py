"""What is believed about a sheet's distortion and noise, before its points are seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array
from ..networks.kriging import RandomField
from ..networks.radial import Kernel

LEAST_DEVIATION = 1e-5
ROUNDING = 0.01  # of the exponential kernel's tip


@dataclass(frozen=True)
class Distortion:
    """Standard deviations of a `field` and of noise, in the radius of a sheet's points."""

    kernel: Kernel
    bumps: float
    shear: float
    bend: float
    point_noise: float
    tie_noise: float

    @property
    def field(self) -> RandomField:
        return RandomField((self.kernel,), np.array([self.bumps**2]), self.shear**2, self.bend**2)

    def times(self, factor: float) -> Distortion:
        """The same for a sheet that is so many times rougher."""
        return replace(self, **{name: getattr(self, name) * factor for name in _DEVIATIONS})


# Each deviation's usual size. Its prior is log-normal, and so wide that a few points outweigh it.
_DEVIATIONS = {"bumps": 2e-3, "shear": 3e-3, "bend": 1e-3, "point_noise": 1e-3, "tie_noise": 3e-4}
_CENTRE = np.log([1.0, *_DEVIATIONS.values()])  # the kernel's width comes first
_SPREAD = np.array([0.6, 1.5, 1.5, 1.5, 1.2, 1.5])
_LEAST = np.log(
    [0.15, *[LEAST_DEVIATION] * len(_DEVIATIONS)]
)  # beyond these, rounding spoils the equations
_MOST = np.log([5, *[0.1] * len(_DEVIATIONS)])
_SHAPES = "Matérn", "Gaussian", "exponential"


def _distortion(shape: str, logarithms: Array) -> Distortion:
    width, *deviations = np.exp(logarithms).tolist()
    return Distortion(Kernel(shape, width, ROUNDING), *deviations)


USUAL = _distortion(_SHAPES[0], _CENTRE)


def most_probable(cost: Callable[[Distortion], float]) -> Distortion:
    """The distortion of least `cost`, which is -2 log evidence, under the prior.

    A compass search: step along each logarithm while that gains, then halve the steps.
    """

    def search(shape: str) -> tuple[float, Distortion]:
        def total(logarithms: Array) -> float:
            return (
                cost(_distortion(shape, logarithms))
                + (((logarithms - _CENTRE) / _SPREAD) ** 2).sum()
            )

        best, least = _CENTRE, total(_CENTRE)
        for stride in (0.8, 0.4, 0.2, 0.1):
            for step in np.diag(_SPREAD * stride):
                for sign in (1, -1):
                    start = best
                    while (
                        tried := total(trial := np.clip(best + sign * step, _LEAST, _MOST))
                    ) < least:
                        best, least = trial, tried
                    if best is not start:
                        break
        return least, _distortion(shape, best)

    return min(map(search, _SHAPES), key=lambda found: found[0])[1]
