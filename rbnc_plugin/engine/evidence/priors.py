"""What is plausible before any point is seen.

Sizes are shares of the image's radius. Those for scans were estimated on maps that volunteers
georeferenced; those for photos and lenses are round figures. See docs/method.md.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..geometric import Affine, Geometry, Lens, Projective


@dataclass(frozen=True)
class Departure:
    """How far a mapping may depart from a similarity, as standard deviations."""

    chance: float
    stretch: float = 0  # along the image's axes
    skew: float = 0  # the same, along its diagonals
    perspective: float = 0
    radial: float = 0
    turn: float | None = None  # and scale, from where the image already lies; None is free


@dataclass(frozen=True)
class ImageKind:
    """A kind of image, with the geometric model that describes it."""

    label: str
    model: type[Geometry]
    departures: tuple[Departure, ...]  # the widest is last; none leaves every coefficient free
    usual_level: float = 0.012  # the median size of what that model leaves
    fewest: int = 2  # points
    most: float = np.inf
    bends: bool = True  # whether it may have smooth distortion, which carries on past the points

    @property
    def needs_camera(self) -> bool:
        return issubclass(self.model, Projective)


SCAN = ImageKind(
    "a flat scan", Affine, (Departure(0.6), Departure(0.2, 0.01, 0.01), Departure(0.05, 0.04, 0.04))
)
STRETCHED = ImageKind(
    "a stretched image",
    Affine,
    (Departure(0.03, 0.08, 0.08), Departure(0.03, 0.25, 0.25)),
    0.006,
    3,
)
# From four points on, a stretch in any direction can be checked, so `STRETCHED` finds this too.
OBLONG_PIXELS = ImageKind(
    "an image whose pixels are not square", Affine, (Departure(0.02, 0.2),), 0.001, 3, 3
)
PHOTO = ImageKind(
    "a view in perspective",
    Projective,
    (
        Departure(0.02, 0.05, 0.05, 0.05),
        Departure(0.02, 0.2, 0.2, 0.2),
        Departure(0.01, 0.5, 0.5, 0.5),
    ),
    fewest=4,
)
LENS = ImageKind(
    "a photo through an ordinary lens",
    Lens,
    (
        Departure(0.01, 0.003, 0.003, 0.005, 0.003),
        Departure(0.01, 0.02, 0.02, 0.02, 0.015),
        Departure(0.01, 0.2, 0.2, 0.15, 0.02),
    ),
    0.001,
    5,
)
WIDE_LENS = ImageKind(
    "a photo through a wide-angle lens", Lens, (Departure(0.015, 0.25, 0.25, 0.2, 0.15),), 0.002, 6
)
PLACED = ImageKind(
    "an image that is nearly in place", Affine, (Departure(0.8, turn=1e-4),), 0.001, 1, bends=False
)
KINDS = PLACED, SCAN, STRETCHED, OBLONG_PIXELS, PHOTO, LENS, WIDE_LENS

FREE = 10.0  # the deviation of a coefficient about which nothing is known
LENS_CENTRE = 0.2  # its distance from the middle of the image, or else of the points
USUAL_TURN = 0.02  # of a placed image that needs more than a shift
CAMERA_ODDS = 100.0  # in favour of perspective, if the image has a camera's tags
HORIZON_ODDS = 0.2  # against a horizon inside an image that has none

# The level is the size of all that a geometric model leaves: noise and distortion together.
LEVELS = np.append(np.geomspace(1e-7, 1e-3, 12)[:-1], np.geomspace(1e-3, 0.3, 11))
LEVEL_SPREAD = 0.9  # of its logarithm
LEVEL_TAILS = 3
TYPED_LEVEL = 0.002  # the most that is usual where targets are printed values
UNTESTED_LEVEL = 0.03  # for ellipses where no point is left to test a fit with
GIVEN_SPREAD = 0.3  # the same for the noise, about a standard deviation that the user gave

TOO_FEW_NEIGHBOURS = 20  # points, among which a blunder cannot be told by its neighbours alone
SLIP_CHANCE = 0.04  # that a point marks a neighbouring feature
SLIP_SIZE = 0.02
BLUNDER_CHANCE = 0.002  # that it is off by any amount, as after a typing error
SWAP_CHANCE = 0.02  # that some two points have each other's targets


def level_chances(usual: Array, spread: float) -> Array:
    """(len(usual), levels): Student's t in the logarithm, so that no level is ruled out."""
    deviations = np.log(LEVELS / usual[:, None]) / spread
    density = (1 + deviations**2 / LEVEL_TAILS) ** (-(LEVEL_TAILS + 1) / 2)
    chances = density * np.gradient(np.log(LEVELS))
    return chances / chances.sum(axis=1, keepdims=True)


def turn_odds(change: float) -> float:
    """How much likelier a placed image is to be turned or scaled by this share than any image.

    The change follows Cauchy's law in the plane, where it would otherwise be `FREE`.
    """
    return 0.2 * (1 + FREE**2 * USUAL_TURN / (USUAL_TURN**2 + change**2) ** 1.5)


def mistake_density(squares: Array, variances: Array, levels: Array | float) -> Array:
    """The chance that a point is a mistake, times the density of its missing by √`squares`.

    `variances` are those of a good point's miss, on each axis. A slip follows Cauchy's law in the
    plane. A blunder's size is equally likely in each of about ten powers of e.
    """
    slip = variances + (3 * levels) ** 2 + SLIP_SIZE**2
    ratio = 1 + squares / slip
    slips = SLIP_CHANCE / (slip * ratio * np.sqrt(ratio))
    return (slips + BLUNDER_CHANCE / (10 * (squares + 9 * slip))) / (2 * np.pi)
