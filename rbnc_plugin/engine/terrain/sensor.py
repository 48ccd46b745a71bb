"""What the three-dimensional geometric models share: they take the ground to the image."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..scaling import Scaling

FAR = 1e6  # metres to the viewpoint of a sensor whose rays are parallel
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Units:
    """Scaled coordinates, in which the image's corners lie at 1 and the mean scale is about 1."""

    image: Scaling
    origin: Array  # (3,): the control points' centroid on the ground
    size: float  # metres in one unit

    def ground(self, positions: Array) -> Array:
        # numpy is several times quicker along a column than across (n, 3).
        return np.array([(axis - at) / self.size for axis, at in zip(positions.T, self.origin)]).T


@dataclass(frozen=True, eq=False)
class Sensor(ABC):
    """Projects ground positions into the image. Its coefficients act between scaled coordinates."""

    units: Units
    coefficients: Array

    @abstractmethod
    def evaluate(self, coefficients: Array, unit: Array) -> tuple[Array, Array]:
        """The scaled image x and y of (n, 3) scaled ground; NaN where the sensor cannot look.

        Each coefficient is a number, or a (sets, 1) column that gives (sets, n) results.
        """

    @abstractmethod
    def rays(self, source: Array) -> tuple[Array, Array]:
        """The (n, 3) viewpoints of image positions, and the unit vectors in which they look."""

    @abstractmethod
    def describe(self) -> tuple[str, dict[str, float]]:
        """The formula, and its parameters in metres, degrees and source units."""

    def __call__(self, ground: Array) -> Array:
        """(n, 2) image positions."""
        with np.errstate(all="ignore"):
            x, y = self.evaluate(self.coefficients, self.units.ground(ground))
        (x0, y0), scale = self.units.image.origin, self.units.image.scale[0]
        return np.column_stack([x * scale + x0, y * scale + y0])

    def project_sets(self, sets: Array, ground: Array) -> Array:
        """(..., n, 2) image positions under each of (..., p) sets of coefficients."""
        columns = np.moveaxis(sets, -1, 0)[..., None]
        with np.errstate(all="ignore"):
            unit = np.stack(self.evaluate(columns, self.units.ground(ground)), axis=-1)
        return self.units.image.undo(unit)

    def design(self, ground: Array) -> Array:
        """(n, 2, p): the image position's change with each coefficient."""
        steps = _STEP * np.eye(len(self.coefficients))
        ahead, behind = self.project_sets(self.coefficients + np.array([steps, -steps]), ground)
        return np.moveaxis(ahead - behind, 0, -1) / (2 * _STEP)

    def slopes(self, ground: Array) -> Array:
        """(n, 2, 3): the image position's change with each metre east, north and up."""
        here, step = self(ground), _STEP * self.units.size
        return np.stack([self(ground + shift) - here for shift in step * np.eye(3)], axis=-1) / step


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One kind of sensor: a normal prior on the coefficients. A deviation of 0 fixes one."""

    name: str  # a key of `settings.SENSORS`, or "map"
    mean: Array
    deviation: Array
    chance: float  # before the points are seen


def normalised(vectors: Array) -> Array:
    """(n, 3) vectors at a length of 1."""
    return vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True))
