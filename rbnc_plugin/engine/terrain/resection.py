"""From control points with heights to the sensor that saw them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from ..sample import Sample
from ..screening.screened import Screened, screen_points
from .adjustment import Adjusted, Sightings
from .blunders import doubts, find_blunders
from .choice import Clues, choose_sensor
from .noise import DEM_ERROR, Noise, weigh_noise


@dataclass(frozen=True, eq=False)
class GroundControl:
    """The control points in three dimensions. Arrays have a row for each point that was given."""

    sample: Sample  # with its targets in metres east and north
    heights: Array  # above the fit's plane
    from_dem: Array  # a mask of the points that had no height of their own
    keep: Array  # a mask of those that are never set aside
    click: float  # the deviation that is usual in the source, if none is stated
    cell: float  # the DEM's, in metres

    @property
    def ground(self) -> Array:
        return np.column_stack([self.sample.target, self.heights])

    def noise(self) -> Noise:
        """The errors that are stated, or else those of a usual click."""
        sample, count = self.sample, len(self.sample)
        source, ground = np.zeros((count, 2, 2)), np.zeros((count, 3, 3))
        if sample.source_covariance is not None:
            source += sample.source_covariance
        else:  # however well a target was surveyed, somebody had to find it in the image
            source += (self.click / (2 if sample.weighted else 1)) ** 2 * np.eye(2)
        if sample.target_covariance is not None:
            ground[:, :2, :2] = sample.target_covariance
        return Noise(source, ground)


@dataclass(frozen=True, eq=False)
class Resection:
    """A sensor, and the points that it was fitted to: those of `screened.sample`."""

    survey: GroundControl
    screened: Screened
    sightings: Sightings
    adjusted: Adjusted
    noise: Noise  # of a usual point, but for its height
    dem_error: float  # metres, as far as the residuals tell
    doubts: Array | None = None  # for each given point, the case for checking it again

    def evidence_if_heights_were(self, factor: float, clues: Clues) -> float:
        """How much more probable the points are with all heights multiplied, as a logarithm."""
        stretch = np.array([1, 1, factor])
        other = replace(self.sightings, ground=self.sightings.ground * stretch)
        units = replace(clues.units, origin=clues.units.origin * stretch)
        rpcs = clues.rpcs and replace(clues.rpcs, units=units)
        stretched = choose_sensor(other, replace(clues, units=units, rpcs=rpcs))
        return stretched.evidence - self.adjusted.evidence


def resect(survey: GroundControl, clues: Clues, screening: bool, feedback: Feedback) -> Resection:
    """Choose the sensor and fit it. `screening` says whether blunders are looked for."""
    given, noise = survey.sample, survey.noise()
    # Before there is a sensor: a metre on the ground, or two in height, move a point alike.
    per_metre = clues.units.image.scale[0] / clues.units.size
    rough = noise.source + per_metre**2 * noise.ground[:, :2, :2]
    everyone = Sightings(given.source, survey.ground, rough)

    doubted = np.zeros(len(given))

    def sightings_of(merged: Sample) -> tuple[Sightings, Array]:
        rows = _nearest_given(given, merged)
        ground = np.column_stack([merged.target, survey.heights[rows]])
        return Sightings(merged.source, ground, rough[rows]), rows

    def blunders(merged: Sample, told: Feedback) -> Array:
        if not screening:
            return np.zeros(len(merged), bool)
        sightings, rows = sightings_of(merged)
        doubted[rows] = doubts(sightings, clues) * ~survey.keep[rows]
        return find_blunders(sightings, clues, told)

    if len(given) < 2:
        screened = Screened(
            given, survey.keep, given, np.arange(len(given)), np.zeros(len(given), bool), ()
        )
    else:
        screened = screen_points(given, survey.keep, blunders, feedback.part(0, 0.7))
    usual = DEM_ERROR * survey.cell
    if not len(given):
        alone = Noise(survey.click**2 * np.eye(2), np.zeros((3, 3)))
        return Resection(survey, screened, everyone, choose_sensor(everyone, clues), alone, usual)

    sightings, rows = sightings_of(screened.sample)
    adjusted, from_dem = choose_sensor(sightings, clues), survey.from_dem[rows]
    feedback.step(0.8)
    noise, slopes = (
        Noise(noise.source[rows], noise.ground[rows]),
        adjusted.sensor.slopes(sightings.ground),
    )
    sightings = replace(sightings, covariance=noise.in_image(slopes))
    stated = given.target_covariance is not None
    shares, dem_error = weigh_noise(adjusted, sightings, from_dem, survey.cell, stated)
    sightings = replace(sightings, covariance=shares.added_to(noise, from_dem).in_image(slopes))
    adjusted = choose_sensor(sightings, clues, adjusted.sensor)

    middle = np.argsort(np.trace(sightings.covariance, axis1=1, axis2=2))[len(rows) // 2]
    typical = shares.added_to(Noise(noise.source[middle], noise.ground[middle]), np.array(False))
    typical = Noise(adjusted.noise * typical.source, adjusted.noise * typical.ground)
    return Resection(survey, screened, sightings, adjusted, typical, dem_error, doubted)


def _nearest_given(given: Sample, merged: Sample) -> Array:
    """For each merged point, the given one that it came from, or one of those."""
    rows = {
        place.tobytes(): row for row, place in enumerate(np.hstack([given.source, given.target]))
    }
    found = np.array(
        [rows.get(place.tobytes(), -1) for place in np.hstack([merged.source, merged.target])]
    )
    for lost in np.flatnonzero(found < 0):
        found[lost] = ((given.target - merged.target[lost]) ** 2).sum(axis=1).argmin()
    return found
