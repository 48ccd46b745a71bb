"""Where the matching starts: from rough points, from georeferencing, or from image features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from ..base.arrays import lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.feedback import Feedback
from ..base.threads import in_threads
from .alignment import Alignment
from .chance import ChanceTest
from .colours import telling_mixes
from .feature_guides import BUDGETS, FeatureGuides
from .picture import Picture
from .raster import Raster
from .rough import Rough, probes_over
from .search import Search

_MARGIN = 1.0  # of the image's size: how far from a rough start the reference is read
_GLANCES, _SEARCH_STARTS = 12, 3  # placements that get a closer look, and a full attempt
_PROMISING, _LIKELY = 0.9, 2.0  # scores of that look; unrelated rasters reach about 1
_COLOURS_LEAD = (
    1.15  # grey is the sharper, in a JPEG above all, so colours must score this much more
)
_AS_GOOD = 0.92  # of the best score, for another placement


@dataclass(frozen=True, eq=False)
class Start:
    origin: str  # for the log
    alignment: Alignment
    test: ChanceTest
    rough: bool = False  # known without a look at the pixels
    precise: bool = True  # enough for windows of grey values to start from
    ambiguous: bool = False  # another placement looks as good


@dataclass(frozen=True, eq=False)
class Starts:
    """Iterates over the starts that are worth a try, the likeliest first."""

    image: Raster
    reference: Raster
    rough: Rough | None
    feedback: Feedback
    framed: bool = True  # the reference could be a printed sheet
    test: ChanceTest = field(default_factory=ChanceTest)

    def __iter__(self) -> Iterator[Start]:
        rough, image = self.rough, Picture(self.image, self.feedback.part(0, 0.5))
        for region in dict.fromkeys([self._region or self.reference.bounds, self.reference.bounds]):
            reference, scale = Picture(self.reference, self.feedback.part(0.5, 1), region), None
            if rough:
                alignment = Alignment(image, reference, rough.guide(self.reference))
                if self._region:
                    test = self.test if self.framed else ChanceTest(framed=False)
                    for one in self._in_telling_colours(alignment, region):
                        yield Start(rough.origin, one, test, rough=not rough.vague)
                if rough.sure:
                    return
                log = self.feedback.info if rough.vague else self.feedback.warn
                log(f"No match lies near {rough.origin}. Looking further afield.")
                scale, rough = alignment.overlap.scale if alignment.overlap else None, None
            yield from BlindStarts(image, reference, scale, self.test, self.feedback.part(1, 1))

    def _in_telling_colours(self, grey: Alignment, region: Bounds) -> Iterator[Alignment]:
        """The grey pictures and, if colours show more, those too; the more promising first."""
        mixes = telling_mixes(self.image, self.reference, grey.guide)
        if mixes is None:
            yield grey
            return
        done = self.feedback.part(1, 1)
        mixed = Alignment(Picture(mixes[0], done), Picture(mixes[1], done, region), grey.guide)
        better = mixed.glanced()[0] > _COLOURS_LEAD * grey.glanced()[0]
        yield from (mixed, grey) if better else (grey, mixed)

    def complaint(self) -> str:
        """What to tell the user when no start led anywhere."""
        hint = " They agree around the edge but not in the middle, as sheets of one series do."
        return self._reason() + (hint if self.test.saw_frame else "")

    def _reason(self) -> str:
        if self.rough is None or self.rough.vague:
            return (
                "The image does not match the reference: it was not found there, at any turn. If "
                "they do show the same place, give three or more rough control points."
            )
        if self._region is None:
            return (
                f"The image does not match the reference: by {self.rough.origin} it lies outside "
                "the reference. Check the CRS, or give three or more control points that lie on it."
            )
        return (
            f"The image does not match the reference, neither near {self.rough.origin} nor "
            "elsewhere. Check that both show the same place, and some of the same shapes. Better "
            "rough points, or other bands, may help."
        )

    @cached_property
    def _region(self) -> Bounds | None:
        """The reference's pixels around the rough start; None if it misses the reference."""
        if self.rough is None:
            return None
        landed = self.rough.guide(self.reference)(probes_over(self.image))
        landed = landed[np.isfinite(landed).all(axis=1)]
        if not len(landed):
            return None
        around = bounds_of(landed).padded(_MARGIN)
        low, high = np.clip(around.corners, 0, self.reference.size).astype(int)
        return Bounds.between(low, high) if (high - low).min() > 16 else None


class BlindStarts:
    """Starts from the pixels alone, the cheapest first. `scale` is the expected one, if any."""

    def __init__(
        self,
        image: Picture,
        reference: Picture,
        scale: float | None,
        test: ChanceTest,
        feedback: Feedback,
    ) -> None:
        self._pictures, self._scale, self._test, self._feedback = (
            (image, reference),
            scale,
            test,
            feedback,
        )
        self._features = FeatureGuides(image, reference, feedback)
        self._search = Search(image, reference)

    def __iter__(self) -> Iterator[Start]:
        yield from self.from_features(BUDGETS[:1])
        yield from self.from_search(mirrored=False)
        yield from self.from_features(BUDGETS[1:])
        yield from self.from_search(mirrored=True)

    def from_features(self, budgets: Sequence[int]) -> Iterator[Start]:
        guides = (guide for budget in budgets for guide in self._features.within(budget))
        for guide in islice(guides, 1):  # later ones only repeat it
            yield Start(
                "features that both rasters show", Alignment(*self._pictures, guide), self._test
            )

    def from_search(self, *, mirrored: bool) -> Iterator[Start]:
        scales, feedback = self._search.scales(self._scale), self._feedback
        guides = self._search.placements(scales, feedback, mirrored=mirrored)[:_GLANCES]
        glanced = in_threads(
            lambda guide, _: Alignment(*self._pictures, guide).glanced(), guides, feedback
        )
        ranked = _distinct(glanced)
        for rank, (score, alignment) in enumerate(ranked[:_SEARCH_STARTS]):
            if score > _PROMISING:
                rivals = [other for other, _ in ranked[rank + 1 :] if other > _AS_GOOD * score]
                yield Start(
                    "a search of every turn and scale",
                    alignment,
                    self._test,
                    precise=False,
                    ambiguous=score > _LIKELY and bool(rivals),
                )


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
