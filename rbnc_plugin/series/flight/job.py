"""Placing a flight: match by GPS, adjust roughly, match by the cameras, and adjust for good."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...base.arrays import Array, lengths
from ...base.errors import Cancelled, RbncError
from ...base.feedback import Feedback
from ...base.threads import on_executor
from ...engine.flight.bundle import Bundle, adjust_flight
from ...engine.flight.observations import Marks
from ...engine.flight.start import start_flight
from ...matching.features import Blobs
from ...model.flight_models import EDITED, LEAST_DIP, LOWEST, FlightModels, camera_of
from ...model.photos import Photos
from ...model.points import ControlPoints
from ...runtime.blas import single_threaded_blas
from ...sheet.sheet import Sheet
from ..ties import TIE_PREFIX, Ties
from .members import FlightOptions, Placed
from .pairs import Pair, bridging_pairs, first_pairs, flights_among, further_pairs, groups_of
from .reference import with_matches
from .remarks import photo_warnings, tell_of_flight
from .ties import blind_ties, blobs_of, guided_ties

MAX_PHOTOS = 5000
_VAGUE = 0.5  # of a photo's diagonal on the ground: with a larger error, it is not placed
_UNTIED = "It shares no ground with another photo, and its tags do not tell its {}."
_UNFIXED = "The GPS positions of the photos that it is tied to lie too close together to place it."


@single_threaded_blas()
def place_flights(
    sheets: Mapping[str, Sheet],
    points: Mapping[str, ControlPoints],
    ties: Ties,
    options: FlightOptions,
    feedback: Feedback,
) -> Placed:
    """`points` has an entry for each photo, in the order of taking. At least one has GPS tags."""
    if len(points) > MAX_PHOTOS:
        raise RbncError(f"A flight takes up to {MAX_PHOTOS:,} photos, not {len(points):,}.")
    placed, names = Placed({}, {}), np.array(list(points), object)
    tags = [each.frame.tags for each in points.values()]
    degrees = np.array([(t.longitude, t.latitude) if t else (np.nan, np.nan) for t in tags])
    east, north = np.radians(_filled(degrees)).T
    in_space = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    flights = flights_among(6.37e6 * np.transpose(in_space))
    for flight, part in enumerate(feedback.split(np.bincount(flights).tolist())):
        own = {name: points[name] for name in names[flights == flight]}
        try:
            _Run(sheets, own, ties, options, placed).place(part)
        except Cancelled:
            raise
        except RbncError as error:
            placed.left.update({name: str(error) for name in own if name not in placed.left})
    return placed


def _filled(xy: Array) -> Array:
    """A photo without a position gets that of the last one before it, or else of the first."""
    known = np.flatnonzero(np.isfinite(xy[:, 0]))
    return xy[known[(np.searchsorted(known, np.arange(len(xy)), "right") - 1).clip(0)]]


class _Run:
    """One flight. Photos go by their place in `_names`, which shrinks as some are left out."""

    def __init__(
        self,
        sheets: Mapping[str, Sheet],
        points: dict[str, ControlPoints],
        ties: Ties,
        options: FlightOptions,
        placed: Placed,
    ) -> None:
        self._sheets, self._given, self._options, self._placed = sheets, ties, options, placed
        self._names = list(points)
        self._photos = Photos.of(list(points.values()), options.dem, options.crs)
        self._blobs: list[Blobs] = []
        self._blind: dict[Pair, Array] = {}  # the ties that looks alone give

    def place(self, feedback: Feedback) -> None:
        referenced = self._options.reference is not None
        steps = feedback.split([3, 1, 1, 3, 1, 20 * referenced, 1])
        self._find_blobs(steps[0])
        self._match_by_gps(steps[1])
        bundle = self._rough_bundle(steps[2])

        cameras = [camera_of(self._photos, bundle, photo) for photo in range(len(self._names))]
        pairs = {
            *self._blind,
            *further_pairs(self._photos.shots, bundle.flight, cameras, self._blind),
        }
        guided = guided_ties(self._blobs, pairs, bundle, cameras, self._options.executor, steps[3])
        ties, self._blobs = {**self._blind, **guided}, []
        models = self._adjusted(ties, bundle, steps[4])

        if referenced:
            sheets = [self._sheets[name] for name in self._names]
            options = self._options
            self._photos = with_matches(
                models, sheets, options.reference, options.executor, steps[5]
            )
            models = self._adjusted(ties, models.bundle, steps[5].part(1, 1))
        self._hand_in(models, steps[6])

    def _find_blobs(self, feedback: Feedback) -> None:
        photos = [
            (self._sheets[name], each) for name, each in zip(self._names, self._photos.points)
        ]
        found = on_executor(blobs_of, photos, self._options.executor, feedback)
        self._blobs = [each for each in found if isinstance(each, Blobs)]
        self._leave_out({n: each for n, each in enumerate(found) if isinstance(each, str)}, False)
        level = np.flatnonzero(np.degrees(self._photos.shots.dip) < LEAST_DIP).tolist()
        self._leave_out(dict.fromkeys(level, "By its tags it looks at the horizon."))

    def _match_by_gps(self, feedback: Feedback) -> None:
        xy = _filled(self._photos.shots.gps[:, :2])
        blobs, executor = self._blobs, self._options.executor
        self._blind = blind_ties(blobs, first_pairs(xy), executor, feedback, closely=False)
        again = bridging_pairs(xy, self._groups())
        self._blind.update(blind_ties(blobs, again, executor, feedback.part(1, 1), closely=True))

    def _groups(self) -> Array:
        ties = self._marks(self._blind)[0]
        return groups_of(len(self._names), ties.photos.tolist())

    def _rough_bundle(self, feedback: Feedback) -> Bundle:
        groups, has_dem, reasons = self._groups(), self._photos.dem is not None, {}
        for photo in np.flatnonzero(np.bincount(groups)[groups] == 1).tolist():
            tags = self._photos.points[photo].frame.tags
            if missing := tags.missing(has_dem) if tags else ["position"]:
                reasons[photo] = _UNTIED.format(" or its ".join(missing))
            elif tags and tags.edited and not self._photos.points[photo].to_fit.any():
                reasons[photo] = f"{EDITED} It shares no ground with another that could show that."
        self._leave_out(reasons)
        while True:
            shots, marks = self._photos.shots, self._marks(self._blind)[0]
            flight = start_flight(shots, marks)
            if not len(low := np.flatnonzero(~(flight.heights > LOWEST)).tolist()):
                return adjust_flight(shots, marks, flight, 2, feedback)
            self._leave_out(dict.fromkeys(low, _UNFIXED))

    def _adjusted(self, ties: dict[Pair, Array], last: Bundle, feedback: Feedback) -> FlightModels:
        marks, ids = self._marks(ties)
        bundle = adjust_flight(self._photos.shots, marks, last.flight, 2, feedback)
        return FlightModels(self._photos, bundle, ids, self._options.settings)

    def _marks(self, found: dict[Pair, Array]) -> tuple[Marks, list[str]]:
        """The control points, the user's ties and the found ones; and the ids of all ties."""
        photos, number = self._photos, {name: photo for photo, name in enumerate(self._names)}
        parts, ids = [photos.control(self._options.settings.find_blunders)], []
        for tie, marks in self._given.items():
            for pair in combinations(sorted(number[name] for name in marks if name in number), 2):
                places = [photos.scaling(each).apply(marks[self._names[each]]) for each in pair]
                parts.append(Marks.ties(np.array([pair]), np.array([places]), by_hand=True))
                ids.append(f"{TIE_PREFIX}{tie}")
        for pair, image in found.items():
            parts.append(Marks.ties(np.tile(pair, (len(image), 1)), image))
            ids += [f"{TIE_PREFIX}overlap {len(ids) + 1 + n}" for n in range(len(image))]
        return Marks.joined(*parts), ids

    def _leave_out(self, reasons: dict[int, str], with_blobs: bool = True) -> None:
        if not reasons:
            return
        self._placed.left.update({self._names[photo]: why for photo, why in reasons.items()})
        kept = [photo for photo in range(len(self._names)) if photo not in reasons]
        points, number = (
            [self._photos.points[n] for n in kept],
            {photo: new for new, photo in enumerate(kept)},
        )
        if not any(each.frame.tags for each in points):
            raise RbncError("No photo with a GPS position is left to place it.")
        self._names = [self._names[photo] for photo in kept]
        self._photos = Photos.of(points, self._options.dem, self._photos.crs)
        self._blobs = [self._blobs[photo] for photo in kept] if with_blobs else self._blobs
        self._blind = {
            (number[first], number[second]): found
            for (first, second), found in self._blind.items()
            if first in number and second in number
        }

    def _hand_in(self, models: FlightModels, feedback: Feedback) -> None:
        warnings, placed = photo_warnings(models, self._names), self._placed
        for photo, name in enumerate(self._names):
            try:
                model = models.model(photo, feedback.part(*[photo / len(self._names)] * 2))
            except Cancelled:
                raise
            except RbncError as error:
                placed.left[name] = str(error)
                continue
            if model.image_error < _VAGUE * model.ground_scale * lengths(model.bounds.size):
                own = (*model.findings.warnings, *warnings[photo])
                placed.models[name] = replace(model, findings=replace(model.findings, warnings=own))
            else:
                placed.left[name] = _UNFIXED
        if placed.models.keys() & set(self._names):
            tell_of_flight(models, self._names, feedback)
