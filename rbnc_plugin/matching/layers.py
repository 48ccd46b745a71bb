"""The course of a match for a vector layer: it is matched as an image, and then snapped."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, lengths, propagate
from ..base.bounds import bounds_of
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.crs import in_crs
from ..coordinates.ground import ground_jacobian
from ..engine.geometric.similarity import on_a_line
from ..gcps.on_source import layer_frame, on_source
from ..model.model import Model
from ..model.points import ControlPoints
from ..vector.sources import sheet_unless_vector
from .attempt import GOOD_SHARE, Match, at_best_period
from .clicks import with_clicks
from .drawn import Drawable
from .guide import fit_guide
from .linework import Linework
from .matcher import Matcher
from .rough import Rough
from .snapping import Links, snapped
from .starts import Start
from .views import View, busiest, drawn, rough_views, searched_views
from .votes import voted_pairs
from .windows import Matches

_HIT, _FEWEST_HITS = 2, 4  # pixels of an overlay between a cell's peak and the guide; such cells
_ROUGHNESS = 1.5  # the deviation of those cells' places, in the same pixels
_SETTLED = 0.4  # of that deviation: links that scatter by more have found no common lines
# One grid of streets fits another well, but then its next period fits nearly as well. So the
# evidence is discounted by the best rival's fit. Weak evidence needs a good share of links too.
_SUSPECT, _WEAK, _STRONG = 0.6, 4.0, 10.0
_ALONG = 10  # a link's deviation along its line, against that across it
_PIXELS = 2e6  # of a layer's drawing, for a reference that is a raster


def match_layer(
    source: Any,
    reference: Any,
    band: int | None,
    points: ControlPoints | None,
    count: int,
    feedback: Feedback,
) -> ControlPoints:
    """`match_points` for a vector layer."""
    layer = Linework.read(source, feedback.part(0, 0))
    frame, clicks = layer_frame(layer.crs), None
    if points is not None:
        points = on_source(points, frame, feedback)
        frame, clicks = points.frame, _fitted(points, feedback.part(0, 0))
    if isinstance(reference, Drawable):
        features = reference.features()
    else:
        features = reference if sheet_unless_vector(reference) is None else None
    if features is None:
        matched = _to_raster(layer, reference, band, clicks, count, feedback)
    else:
        other = Linework.read(features, feedback.part(0, 0))
        matched = _Pair.of(layer, other, clicks).matched(count, feedback)
    matched = replace(matched, source=matched.source / layer.stretch, frame=frame)
    return matched if clicks is None else _joined(clicks, matched, feedback.part(1, 1))


def _fitted(points: ControlPoints, feedback: Feedback) -> Model | None:
    try:
        return Rough.of_points("", points, None, feedback).clicks
    except Cancelled:
        raise
    except RbncError as error:
        feedback.warn(f"The control points give no start. {error}")
        return None


def _joined(clicks: Model, matched: ControlPoints, feedback: Feedback) -> ControlPoints:
    """With the user's points, which are judged as if picked on a large image of the layer."""
    some = slice(None, None, len(matched) // 150 + 1)
    expected = fit_guide(matched.source[some], matched.target[some], feedback)(clicks.points.source)
    pixel = bounds_of(matched.source).size.max() / 5000
    frame = replace(matched.frame, geotransform=(0, pixel, 0, 0, 0, -pixel))
    return with_clicks(
        replace(clicks, points=replace(clicks.points, frame=frame)), matched, expected
    )


def _rough(layer: Linework, clicks: Model | None) -> Rough:
    """From the layer's plane. A drawing without a CRS may still be in the reference's."""
    if clicks is None:
        return Rough("the layer's own coordinates", lambda xy: xy / layer.stretch, layer.crs)
    return Rough(
        "the rough control points", lambda xy: clicks.forward(xy / layer.stretch), clicks.crs
    )


def _to_raster(
    layer: Linework,
    reference: Any,
    band: int | None,
    clicks: Model | None,
    count: int,
    feedback: Feedback,
) -> ControlPoints:
    image, start = (
        drawn(layer, busiest(layer.sample, 0.9, 0.25), _PIXELS, feedback),
        _rough(layer, clicks),
    )
    rough = Rough(
        start.origin, lambda xy: start.to_map(image.to_map(xy)), start.crs, vague=not start.crs
    )
    try:
        return Matcher(image, rough, None, count, to_vectors=True).match(reference, band, feedback)
    except Cancelled:
        raise
    except RbncError as error:
        raise RbncError(
            f"The layer {layer.name} was drawn as an image, to match it. {error}"
        ) from error


@dataclass(frozen=True, eq=False)
class _Pair:
    """Two layers of lines, or two of points."""

    layer: Linework
    other: Linework
    clicks: Model | None

    @classmethod
    def of(cls, layer: Linework, other: Linework, clicks: Model | None) -> _Pair:
        if layer.has_lines and other.has_lines:
            return cls(layer, other, clicks)
        return cls(layer.corners(), other.corners(), clicks)

    def matched(self, count: int, feedback: Feedback) -> ControlPoints:
        rough = _rough(self.layer, self.clicks)
        find = self._between_lines if self.layer.has_lines else self._between_points
        links, origin = find(rough, feedback)
        if origin != rough.origin and (self.clicks or self.layer.crs):
            feedback.warn(f"No match lies near {rough.origin}, but one lies further afield.")
        return self._points(links, origin, count, feedback)

    def _views(self, rough: Rough, feedback: Feedback) -> Iterator[View]:
        quiet = feedback.without_progress()
        near = rough_views(self.layer, self.other, self._onward(rough), rough.origin, quiet)
        for tried, view in enumerate(chain(near, searched_views(self.layer, self.other, quiet))):
            feedback.step(1 - 0.9**tried)
            yield view

    def _between_lines(self, rough: Rough, feedback: Feedback) -> tuple[Links, str]:
        """The links, and the start that led to them."""
        repeats, quiet = False, feedback.without_progress()
        for view in self._views(rough, feedback):
            if repeats and not view.start.rough:
                break
            match = at_best_period(view.start, _by_cells, _SUSPECT, quiet)
            vouched = view.start.rough and self.clicks is not None
            if match and match.ambiguous and not vouched:
                repeats |= match.alignment.evidence.whole > 4 * _STRONG
            elif links := match and self._links(view, match, vouched, quiet):
                if match.ambiguous:
                    feedback.warn(
                        "The pattern repeats, and the next period fits as well. The match is right "
                        "only if the rough points lie within half a period of their true places."
                    )
                return links, view.start.origin
        if repeats:
            raise RbncError(
                f"The layer {self.layer.name} fits {self.other.name} equally well in more than one "
                "place, as a regular town does. Give three or more rough control points, each "
                "nearer to its true place than half a block."
            )
        raise self._no_match(rough)

    def _between_points(self, rough: Rough, feedback: Feedback) -> tuple[Links, str]:
        """The drawings only suggest a place here. The points' votes test it."""
        quiet = feedback.without_progress()

        def from_place(source: Array, landed: Array) -> Links | None:
            known = landed[np.isfinite(landed).all(axis=1)]
            others = self.other.points(bounds_of(known).padded(0.05)) if len(known) else known
            pairs = voted_pairs(source, landed, others)
            return pairs and snapped(self.layer, self.other, pairs, quiet)

        if links := from_place(self.layer.xy, self._onward(rough)(self.layer.xy)):
            return links, rough.origin
        for view in self._views(rough, feedback):
            if match := _by_cells(view.start, quiet):
                source = self.layer.points(view.image.frame.bounds)
                pixels = match.alignment.guide(view.image.frame.to_pixels(source))
                if links := from_place(source, view.reference.to_map(pixels)):
                    return links, view.start.origin
        raise self._no_match(rough)

    def _onward(self, rough: Rough) -> Mapping:
        def to_other(xy: Array) -> Array:
            xy = rough.to_map(xy)
            with suppress(RbncError):  # a local grid leads nowhere, yet the numbers may agree
                xy = in_crs(xy, rough.crs, self.other.crs)
            return xy * self.other.stretch

        return to_other

    def _links(self, view: View, match: Match, vouched: bool, feedback: Feedback) -> Links | None:
        """None if the geometry does not bear the match of the drawings out."""
        rival = min(match.rival, _SUSPECT) if vouched else match.rival
        evidence = match.alignment.evidence.whole * (1 - rival)
        if evidence < _WEAK:
            return None
        cells = match.matches
        # Among equal periods, the one nearest to the clicks is meant.
        target = view.start.alignment.guide(cells.source) if match.ambiguous else cells.target
        source, target = view.image.to_map(cells.source), view.reference.to_map(target)
        deviation = _ROUGHNESS * cells.pixel[0] * (view.reference.frame.pixel_size or 1)
        links = snapped(
            self.layer, self.other, Links(source, target, 0 * source, deviation), feedback
        )
        if links is None or links.deviation > _SETTLED * deviation:
            return None
        return links if evidence >= _STRONG or links.share >= GOOD_SHARE else None

    def _points(self, links: Links, origin: str, count: int, feedback: Feedback) -> ControlPoints:
        if self.layer.has_lines:
            links = links.take(np.unique(np.linspace(0, len(links) - 1, count).astype(int)))
        crs = self.other.crs or (self.clicks.crs if self.clicks else None)
        target = links.target / self.other.stretch
        to_ground = ground_jacobian(crs, target) / self.other.stretch
        covariance = propagate(to_ground, links.covariance(_ALONG))
        deviation = np.sqrt(np.median(np.linalg.eigvalsh(covariance)[:, 0]))
        feedback.info(
            f"Starting from {origin}, {len(links)} links were made "
            f"{'across lines' if self.layer.has_lines else 'between corners and points'}, "
            f"typically to {rounded(deviation)} {'m' if crs else 'units of the reference'}."
        )
        if links.share < GOOD_SHARE:
            feedback.warn(
                f"Only {links.share:.0%} of what lies in both layers matches: the rest has "
                "changed, or shows something else. Check where the links lie; a model is right "
                "only among them."
            )
        points = ControlPoints.of(links.source, target, crs, target_sigma=covariance)
        return replace(points, quality=np.full(len(points), links.share))

    def _no_match(self, rough: Rough) -> RbncError:
        return RbncError(
            f"The layer {self.layer.name} matches {self.other.name} no better than chance, neither "
            f"near {rough.origin} nor at any other place, turn or scale. If they do show some of "
            "the same shapes, give three or more rough control points."
        )


def _by_cells(start: Start, feedback: Feedback) -> Match | None:
    """The cells that bear a start out. They need only be rough, since the geometry follows."""
    aligned = start.alignment.sharpened(feedback)
    if not start.test.passes(aligned.evidence) or not (cells := aligned.cells(aligned.step)):
        return None
    peaks = cells.peaks()
    hits = lengths(peaks) <= _HIT
    source = cells.centres[hits]
    if len(source) < _FEWEST_HITS or on_a_line(source) or aligned.overlap is None:
        return None
    target = aligned.guide(source + cells.step * peaks[hits])
    pixel = np.full(len(source), cells.step * aligned.overlap.scale)
    covariance = pixel[:, None, None] ** 2 * np.eye(2)
    matches = Matches(source, target, covariance, cells.heights(peaks)[hits], pixel, len(cells))
    return Match(matches, aligned)
