"""The course of a match: the reference, each start in turn, the terrain, and the user's clicks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.dem import Dem
from ..gcps.on_source import on_source
from ..model.points import ControlPoints, MatchedTo
from ..sheet.sheet import Sheet
from .attempt import GOOD_SHARE, Match, attempt
from .clicks import with_clicks, within_reach
from .drawn import Drawable, drawing_for
from .guide import FEWEST
from .raster import Raster
from .result import control_points, lean, log_match
from .rough import Rough, rough_place
from .starts import Start, Starts
from .through_terrain import through_terrain


@dataclass(frozen=True, eq=False)
class Matcher:
    image: Raster
    rough: Rough | None
    dem: Any
    count: int
    to_vectors: bool = False  # their generalised outlines scatter the matches as relief does

    @classmethod
    def of(
        cls,
        path: Any,
        band: int | None,
        points: ControlPoints | None,
        dem: Any,
        count: int,
        feedback: Feedback,
    ) -> Matcher:
        sheet = Sheet.of(path)
        if points is not None:
            points = on_source(points, sheet.frame, feedback)
            sheet = sheet.holding(points) or sheet
        image = Raster.open(sheet, band)
        if dem is not None:
            Dem.open(dem)  # a bad one is refused before the work
        if points is not None:
            points = sheet.masked(points)
            image = replace(image, frame=points.frame)
        return cls(image, rough_place(image, sheet, points, dem, feedback), dem, count)

    def match(self, reference: Any, band: int | None, feedback: Feedback) -> ControlPoints:
        if isinstance(reference, Drawable):
            return replace(self, to_vectors=not reference.has_pixels)._to_layer(reference, feedback)
        raster = Raster.open(reference, band)
        if raster.georeferenced:
            matched_to = MatchedTo(raster.name, raster.corner)
            return replace(self._to_raster(raster, feedback), matched_to=matched_to)
        if self.dem is not None:
            raise RbncError(f"A DEM needs a georeferenced reference, and {raster.name} is not.")
        # Only clicks can have been made on a plain image.
        rough = self.rough if self.rough and self.rough.clicks else None
        return replace(self, rough=rough)._to_raster(raster, feedback)

    def _to_layer(self, layer: Drawable, feedback: Feedback) -> ControlPoints:
        if self.rough is not None:
            try:
                drawing = drawing_for(layer, self.image, self.rough, feedback.part(0, 0.1))
                return self._to_raster(drawing, feedback.part(0.1, 1), framed=False)
            except Cancelled:
                raise
            except RbncError as error:
                if not self.rough.vague:
                    raise
                feedback.info(str(error))  # the photo may be of a map, and taken anywhere
                feedback = feedback.part(1, 1)
        whole = drawing_for(layer, self.image, None, feedback.part(0, 0.1))
        found = replace(self, rough=None, dem=None)._to_raster(whole, feedback.part(0.1, 0.5))
        rough = Rough.of_points("that match", found, None, feedback.part(0.5, 0.5))
        return replace(self, rough=replace(rough, clicks=None))._to_layer(
            layer, feedback.part(0.5, 1)
        )

    def _to_raster(
        self, reference: Raster, feedback: Feedback, *, framed: bool = True
    ) -> ControlPoints:
        flat = feedback if self.dem is None else feedback.part(0, 0.4)
        starts = Starts(self.image, reference, self.rough, flat.part(0, 0.3), framed)
        for start in starts:
            match = attempt(start, self.count, flat.part(0.3, 1))
            if match and match.ambiguous and not start.rough:
                raise RbncError(
                    "The image fits the reference equally well in more than one place, as a "
                    "repeating pattern does. Give three or more rough control points, each nearer "
                    "to its true place than half the pattern's period."
                )
            if match := match and self._believed(match, reference):
                return self._finished(match, start, reference, feedback.part(0.4, 1))
        raise RbncError(starts.complaint())

    def _believed(self, match: Match, reference: Raster) -> Match | None:
        """A weak match does not overrule the user's clicks."""
        clicks = self.rough.clicks if self.rough else None
        if clicks is None or match.matches.share >= GOOD_SHARE:
            return match
        near = within_reach(
            clicks, control_points(match.matches, self.image, reference, clicks.crs)
        )
        if near.sum() < max(FEWEST, len(near) / 2):
            return None
        return replace(match, matches=match.matches.take(near))

    def _finished(
        self, match: Match, start: Start, reference: Raster, feedback: Feedback
    ) -> ControlPoints:
        if self.dem is not None:
            draped = through_terrain(match, self.image, reference, self.dem, self.count, feedback)
            if draped:
                feedback.info("The reference was matched as the camera sees it, through the DEM.")
            match = replace(draped or match, ambiguous=match.ambiguous)
        elif not self.to_vectors and lean(match):
            raise RbncError(
                "Little of the image matches, and that disagrees along one direction, as leaning "
                "roofs do. Nothing tells which matches are on the ground. Pick points on the "
                "ground by hand, or give a surface model as the DEM."
            )
        log_match(match, start.origin, feedback, hint_dem=self.dem is None and not self.to_vectors)
        clicks = self.rough.clicks if self.rough else None
        points = control_points(
            match.matches, self.image, reference, clicks.crs if clicks else None
        )
        if clicks is None or not start.rough:
            return points
        expected = match.alignment.guide(clicks.frame.to_pixels(clicks.points.source))
        return with_clicks(clicks, points, reference.to_map(expected))
