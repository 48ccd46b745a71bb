"""What the user must hear about a flight: its seams, its tags, and what holds it only loosely."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback, listed
from ...base.units import distance
from ...coordinates.crs import crs_name
from ...model.flight_models import WRONG, FlightModels
from ..ties import TIE_PREFIX
from .pairs import groups_of

_SEAM = 6  # ties that hold


def photo_warnings(models: FlightModels, names: Sequence[str]) -> list[list[str]]:
    """For each photo. A found tie that is wrong is nobody's to check, so it goes unnamed."""
    marks, groups = models.bundle.marks, _groups(models)
    sizes, warnings = np.bincount(groups), [list[str]() for _ in names]
    for photo in np.flatnonzero(groups != sizes.argmax() if sizes.max() > 1 else groups >= 0):
        warnings[photo].append(
            "No tie joins it to another photo, so its tags alone place it. Compare it with a map: "
            "a heading tag can be wrong by any angle."
            if sizes[groups[photo]] == 1
            else f"It is one of {sizes[groups[photo]]} photos that no tie joins to the rest of the "
            "flight, so their seam with the rest may not close."
        )
    for row in np.flatnonzero(marks.by_hand & marks.is_tie & models.wrong).tolist():
        tie, pair = models.tie_ids[row - len(marks)].removeprefix(TIE_PREFIX), marks.photos[row]
        for photo, other in (pair, pair[::-1]):
            warnings[photo].append(
                f"Tie {tie} does not meet its mark on {names[other]}, and was set aside."
            )
    return warnings


def _groups(models: FlightModels) -> Array:
    marks = models.bundle.marks
    right = marks.is_tie & ~models.wrong
    pairs, pair = np.unique(marks.photos[right], axis=0, return_inverse=True)
    counts = np.bincount(pair.ravel(), np.where(marks.by_hand, _SEAM / 2, 1)[right], len(pairs))
    return groups_of(len(models.photos.shots), pairs[counts >= _SEAM].tolist())


def tell_of_flight(models: FlightModels, names: Sequence[str], feedback: Feedback) -> None:
    bundle, marks = models.bundle, models.bundle.marks
    right, height = marks.is_tie & ~models.wrong, float(np.median(bundle.flight.heights))
    feedback.info(
        f"Adjusted {len(names)} photos as a flight, {distance(height, 'm')} above the ground, "
        f"through {right.sum():,} ties in {len(np.unique(marks.photos[right], axis=0))} overlaps. "
        f"The CRS is {crs_name(models.photos.crs)}."
    )
    misses = lengths(models.held_out[right, 0] - models.held_out[right, 1])
    if np.isfinite(misses).any():
        usual, most = (distance(each, "m") for each in np.nanquantile(misses, [0.5, 0.9]))
        feedback.info(
            f"At a tie that is left out, the photos usually miss each other by {usual}, and at one "
            f"in ten by over {most}. What stands above the ground, as trees do, misses most."
        )
    scatter = distance(float(np.median(bundle.noise.tags[:, 0])), "m")
    if marks.is_tie.all():
        feedback.info(
            f"The GPS positions scatter by {scatter}. Nothing tests what they all share, which is "
            "taken to be some metres. A control point or a reference takes that out."
        )
    else:
        shift = distance(float(lengths(bundle.flight.biases[:2])), "m")
        feedback.info(f"The GPS positions scatter by {scatter}, and lie {shift} off the control.")
    scores = np.abs(bundle.tag_misses / bundle.noise.tags)
    for tag, columns in ("GPS position", [0, 1]), ("heading", [5]):
        if overruled := [
            names[int(n)] for n in np.flatnonzero((scores[:, columns] > WRONG).any(axis=1))
        ]:
            feedback.info(f"The ties overrule the {tag} in the tags of {listed(overruled)}.")
