"""From an adjusted flight to an ordinary model for each of its photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, determinants, lengths, propagate
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.ground import ground_offsets
from ..engine.accuracy import Accuracy
from ..engine.fit import Findings
from ..engine.flight.bundle import PROBES, Bundle, adjust_flight
from ..engine.flight.flight import FLATTEST
from ..engine.flight.start import start_flight
from ..engine.geometric.validation import stated
from ..engine.methods.structure import StructureTest
from ..engine.neighbours import spread_out
from ..engine.settings import Settings
from ..engine.terrain.camera import Camera
from ..engine.terrain.covariance import TerrainUncertainty
from ..engine.terrain.noise import DEM_ERROR, Noise
from ..engine.terrain.rays import footprint
from ..engine.terrain.sensor import Units
from ..engine.terrain.tied_ground import TiedGround
from ..engine.terrain.view import TerrainTransform, View
from .dem_check import survey_surface
from .model import Model
from .photos import Photos
from .points import ControlPoints, with_ties
from .remarks import with_remarks
from .terrain_fit import plane_at, view_over
from .terrain_remarks import with_camera

LOWEST = 2.0  # metres above the ground: anything lower was no flight
LEAST_DIP = 15.0  # degrees below the horizon
WRONG = 8.0  # deviations by which a mark misses
EDITED = (
    "The photo was saved again after it was taken, so it may be turned against its heading tag."
)
_LISTED_TIES = 60  # among a model's points
_MARGIN = 0.15  # of the image, for tracings that stray over its edge
_WIDER = 2.0  # times the variances, since a GPS's errors are alike from one photo to the next
_UNSEEN_RELIEF = 0.1  # of the flying height, where no tie shows the ground
_NEAR_ALL = 0.68  # of the ties' heights, as a deviation holds


def fit_by_tags(points: ControlPoints, dem: Any, settings: Settings, feedback: Feedback) -> Model:
    """One photo, from its tags and up to three control points."""
    photos = Photos.of([points], dem, points.crs)
    shots, marks = photos.shots, photos.control(settings.find_blunders)
    if not (shots.height[0] > LOWEST and np.degrees(shots.dip[0]) > LEAST_DIP):
        raise RbncError(
            "By its tags the photo looks at the horizon, or was taken on the ground, so they "
            "cannot place it. Pick four or more control points."
        )
    if points.frame.tags and points.frame.tags.edited and not len(marks):
        raise RbncError(f"{EDITED} Pick one point near a corner, or adjust it with its flight.")
    bundle = adjust_flight(shots, marks, start_flight(shots, marks), 2, feedback.part(0, 0.8))
    model = FlightModels(photos, bundle, [], settings).model(0, feedback.part(0.8, 1))
    if len(marks):
        return model
    warning = (
        "The photo is placed by its tags alone. A heading tag can be wrong by any angle, so "
        "compare it with a map. A control point near a corner tests that."
    )
    findings = replace(model.findings, warnings=(warning, *model.findings.warnings))
    return replace(model, findings=findings)


@dataclass(frozen=True, eq=False)
class FlightModels:
    """The bundle's marks are the photos' `control`, and then the ties."""

    photos: Photos
    bundle: Bundle
    tie_ids: Sequence[str]
    settings: Settings

    @cached_property
    def held_out(self) -> Array:
        """(m, 2, 2): where each mark's two rays land, by an adjustment that did not see it."""
        marks = self.bundle.marks
        landed = np.full((len(marks), 2, 2), np.nan)
        for left_out, flight in self.bundle.without_each_split(self.settings.seed):
            photos, image = marks.photos[left_out].ravel(), marks.image[left_out].reshape(-1, 2)
            landed[left_out] = flight.landed(photos, image)[:, :2].reshape(-1, 2, 2)
        return landed

    @cached_property
    def wrong(self) -> Array:
        """(m,) bool. A tie that only stands above the ground is right."""
        marks, scores = self.bundle.marks, self.bundle.scores
        misses = np.where(marks.is_tie, np.abs(scores[:, 1]), lengths(scores))
        return ~(misses < WRONG) & ~marks.kept

    def model(self, photo: int, feedback: Feedback) -> Model:
        photos, own = self.photos, self.photos.points[photo]
        plane, camera = plane_at(photos.crs, photos.site), camera_of(photos, self.bundle, photo)
        places = photos.scaling(photo).undo(photos.shots.corner[photo] * PROBES)
        view = view_over(photos.site, plane, camera, *self._ground(photo, camera, feedback), places)
        view = replace(view, dem_files=photos.dem.files if photos.dem else ())
        ground = view.hits(places)
        seen = np.isfinite(ground[:, 0])
        if seen.sum() < 3:
            raise RbncError("Its tags put it off the DEM, or looking at the sky.")
        transform = TerrainTransform((view,), places[seen])
        uncertainty = self._uncertainty(photo, view, ground, seen)

        rows, sides = np.nonzero(self.bundle.marks.photos == photo)
        control = rows[~self.bundle.marks.is_tie[rows] & (sides == 0)]
        points, tie_misses = self._with_ties(photo, rows, sides)
        predicted = plane.to_target(transform(own.source))
        predicted[own.to_fit] = photos.site.to_target(self.held_out[control, 0])
        residuals = np.vstack([ground_offsets(photos.crs, predicted, own.target), tie_misses])
        fitted, wrong = np.flatnonzero(own.to_fit), self.wrong[control]
        accuracy = Accuracy.of(residuals[fitted[~wrong]], residuals[fitted[wrong]])
        joined = "and its ties to other photos" if len(tie_misses) else "alone"
        note = f"The camera comes from the photo's tags {'and points' if len(fitted) else joined}."
        findings = Findings(
            "camera", *stated(view, uncertainty.coefficients), StructureTest(), (), (note,), ()
        )
        areas = np.abs(determinants(camera.slopes(ground[seen])[..., :2]))
        model = Model(
            points=points,
            settings=replace(self.settings, exact=False),
            plane=plane,
            transform=transform,
            plain=view,
            uncertainty=replace(uncertainty, transform=transform),
            findings=with_camera(findings, camera, photos.site),
            outliers=tuple(fitted[wrong].tolist()),
            residuals=residuals,
            geometric_residuals=residuals,
            accuracy=accuracy,
            geometric_accuracy=accuracy,
            ground_scale=float(np.median(areas) ** -0.5),
            spread=None,
            doubtful=(),
            tie_count=len(tie_misses),
        )
        return with_remarks(model, 0, [])

    def _with_ties(self, photo: int, rows: Array, sides: Array) -> tuple[ControlPoints, Array]:
        """Its points with some of its ties, and by how much it misses its neighbours at those."""
        marks, photos = self.bundle.marks, self.photos
        right = marks.is_tie[rows] & ~self.wrong[rows]
        right &= np.isfinite(self.held_out[rows]).all(axis=(1, 2))
        some = spread_out(marks.image[rows[right], sides[right]], _LISTED_TIES)
        rows, sides = rows[right][some], sides[right][some]
        ours, theirs = (photos.site.to_target(self.held_out[rows, k]) for k in (sides, 1 - sides))
        ids = [self.tie_ids[row - len(marks)] for row in rows]
        source = photos.scaling(photo).undo(marks.image[rows, sides])
        target = photos.site.to_target(self.held_out[rows].mean(axis=1))
        points = with_ties(photos.points[photo], ids, source, target)
        return points, ground_offsets(photos.crs, ours, theirs)

    def _ground(self, photo: int, camera: Camera, feedback: Feedback) -> tuple[Any, Any]:
        """The surface under a photo, and what its model keeps of that."""
        site, dem, units = self.photos.site, self.photos.dem, camera.units
        corner = self.photos.shots.corner[photo] * np.array([[-1], [1]])
        image = Bounds.between(*units.image.undo(corner))
        if dem:
            cell, pixel = dem.cell_size(site), units.size / units.image.scale[0]
            middle = units.origin[None]
            return survey_surface(
                dem, site, camera, image, middle, dem.likely_unit, cell, pixel, feedback
            )
        flight = self.bundle.flight
        height, level = flight.heights[photo], units.origin[2]
        heights = level - height / 2, level + height / 2
        bounds = footprint(camera, image.padded(_MARGIN), heights, 2 * FLATTEST * height)
        record = TiedGround(*flight.ground.patch(bounds), site.earth_radius)
        return record.surface(), record

    @cached_property
    def _probe_covariances(self) -> list[Array]:
        return self.bundle.probe_covariances()

    def _uncertainty(
        self, photo: int, view: View, ground: Array, seen: Array
    ) -> TerrainUncertainty:
        """The camera takes up what it can of the probes' errors, and the heights take the rest."""
        count, camera, noise = int(seen.sum()), view.sensor, self.bundle.noise
        slopes, pairs = camera.slopes(ground[seen]), seen.repeat(2)
        into_image = (np.eye(count)[:, None, :, None] * slopes[:, :, None, :2]).reshape(
            2 * count, -1
        )
        errors = _WIDER * propagate(into_image, self._probe_covariances[photo][pairs][:, pairs])
        design = camera.design(ground[seen]).reshape(2 * count, -1)
        taken = np.linalg.pinv(design, 1e-3)
        left = np.trace(propagate(np.eye(2 * count) - design @ taken, errors))
        relief = np.hypot(self._relief(photo, view), np.sqrt(left / (slopes[..., 2] ** 2).sum()))
        click = (noise.control * camera.units.image.scale[0]) ** 2 * np.eye(2)
        return TerrainUncertainty(
            propagate(taken, errors),
            float(relief),
            view.surface.cell,
            Noise(click, np.zeros((3, 3))),
            None,
        )

    def _relief(self, photo: int, view: View) -> float:
        """The metres by which what the photo shows stands off the ground that it is laid on."""
        marks, depths = self.bundle.marks, self._depths
        own = depths[marks.is_tie & (marks.photos == photo).any(axis=1) & np.isfinite(depths)]
        if len(own):
            return float(np.quantile(np.abs(own), _NEAR_ALL))
        height = self.bundle.flight.heights[photo]
        return DEM_ERROR * view.surface.cell if self.photos.dem else _UNSEEN_RELIEF * height

    @cached_property
    def _depths(self) -> Array:
        return np.where(self.wrong, np.nan, self.bundle.depths)


def camera_of(photos: Photos, bundle: Bundle, photo: int) -> Camera:
    """Its units count from the ground in the middle of the image, or below the camera."""
    flight = bundle.flight
    pose, lens = flight.poses[photo], flight.lenses[flight.lens[photo]]
    column = grid_over((0, -1, 0, 0), 1, 5)[::-1] * photos.shots.corner[photo]
    landed = flight.landed(np.full(len(column), photo), column)
    below = np.append(pose[3:5], flight.ground(pose[None, 3:5]))
    origin = next((place for place in landed if np.isfinite(place).all()), below)
    size = float(np.linalg.norm(pose[3:] - origin) / np.exp(lens[0]))
    return Camera.posed(Units(photos.scaling(photo), origin, size), pose, lens)
