"""`find_grid`: control points at the crossings of a sheet's printed grid or graticule."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ..base.arrays import Array, closest_affine, lengths
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import crs_name, globe_of, in_crs, to_wkt, true_to_shape
from ..coordinates.mask import Mask
from ..engine.geometric import Undetermined
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.blas import single_threaded_blas
from ..sheet.reading import placed_on
from ..sheet.sheet import Sheet
from .crossings import Crossings, grow
from .frame import find_frame
from .frame_choice import Unsure
from .grid_search import find_seeds, round_steps
from .grid_view import GridView
from .scan import Scan

_MOST_LINES = 400
_LEAST_FOUND = 0.35  # of the nodes on the map
_EVEN = 0.4
_LEAST_SPAN = 0.7  # of the map's rows of nodes, and of its columns
_FARTHEST_IN_CELLS = 0.25  # from a rough point to where the grid puts it
_FARTHEST = 0.008  # the same, in the map's size
_SHIFTED = 0.004  # of the map's size


def find_grid(
    image: Any,
    points: ControlPoints,
    grid_crs: Any = None,
    step: Any = None,
    *,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> ControlPoints:
    """Every crossing of the printed grid or graticule, with its round coordinates.

    Lines, dotted lines and crosses serve. Raises if there is no such grid, if only a patch of it
    shows, or if the points are too rough to tell which line is which.

    image: A raster's path or layer. Only what lies inside the points' mask is searched.
    points: Two or more that place the sheet to within a quarter of the grid's cell, and a
        hundredth of the map's size.
    grid_crs: The CRS of the grid, and of the result; by default that of the points.
    step: The distance between its lines in the CRS's units, or a pair for x and y. By default it
        is found.
    feedback: Takes the progress and the log, and can cancel.
    """
    if not isinstance(points, ControlPoints):
        raise RbncError("Give the rough points as rbnc.read_gcps or ControlPoints.of returns them.")
    step, crs, sheet = checked_step(step), to_wkt(grid_crs), Sheet.of(image)
    points = placed_on(points, sheet, feedback)
    return grid_on(
        Scan.read(sheet.image, feedback.part(0, 0.3)), points, crs, step, feedback.part(0.3, 1)
    )


def checked_step(step: Any) -> Array | None:
    """As (2,)."""
    with suppress(TypeError, ValueError):
        if step is None or (np.isfinite(pair := np.full(2, step, float)) & (pair > 0)).all():
            return None if step is None else pair
    raise RbncError(f"The grid's step must be a number above zero, or a pair, not {step!r}.")


@single_threaded_blas()
def grid_on(
    scan: Scan, points: ControlPoints, crs: str | None, step: Array | None, feedback: Feedback
) -> ControlPoints:
    """`find_grid` for a scan that has been read, and points in its frame."""
    if crs and not points.crs:
        raise RbncError("The grid's CRS is of no use without the CRS of the rough points.")
    crs, quiet = crs or points.crs, feedback.muted().without_progress()
    rough = fit(points, feedback=quiet)
    search = _Search(scan, crs, step, *_area(scan, rough, feedback.part(0, 0.2)))
    guides = [rough]
    if plane := _likelier_plane(rough):
        guides.insert(0, fit(points, map_crs=plane, feedback=quiet))
    for guide, searching in zip(guides, feedback.part(0.2, 1).split([4, 1])):
        try:
            crossings, view = search.crossings(guide, searching)
            break
        except _NoGrid:
            if guide is rough:
                raise
    _refuse_doubtful_numbers(crossings, view, rough, crs)
    found = crossings.found
    sizes = " by ".join(dict.fromkeys(_length(size, search.degrees) for size in crossings.step))
    feedback.info(
        f"The grid{search.system} has a step of {sizes}. Of its {len(found)} crossings on the "
        f"map, {found.sum()} are clear enough to use."
    )
    feedback.step(1)
    source = scan.frame.from_pixels(crossings.pixels[found])
    grid = ControlPoints.of(source, crossings.places[found].round(12), crs, frame=points.frame)
    return replace(grid, map_crs=points.map_crs)


class _NoGrid(RbncError):  # noqa: N818
    """None shows, or just a patch."""


@dataclass(frozen=True, eq=False)
class _Search:
    scan: Scan
    crs: str | None
    step: Array | None
    area: Mask  # in pixels
    whole: bool  # whether all of that is known to be map

    @property
    def degrees(self) -> bool:
        return bool(self.crs and (globe := globe_of(self.crs)) and globe.turn == 360)

    @property
    def system(self) -> str:
        return f" of {crs_name(self.crs)}" if self.crs else ""

    def crossings(self, guide: Model, feedback: Feedback) -> tuple[Crossings, GridView]:
        scan, step = self.scan, self.step
        for attempt in feedback.split([8, 2, 1]):
            view = GridView.of(scan, self.area, guide, self.crs)
            if step is not None and (view.bounds.size / step).max() > _MOST_LINES:
                raise RbncError(f"A step of {step.min():g} gives hundreds of lines on {scan.name}.")
            steps = round_steps(view, self.degrees) if step is None else [step]
            if (seeds := find_seeds(view, steps, attempt.part(0, 0.7))) is None:
                raise _NoGrid(
                    f"No printed grid{self.system} lies where the points put it on {scan.name}. "
                    "Check the points, and that the grid's CRS is the one that the sheet was "
                    "printed with."
                )
            crossings = grow(view, seeds, attempt.part(0.7, 1))
            if _covers_map(crossings, view, self.whole):
                return crossings, view
            # A patch may show the shape of a curved graticule better than the points did.
            patch = scan.frame.from_pixels(seeds.pixels), seeds.nodes * seeds.step
            with suppress(Undetermined):
                guide = fit(*patch, self.crs, feedback=attempt.muted().without_progress())
        raise _NoGrid(
            f"Only a patch of a grid shows on {scan.name}: {crossings.found.sum()} of "
            f"{len(crossings.found)} crossings. Check the points. If the grid covers just a part "
            "of the sheet, draw a mask round that part."
        )


def _likelier_plane(rough: Model) -> str | None:
    """Two points in degrees cannot show that meridians converge, as they do on most maps."""
    if rough.used.sum() > 2 or rough.points.map_crs or not (rough.crs and globe_of(rough.crs)):
        return None
    return true_to_shape(rough.crs, rough.forward(rough.anchors.mean(axis=0))[0])


def _area(scan: Scan, rough: Model, feedback: Feedback) -> tuple[Mask, bool]:
    """Where to look, in pixels; and whether all of that is known to be map."""
    mask = rough.frame.mask
    with suppress(Unsure):
        if mask is None:
            framed = find_frame(scan, feedback).mask(scan)
            inside = framed.contains(rough.points.source[rough.used].mean(axis=0, keepdims=True))
            mask = framed if inside.all() else None
    if mask:
        return mask.mapped(scan.frame.to_pixels), True
    return Mask.of([[np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * scan.size]]), False


def _covers_map(crossings: Crossings, view: GridView, whole: bool) -> bool:
    """Where the map's extent is unknown, half of the image may be margin."""
    found, pixels, leeway = crossings.found, crossings.expected, 1 if whole else 0.7
    lines = np.rint(crossings.places / crossings.step).astype(int).T
    if found.sum() < 4 or not np.ptp(lines[:, found], axis=1).all():
        return False
    # Where just every other line shows, or every third, the numbers are a part of a cell off.
    for numbers, period in product(lines, (2, 3)):
        nodes, hits = (
            np.bincount(each % period, minlength=period) for each in (numbers, numbers[found])
        )
        shares = hits[nodes > 3] / nodes[nodes > 3]
        if len(shares) and shares.min() < _EVEN * shares.max():
            return False
    # A sparse graticule's outer nodes may lie on the frame, where they have too few arms.
    inner = view.area.contains(pixels + 0.02 * (pixels - view.area.bounds.middle))
    spans = np.ptp(pixels[found], axis=0) / np.ptp(pixels[inner | found], axis=0)
    enough = found.sum() >= leeway**2 * _LEAST_FOUND * inner.sum()
    return bool(enough and spans.min() >= leeway * _LEAST_SPAN)


def _refuse_doubtful_numbers(
    crossings: Crossings, view: GridView, rough: Model, crs: str | None
) -> None:
    """Raise unless the rough points agree with the lines' numbers."""
    places, pixels = crossings.places[crossings.found], crossings.pixels[crossings.found]
    given = rough.points.take(rough.used)
    targets = in_crs(given.target, given.crs, crs)
    if crs and (globe := globe_of(crs)):
        targets = globe.near(targets, view.bounds.middle[0])
    offset, matrix = closest_affine(places, pixels - view.pixels(places))
    misses = (
        view.scan.frame.to_pixels(given.source) - view.pixels(targets) - offset - targets @ matrix.T
    )
    if not len(misses := misses[np.isfinite(misses[:, 0])]):
        return
    # With more leeway, every third line of a grid can pass for the grid of another CRS.
    limit = min(_FARTHEST_IN_CELLS * (crossings.step * view.scale).min(), _FARTHEST * view.size)
    if (usual := np.median(lengths(misses))) > limit:
        raise RbncError(
            f"The points lie {usual:.0f} pixels from the lines on {view.scan.name}, too far to "
            "tell which line is which. Check the grid's CRS, or click two crossings and type their "
            "coordinates."
        )
    shift = lengths(misses.mean(axis=0))
    scatter = lengths(misses - misses.mean(axis=0)).mean()
    if len(misses) >= 4 and shift > max(_SHIFTED * view.size, 5 * scatter):
        raise RbncError(
            f"The points agree with each other, but all lie {shift:.0f} pixels from the grid on "
            f"{view.scan.name}. The points or the grid are probably in another datum than stated."
        )


def _length(size: float, degrees: bool) -> str:
    if not degrees:
        return f"{size:.10g}"
    return next(
        (f"{size * n:.6g}{mark}" for n, mark in ((1, "°"), (60, "′")) if size * n >= 1),
        f"{size * 3600:.6g}″",
    )
