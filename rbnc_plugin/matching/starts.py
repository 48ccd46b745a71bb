"""Where the matching starts: from rough points, from georeferencing, or from image features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ..engine.arrays import Array, Bounds, Mapping, bounds_of, grid_over
from ..engine.errors import Cancelled, RbncError
from ..engine.feedback import Feedback
from ..gcps.read import read_gcps, sidecar_of
from ..model.points import ControlPoints
from .guide import fit_guide
from .picture import Picture
from .placement import feature_guides
from .raster import Sheet

_FEATURE_STARTS = 2  # later ones only repeat them
_MARGIN = 1.0  # of the image's size: how far from a rough start the reference is read


@dataclass(frozen=True, eq=False)
class Start:
    origin: str  # for the log
    image: Picture
    reference: Picture
    guide: Mapping  # from the image's (pixel, line) to the reference's


@dataclass(frozen=True, eq=False)
class Starts:
    """Iterates over the starts that are worth a try, the likeliest first."""

    image: Sheet
    reference: Sheet
    points: ControlPoints | None
    feedback: Feedback

    def __iter__(self) -> Iterator[Start]:
        rough, image = self._rough, Picture(self.image, self.feedback.part(0, 0.5))
        for region in dict.fromkeys([self._region or self.reference.bounds, self.reference.bounds]):
            reference = Picture(self.reference, self.feedback.part(0.5, 1), region)
            if rough:
                if self._region:
                    yield Start(rough[0], image, reference, rough[1])
                self.feedback.warn(f"No match lies near {rough[0]}. Looking further afield.")
                rough = None
            guides = feature_guides(image, reference, self.feedback.part(1, 1))
            for guide in islice(guides, _FEATURE_STARTS):
                yield Start("features that both rasters show", image, reference, guide)

    def complaint(self) -> str:
        """What to tell the user when no start led anywhere."""
        if self._rough is None:
            return (
                "The image does not match the reference: no features of it were found there. If "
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
