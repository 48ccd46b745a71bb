"""Where the matching starts: from rough points, from georeferencing, or from image features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ..engine.arrays import Array, Bounds, Mapping, bounds_of, grid_over, lengths
from ..engine.errors import Cancelled, RbncError
from ..engine.feedback import Feedback
from ..engine.threads import in_threads
from ..gcps.read import read_gcps, sidecar_of
from ..model.points import ControlPoints
from .alignment import Alignment
from .feature_guides import BUDGETS, FeatureGuides
from .guide import fit_guide
from .overlap import Overlap
from .picture import Picture
from .raster import Raster
from .search import Search

_MARGIN = 1.0  # of the image's size: how far from a rough start the reference is read
_GLANCES, _SEARCH_STARTS = 12, 3  # placements that get a closer look, and a full attempt
_PROMISING, _LIKELY = 0.9, 2.0  # scores of that look; unrelated rasters reach about 1
_AS_GOOD = 0.92  # of the best score, for another placement


@dataclass(frozen=True, eq=False)
class Start:
    origin: str  # for the log
    alignment: Alignment
    rough: bool = False  # known without a look at the pixels
    precise: bool = True  # enough for windows of grey values to start from
    ambiguous: bool = False  # another placement looks as good
    framed: bool = True  # the two rasters could share a printed frame


@dataclass(frozen=True, eq=False)
class Starts:
    """Iterates over the starts that are worth a try, the likeliest first."""

    image: Raster
    reference: Raster
    points: ControlPoints | None
    feedback: Feedback

    def __iter__(self) -> Iterator[Start]:
        rough, image = self._rough, Picture(self.image, self.feedback.part(0, 0.5))
        for region in dict.fromkeys([self._region or self.reference.bounds, self.reference.bounds]):
            reference = Picture(self.reference, self.feedback.part(0.5, 1), region)
            if rough:
                if self._region:
                    yield Start(rough[0], Alignment(image, reference, rough[1]), rough=True)
                self.feedback.warn(f"No match lies near {rough[0]}. Looking further afield.")
            overlap = rough and Overlap.of(image, reference, rough[1])
            scale, rough = overlap.scale if overlap else None, None
            yield from _found(image, reference, scale, self.feedback.part(1, 1))

    def complaint(self) -> str:
        """What to tell the user when no start led anywhere."""
        if self._rough is None:
            return (
                "The image does not match the reference: it was not found there, at any turn. If "
                "they do show the same place, give three or more rough control points."
            )
        if self._region is None:
            return (
                f"The image does not match the reference: by {self._rough[0]} it lies outside "
                "the reference. Check the CRS, or give three or more control points that lie on it."
            )
        return (
            f"The image does not match the reference, neither near {self._rough[0]} nor elsewhere. "
            "Check that both show the same place and look alike, as a drawn map and a photo do "
            "not. Better rough points, or other bands, may help."
        )

    @cached_property
    def _rough(self) -> tuple[str, Mapping] | None:
        """The start that is known without a look at the pixels, and its name."""
        points = self._sidecar() if self.points is None else self.points
        if points is not None:
            points = points.take(points.enabled)
            pixels = self.image.frame.to_pixels(points.source)
            guide = self._guide(pixels, points.target, points.crs)
            if guide is not None:
                saved = self.points is None
                return "the image's saved points" if saved else "the rough control points", guide
            self.feedback.warn("The control points give no start: two or more are needed.")
        if self.image.georeferenced and self.reference.georeferenced:
            # Many nodes, as a change of projection bends.
            pixels = grid_over(self.image.bounds, 12, 12)
            guide = self._guide(pixels, self.image.to_map(pixels), self.image.view.crs)
            if guide is not None:
                return "the image's own georeferencing", guide
        return None

    def _sidecar(self) -> ControlPoints | None:
        path = self.image.dataset.GetDescription()
        try:
            return read_gcps(path, feedback=self.feedback.part(0, 0)) if sidecar_of(path) else None
        except Cancelled:
            raise
        except RbncError as error:  # the user did not ask for this file
            self.feedback.warn(str(error))
            return None

    def _guide(self, pixels: Array, target: Array, crs: str | None) -> Mapping | None:
        target = self.reference.to_pixels(target, crs)
        known = np.isfinite(target).all(axis=1)
        if min(len(np.unique(side[known], axis=0)) for side in (pixels, target)) < 2:
            return None
        return fit_guide(pixels[known], target[known], self.feedback.part(0, 0))

    @cached_property
    def _region(self) -> Bounds | None:
        """The reference's pixels around the rough start; None if it misses the reference."""
        if self._rough is None:
            return None
        landed = self._rough[1](grid_over(self.image.bounds, 12, 12))
        low, high = np.reshape(bounds_of(landed[np.isfinite(landed).all(axis=1)]), (2, 2))
        margin = _MARGIN * (high - low)
        low, high = np.clip([low - margin, high + margin], 0, self.reference.size).astype(int)
        return (low[0], low[1], high[0], high[1]) if (high - low).min() > 16 else None


def _found(
    image: Picture, reference: Picture, scale: float | None, feedback: Feedback
) -> Iterator[Start]:
    """Starts from the pixels alone, the cheapest first. `scale` is the expected one, if any."""
    features, search = FeatureGuides(image, reference, feedback), Search(image, reference)

    def from_features(budgets: Sequence[int]) -> Iterator[Start]:
        guides = (guide for budget in budgets for guide in features.within(budget))
        for guide in islice(guides, 1):  # later ones only repeat it
            yield Start("features that both rasters show", Alignment(image, reference, guide))

    def from_search(*, mirrored: bool) -> Iterator[Start]:
        guides = search.placements(search.scales(scale), feedback, mirrored=mirrored)[:_GLANCES]
        glanced = in_threads(
            lambda guide, _: Alignment(image, reference, guide).glanced(), guides, feedback
        )
        ranked = _distinct(glanced)
        for rank, (score, alignment) in enumerate(ranked[:_SEARCH_STARTS]):
            if score > _PROMISING:
                rivals = [other for other, _ in ranked[rank + 1 :] if other > _AS_GOOD * score]
                yield Start(
                    "a search of every turn and scale",
                    alignment,
                    precise=False,
                    ambiguous=score > _LIKELY and bool(rivals),
                )

    yield from from_features(BUDGETS[:1])
    yield from from_search(mirrored=False)
    yield from from_features(BUDGETS[1:])
    yield from from_search(mirrored=True)


def _distinct(scored: list[tuple[float, Alignment]]) -> list[tuple[float, Alignment]]:
    """The best first, without those that have come to the same place as a better one."""
    kept: list[tuple[float, Alignment]] = []
    for score, one in sorted(scored, key=lambda pair: -pair[0]):
        if one.overlap is not None:
            probes = grid_over(tuple(one.overlap.box.ravel()), 3, 3)
            gaps = (lengths(one.guide(probes) - other.guide(probes)).mean() for _, other in kept)
            if all(gap > 0.1 * one.overlap.side * one.overlap.scale for gap in gaps):
                kept.append((score, one))
    return kept
