"""The adjustment of a flight: every camera, their lenses and the ground, from tags and marks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.arrays import Array
from ...base.bounds import grid_over
from ...base.feedback import Feedback
from ..block.sparse import Sparse
from ..solver import Step, descend
from ..terrain.camera import POSE_COUNT, rotation
from .bends import Bends
from .flight import BIAS_COUNT, FLATTEST, Flight
from .gaps import Gaps
from .noise import Noise, say, say_of_gaps
from .observations import Marks, Shots
from .start import lens_priors

PROBES = grid_over((-0.9, -0.9, 0.9, 0.9), 5, 5)  # times an image's corner
_ROUNDS = 4  # of weighing and stepping, on one set of nodes
_CELL = 0.2  # of the flying height, or of half a photo's diagonal if that is less
_GPS_BIAS, _AIM_BIAS = 2.0, (0.025, 0.025, 0.1)  # what all tags of a flight may err by together
_ALIKE = 8.0  # found ties that count as one, since a lens's or a shutter's faults are in them all
_LOST = 30.0  # deviations by which a ray misses that does not meet the ground
_STEP = 1e-6
_SPLITS = 5


def adjust_flight(
    shots: Shots, marks: Marks, flight: Flight, stages: int, feedback: Feedback
) -> Bundle:
    """Each stage lays new nodes under the photos. From `start_flight` it takes two."""
    flight = _on_its_control(shots, marks, flight)
    for stage in range(stages):
        bundle = Bundle.of(shots, marks, flight)
        for done in range(_ROUNDS):
            feedback.step((stage + done / _ROUNDS) / stages)
            bundle = bundle.improved()
        flight = bundle.flight
    return bundle


def _on_its_control(shots: Shots, marks: Marks, flight: Flight) -> Flight:
    """Shifted as the control points ask, and with the biases that the tags then have."""
    control, poses = marks.take(~marks.is_tie), flight.poses.copy()
    misses = control.target - flight.landed(control.photos[:, 0], control.image[:, 0])[:, :2]
    poses[:, 3:5] += (shift := _medians(misses))
    biases = np.append(_medians(shots.gps - poses[:, 3:]), flight.biases[3:])
    ground = replace(flight.ground, origin=flight.ground.origin + shift)
    return replace(flight, poses=poses, biases=biases, ground=ground)


def _medians(values: Array) -> Array:
    """Of each column, or 0 if it has no numbers."""
    columns = (column[np.isfinite(column)] for column in values.T)
    return np.array([np.median(column) if len(column) else 0.0 for column in columns])


def probes_of(shots: Shots) -> tuple[Array, Array]:
    """The photo and the position of `PROBES` on every image."""
    photos = np.arange(len(shots)).repeat(len(PROBES))
    return photos, (shots.corner[:, None] * PROBES).reshape(-1, 2)


def _with_nodes(shots: Shots, flight: Flight) -> Flight:
    photos, image = probes_of(shots)
    landed = flight.landed(photos, image / PROBES.max())[:, :2].reshape(len(shots), -1, 2)
    below, heights = flight.poses[:, None, 3:5], np.abs(flight.heights)
    reach = FLATTEST * heights[:, None, None]
    offsets = np.clip(np.nan_to_num(landed - below), -reach, reach)
    boxes = below + np.stack([offsets.min(axis=1), offsets.max(axis=1)], axis=1)
    halves = heights / np.exp(flight.lenses[flight.lens, 0])
    cell = _CELL * float(np.median(np.minimum(heights, halves)))
    return replace(
        flight, ground=flight.ground.under(boxes + cell * np.array([[-0.5], [0.5]]), cell)
    )


@dataclass(frozen=True, eq=False)
class Bundle:
    """The equations come in groups: of marks, tags, lenses and biases, bends, and probes.

    A probe has no say. It shows how well the ground is known under a place on a photo.
    """

    shots: Shots
    flight: Flight
    gaps: Gaps
    probes: Gaps
    bends: Bends
    system: Sparse

    @classmethod
    def of(cls, shots: Shots, marks: Marks, flight: Flight) -> Bundle:
        if marks.is_tie.any() and not shots.has_dem:
            flight = _with_nodes(shots, flight)
        photos, image = probes_of(shots)
        probed = Marks.control(photos, image, flight.landed(photos, image)[:, :2])
        gaps, probes = Gaps.of(marks, flight), Gaps.of(probed, flight)
        number, bends = flight.numbered(), Bends.of(flight)
        shared = np.append(number.lenses, number.biases)
        owners = [marks.photos[:, 0], np.arange(len(shots)), 0 * shared]
        owners += [bends.owners, photos]
        of_tags = np.hstack([number.poses, np.tile(number.biases, (len(shots), 1))])
        columns = [gaps.columns(flight), of_tags, shared[:, None]]
        columns += [bends.columns(flight), probes.columns(flight)]
        return cls(shots, flight, gaps, probes, bends, Sparse(owners, columns, shared))

    @property
    def marks(self) -> Marks:
        return self.gaps.marks

    @cached_property
    def noise(self) -> Noise:
        gaps, tags = self._residuals[:2]
        height = float(np.median(np.abs(self.flight.heights)))
        return Noise.of(self.shots, self.marks, gaps, self._scales[1], tags, height)

    @cached_property
    def scores(self) -> Array:
        """(m, 2): the gaps, counted in their deviations."""
        return self._residuals[0] / self.noise.of_gaps(self.marks, *self._scales)

    @property
    def depths(self) -> Array:
        """(m,): the metres by which each mark lies below the ground."""
        with np.errstate(all="ignore"):
            return self._residuals[0][:, 0] / self._scales[1]

    @property
    def tag_misses(self) -> Array:
        """(n, 6): as in `Noise.tags`, less what all photos share."""
        return self._residuals[1]

    def improved(self) -> Bundle:
        """After one step, with the weights that the present residuals earn."""

        def cost(unknowns: Array) -> Array:
            left = self._residuals_of(self.flight.with_unknowns(unknowns[0]))
            return self._cost(left)

        change = self.system.solve(*self._equations(True))[0]
        step = Step(change[None], cost, self._cost(self._residuals), np.zeros(1, bool))
        unknowns = descend(self.flight.unknowns[None], lambda *_: step, 1)[0]
        return replace(self, flight=self.flight.with_unknowns(unknowns))

    def without_each_split(self, seed: int) -> list[tuple[Array, Flight]]:
        """Masks of the marks, each with the flight that the other marks give, to first order."""
        order = np.lexsort([np.random.default_rng(seed).random(len(self.marks)), self.marks.is_tie])
        splits, found = np.argsort(order) % _SPLITS, []
        for left_out in (splits == split for split in np.unique(splits)):
            change = self.system.solve(*self._equations(~left_out[:, None]))[0]
            found.append((left_out, self.flight.with_unknowns(self.flight.unknowns + change)))
        return found

    def probe_covariances(self) -> list[Array]:
        """For each photo, the joint covariance of where its `PROBES` land, in metres."""
        covariances = self.system.solve(*self._equations(True), covariances=True)[1]
        design = np.nan_to_num(self.probes.design_in_metres(self.flight))
        rows = (self.system.rows(photo, 4, design) for photo in range(len(self.shots)))
        return [one @ covariance @ one.T for one, covariance in zip(rows, covariances)]

    def _equations(self, kept: Array | bool) -> tuple[list[Array], list[Array]]:
        """Weighted, and without the marks that are not `kept`."""
        roots = [self._roots[0] * kept, *self._roots[1:]]
        designs = [design * root[..., None] for design, root in zip(self._designs, roots)]
        return designs, [np.nan_to_num(left) * root for left, root in zip(self._residuals, roots)]

    def _cost(self, residuals: list[Array]) -> Array:
        scores = (np.where(root > 0, left * root, 0) for left, root in zip(residuals, self._roots))
        return np.array([sum((np.nan_to_num(one, nan=_LOST) ** 2).sum() for one in scores)])

    @cached_property
    def _scales(self) -> tuple[Array, Array]:
        return self.gaps.scales(self.flight)

    @cached_property
    def _residuals(self) -> list[Array]:
        return self._residuals_of(self.flight)

    def _residuals_of(self, flight: Flight) -> list[Array]:
        expected = np.append(lens_priors(self.shots)[0], [0, 0, self.shots.datum[0], 0, 0, 0])
        return [
            self.gaps(flight),
            _tag_misses(self.shots, flight.poses, flight.biases),
            (np.append(flight.lenses, flight.biases) - expected)[:, None],
            self.bends(flight),
            np.zeros((len(self.probes.marks), 0)),
        ]

    @cached_property
    def _designs(self) -> list[Array]:
        flight, (_, tags, shared, _, probes) = self.flight, self._residuals
        of_tags = [
            _tag_misses(self.shots, flight.poses + pose, flight.biases + bias) - tags
            for pose, bias in zip(*np.hsplit(_STEP * np.eye(POSE_COUNT + BIAS_COUNT), [POSE_COUNT]))
        ]
        return [
            np.nan_to_num(self.gaps.design(flight)),
            np.nan_to_num(np.dstack(of_tags)) / _STEP,
            np.ones((len(shared), 1, 1)),
            self.bends.design(flight),
            np.zeros((len(probes), 0, self.probes.columns(flight).shape[1])),
        ]

    @cached_property
    def _roots(self) -> list[Array]:
        """Of each equation's weight."""
        noise, (_, tags, shared, bends, probes) = self.noise, self._residuals
        of_gaps = np.sqrt(
            say_of_gaps(self.marks, self.scores) / np.where(self.marks.by_hand, 1, _ALIKE)[:, None]
        )
        gps_bias = max(_GPS_BIAS, float(np.median(noise.tags[:, 0])) / 2)
        biases = np.array([gps_bias, gps_bias, self.shots.datum[1], *_AIM_BIAS])
        of_biases = np.sqrt(say(shared[-BIAS_COUNT:, 0] / biases)) / biases
        return [
            np.nan_to_num(of_gaps / noise.of_gaps(self.marks, *self._scales)),
            np.sqrt(say(tags / noise.tags)) / noise.tags,
            np.append(1 / lens_priors(self.shots)[1], of_biases)[:, None],
            np.full(bends.shape, _ALIKE**-0.5),
            probes,
        ]


def _tag_misses(shots: Shots, poses: Array, biases: Array) -> Array:
    """(n, 6). The tilt is where up lies in the image, so a wrong heading does it no harm."""
    right, top, _ = np.array(rotation(poses.T))
    turn = np.arctan2(-right[1], right[0]) - shots.heading
    tilt = right[2], top[2] - np.cos(np.nan_to_num(shots.dip, nan=np.pi / 2))
    misses = np.column_stack([poses[:, 3:] - shots.gps, *tilt, turn]) + biases
    misses[:, 5] = (misses[:, 5] + np.pi) % (2 * np.pi) - np.pi
    return misses
