"""A frame camera with a lens."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...base.arrays import Array, jacobians, lengths, solve_pairs
from .sensor import Hypothesis, Sensor, Units, normalised

# Places among the coefficients. Lengths in the image are in half its diagonal.
_TILT, _SWING, _SCALE, _SHIFT, _FOCAL = slice(0, 2), 2, 3, slice(4, 6), 6
_CENTRE, _LENS, _ASPECT = slice(7, 9), slice(9, 14), 14
_COUNT = 15
POSE_COUNT, LENS_COUNT = 6, 8  # those before the focal length, and from it up to the aspect

# Each choice has its chance. The deviations of k1, k2, k3, p1 and p2 are for a survey lens or a
# corrected photo, an ordinary lens, and a wide one.
_LENSES = (
    ((0.002, 0.001, 0.0005, 0.0001, 0.0001), 0.35),
    ((0.025, 0.012, 0.005, 0.0005, 0.0005), 0.35),
    ((0.2, 0.03, 0.01, 0.001, 0.001), 0.3),
)
_TILTS = (0.04, 0.5), (0.8, 0.5)  # radians off the vertical: a survey photo, or any
_CENTRES = (0.012, 0.75), (0.3, 0.25)  # the principal point of a whole frame, or of a crop or scan
_USUAL_FOCAL = np.log(1.5), 0.7
_TAGGED_FOCAL = 0.03  # how far the tags' focal length is off, as a share
_MIRRORED = 0.02
_REACH = 1.3  # outside the image the lens's polynomial means nothing, so it is held level


@dataclass(frozen=True, eq=False)
class Camera(Sensor):
    """A pinhole at q = (t + s p₁₂) / (1 - s p₃ / f) for the turned ground p, and then a lens.

    In this form a long lens is no harder to fit than a short one. The lens first draws q in to
    the d with q = d / (1 + k₁|d|²), which is Fitzgibbon's division model and serves up to fisheyes.
    Brown's radial terms k₂, k₃ and tangential terms p₁, p₂ take what is left.
    """

    def evaluate(self, coefficients: Array, unit: Array) -> tuple[Array, Array]:
        east, north, up = unit.T
        scale = np.exp(coefficients[_SCALE])
        x, y, z = (scale * (e * east + n * north + u * up) for e, n, u in rotation(coefficients))
        depth = 1 - z * np.exp(-coefficients[_FOCAL])
        depth = np.where(depth > 1e-6, depth, np.nan)
        (shift_x, shift_y), k1 = coefficients[_SHIFT], coefficients[_LENS][0]
        x, y = (x + shift_x) / depth, (y + shift_y) / depth
        drawn_in = 2 / (1 + np.sqrt(1 - 4 * k1 * (x * x + y * y)))
        return _brown(coefficients, x * drawn_in, y * drawn_in)

    @property
    def focal_length(self) -> float:
        """In source units."""
        return float(np.exp(self.coefficients[_FOCAL]) * self.units.image.scale[0])

    @property
    def position(self) -> Array:
        """(3,) on the ground."""
        turned = np.append(-self.coefficients[_SHIFT], np.exp(self.coefficients[_FOCAL]))
        unit = self._turned_back(turned) / np.exp(self.coefficients[_SCALE])
        return unit * self.units.size + self.units.origin

    def _turned_back(self, turned: Array) -> Array:
        return turned @ np.array(rotation(self.coefficients))

    def rays(self, source: Array) -> tuple[Array, Array]:
        within = _rays_within(self.coefficients, self.units.image.apply(source))
        directions = normalised(self._turned_back(within))
        return np.broadcast_to(self.position, directions.shape), directions

    @classmethod
    def posed(cls, units: Units, pose: Array, lens: Array) -> Camera:
        """A pose is the tilt, the swing and the position. A lens is as in `lens_prior`."""
        coefficients = np.concatenate([pose, lens, [1]])
        turned = np.array(rotation(coefficients)) @ (pose[3:] - units.origin) / units.size
        scale = np.exp(coefficients[_FOCAL]) / turned[2]
        coefficients[_SCALE], coefficients[_SHIFT] = np.log(scale), -scale * turned[:2]
        return cls(units, coefficients)

    def describe(self) -> tuple[str, dict[str, float]]:
        east, north, up = self.position
        across, _, axis = np.array(rotation(self.coefficients))
        x, y = self.units.image.undo(self.coefficients[_CENTRE])
        values = {
            "Camera east (m)": east,
            "Camera north (m)": north,
            "Camera height (m)": up,
            "Tilt from the vertical (°)": np.degrees(np.arccos(axis[2])),
            "Bearing of the image's top (°)": np.degrees(np.arctan2(-across[1], across[0])) % 360,
            "Focal length": self.focal_length,
            "Principal point x": x,
            "Principal point y": y,
            **dict(zip(("k1", "k2", "k3", "p1", "p2"), self.coefficients[_LENS])),
        }
        formula = (
            "A pinhole camera. Its lens puts a ray that "
            "the pinhole shows at d / (1 + k1 |d|²) at d (1 + k2 |d|⁴ + k3 |d|⁶), with Brown's "
            "tangential terms p1 and p2, in halves of the image's diagonal"
        )
        return formula, values

    @classmethod
    def starts(cls, units: Units, source: Array, ground: Array, subsets: Array) -> Array:
        """(subsets, k, p) coefficients to start from, for each (n,) mask of points.

        Given the tilt, q (1 - s p₃ / f) = t + s p₁₂ is linear in the five unknowns that are left.
        So tilts are tried all over the sky, with the image as it is and mirrored.
        """
        tilts = np.array(
            [
                angle * np.array([np.cos(turn), np.sin(turn)])
                for ring, angle in enumerate(np.arange(9) * 0.23)
                for turn in np.linspace(0, 2 * np.pi, min(6 * ring, 24) or 1, endpoint=False)
            ]
        )
        sets = np.zeros((2 * len(tilts), _COUNT))
        sets[:, _TILT] = np.tile(tilts, (2, 1))
        sets[:, _ASPECT] = np.repeat([1, -1], len(tilts))
        x, y, z = np.einsum("ijk,nj->ikn", rotation(sets.T), units.ground(ground))
        u, v = units.image.apply(source).T
        u, v, one, zero = u * sets[:, _ASPECT, None], v + 0 * x, 1 + 0 * x, 0 * x
        rows = np.stack([[x, -y, one, zero, u * z, u], [y, x, zero, one, v * z, v]])
        squares = np.einsum("aikn,ajkn->nkij", rows, rows)
        normal = np.tensordot(subsets.astype(float), squares, 1)
        # Flat ground seen from above does not show the focal length: lean to a usual one.
        normal[..., 4, 5] += 1e-4 * np.exp(-_USUAL_FOCAL[0])
        normal[..., :5, :5] += np.diag([1e-9, 1e-9, 1e-9, 1e-9, 1e-4])
        solved = np.linalg.solve(normal[..., :5, :5], normal[..., :5, 5:])[..., 0]
        a, b, _, _, perspective = np.moveaxis(solved, -1, 0)
        sets, scale = np.tile(sets, (len(subsets), 1, 1)), np.hypot(a, b) + 1e-9
        sets[..., _SWING], sets[..., _SCALE] = np.arctan2(b, a), np.log(scale)
        sets[..., _SHIFT] = solved[..., 2:4]
        sets[..., _FOCAL] = -np.log(np.clip(perspective / scale, 0.05, 3))
        return sets

    def loosest(self, start: Array) -> Hypothesis:
        """A hypothesis that takes in every whole frame, on the way from `start` to the others."""
        return _hypothesis(start, _TILTS[1][0], _USUAL_FOCAL, _CENTRES[0][0], _LENSES[2][0], 1)

    def hypotheses(self, tagged: float | None) -> list[Hypothesis]:
        """The kinds of camera, turned and mirrored as this one is.

        `tagged` is the focal length that the photo's tags state, in source units.
        """
        focals = [(_USUAL_FOCAL, 0.1 if tagged else 1)]
        if tagged:
            focals.append(((np.log(tagged / self.units.image.scale[0]), _TAGGED_FOCAL), 0.9))
        share = 0.65 * (_MIRRORED if self.coefficients[_ASPECT] < 0 else 1)
        kinds = product(_TILTS, focals, _CENTRES, _LENSES)
        return [
            _hypothesis(self.coefficients, tilt, focal, centre, lens, share * a * b * c * d)
            for (tilt, a), (focal, b), (centre, c), (lens, d) in kinds
        ]


def pose_of(heading: Array, dip: Array, position: Array) -> Array:
    """(n, POSE_COUNT), for cameras whose images have a level top. Angles are radians."""
    tilt = np.pi / 2 - dip
    return np.column_stack([-tilt * np.cos(heading), tilt * np.sin(heading), heading, position])


def lens_prior(tagged: float) -> Array:
    """(2, LENS_COUNT) means and deviations for a whole frame through any lens.

    They are of the focal length's logarithm, the principal point, and k1, k2, k3, p1 and p2.
    `tagged` is the focal length in halves of the diagonal, or NaN.
    """
    focal = (np.log(tagged), _TAGGED_FOCAL) if tagged > 0 else _USUAL_FOCAL
    deviations = [_CENTRES[0][0]] * 2 + [*_LENSES[2][0]]
    return np.column_stack([focal, [np.zeros(len(deviations)), deviations]])


def rays_of_lens(lens: Array, image: Array, near: Array | None = None) -> Array:
    """(n, 3) rays of scaled image positions, to the right, to the top, and back to the camera.

    `near` may be the first two for a lens that differs by a hair. Then one rough step is taken.
    """
    coefficients = np.concatenate([np.zeros(POSE_COUNT), lens, [1]])
    if near is None:
        return _rays_within(coefficients, image)
    return _with_depth(coefficients, near + image - np.column_stack(_brown(coefficients, *near.T)))


def _rays_within(coefficients: Array, goal: Array) -> Array:
    def lens(xy: Array) -> Array:
        return np.column_stack(_brown(coefficients, *xy.T))

    drawn = (goal - coefficients[_CENTRE]) / [coefficients[_ASPECT], 1]
    reached = lens(drawn)
    for _ in range(8):
        if not (lengths(goal - reached) > 1e-12).any():
            break
        drawn = drawn + solve_pairs(jacobians(lens, drawn, 0.1, reached), goal - reached)
        reached = lens(drawn)
    drawn[~(lengths(goal - reached) < 1e-9)] = np.nan
    return _with_depth(coefficients, drawn)


def _with_depth(coefficients: Array, drawn: Array) -> Array:
    bend = coefficients[_LENS][0] * (drawn[:, 0] ** 2 + drawn[:, 1] ** 2)
    depth = np.where(np.abs(bend) < 1, 1 + bend, np.nan) * np.exp(coefficients[_FOCAL])
    return np.column_stack([drawn, -depth])


def _hypothesis(
    start: Array,
    tilt: float,
    focal: tuple[float, float],
    centre: float,
    lens: tuple[float, ...],
    chance: float,
) -> Hypothesis:
    mean, deviation = np.zeros((2, _COUNT))
    mean[_SWING], deviation[_SWING] = start[_SWING], np.sqrt(2 * np.pi)  # as dense as any angle
    mean[_FOCAL], deviation[_FOCAL] = focal
    mean[_ASPECT], deviation[_ASPECT] = np.sign(start[_ASPECT]), 3 * lens[-1]
    deviation[_TILT], deviation[_CENTRE], deviation[_LENS] = tilt, centre, lens
    deviation[_SCALE] = deviation[_SHIFT] = 1
    return Hypothesis("camera", mean, deviation, chance)


def rotation(coefficients: Array) -> list[list[Array]]:
    """Rows that give the image's right, its top and the way back to the camera.

    The ground is tilted about a level axis, which has no singular attitude short of looking
    straight up, and then swung about the optical axis.
    """
    (a, b), swing = coefficients[_TILT], coefficients[_SWING]
    angle = np.hypot(a, b)
    sine, versine = np.sinc(angle / np.pi), np.sinc(angle / (2 * np.pi)) ** 2 / 2  # over θ and θ²
    first = [1 - versine * b * b, versine * a * b, sine * b]
    second = [versine * a * b, 1 - versine * a * a, -sine * a]
    cos, sin = np.cos(swing), np.sin(swing)
    return [
        [cos * p - sin * q for p, q in zip(first, second)],
        [sin * p + cos * q for p, q in zip(first, second)],
        [-sine * b, sine * a, np.cos(angle)],
    ]


def _brown(coefficients: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The polynomial part of the lens, and the step from the principal point to the image."""
    (_, k2, k3, p1, p2), (centre_x, centre_y) = coefficients[_LENS], coefficients[_CENTRE]
    square = x * x + y * y
    near = square < 1e4
    square = np.minimum(square, (_REACH + np.hypot(centre_x, centre_y)) ** 2)
    fourth = square * square
    rising = 1 + fourth * (5 * k2 + 7 * k3 * square) > 0.2
    factor = 1 + fourth * (k2 + k3 * square) + 2 * (p1 * y + p2 * x)
    factor = np.where(rising & near, factor, np.nan)
    x, y = x * factor + p2 * square, y * factor + p1 * square
    return x * coefficients[_ASPECT] + centre_x, y + centre_y
