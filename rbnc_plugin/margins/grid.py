"""`find_grid`: control points at the crossings of a sheet's printed grid or graticule."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array, closest_affine, lengths
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import crs_name, globe_of, in_crs, to_wkt
from ..coordinates.mask import Mask
from ..gcps.on_source import on_source
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.blas import single_threaded_blas
from .crossings import Crossings, grow
from .frame import find_frame
from .frame_choice import Unsure
from .grid_search import find_seeds, round_steps
from .grid_view import GridView
from .scan import Scan

_LEAST_FOUND = 0.35  # of the nodes on the map
_LEAST_SPAN = 0.7  # of the map's rows of nodes, and of its columns
_FARTHEST = 0.25  # of a cell, from a rough point to where the grid puts it
_SHIFTED = 0.005  # of the map's size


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
    points: Two or more that place the sheet to within a quarter of the grid's cell.
    grid_crs: The CRS of the grid, and of the result; by default that of the points.
    step: The distance between its lines in the CRS's units, or a pair for x and y. By default it
        is found.
    feedback: Takes the progress and the log, and can cancel.
    """
    if not isinstance(points, ControlPoints):
        raise RbncError("Give the rough points as rbnc.read_gcps or ControlPoints.of returns them.")
    step, crs = checked_step(step), to_wkt(grid_crs)
    return grid_on(
        Scan.read(image, feedback.part(0, 0.3)), points, crs, step, feedback.part(0.3, 1)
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
    """`find_grid` for a scan that has been read."""
    if crs and not points.crs:
        raise RbncError("The grid's CRS is of no use without the CRS of the rough points.")
    points, crs = on_source(points, scan.frame, feedback), crs or points.crs
    rough = fit(points, feedback=feedback.muted().part(0, 0.05))
    area, whole = _area(scan, rough, feedback.part(0.05, 0.25))
    view, globe = GridView.of(scan, area, rough, crs), crs and globe_of(crs)
    degrees = bool(globe and globe.turn == 360)
    steps = round_steps(view, degrees) if step is None else [step]
    system = f" of {crs_name(crs)}" if crs else ""
    if step is not None and (view.bounds.size / step).max() > 400:
        raise RbncError(f"A step of {step.min():g}{system} gives hundreds of lines on {scan.name}.")
    if (seeds := find_seeds(view, steps, feedback.part(0.25, 0.7))) is None:
        raise RbncError(
            f"No printed grid{system} lies where the points put it on {scan.name}. Check the "
            "points, and that the grid's CRS is the one that the sheet was printed with."
        )
    crossings = grow(view, seeds, feedback.part(0.7, 1))
    _refuse_patch(crossings, view, whole)
    _refuse_doubtful_numbers(crossings, seeds.step, view, rough, crs)
    found = crossings.found
    sizes = " by ".join(dict.fromkeys(_length(size, degrees) for size in seeds.step))
    feedback.info(
        f"The grid{system} has a step of {sizes}. Of its {len(found)} crossings on the map, "
        f"{found.sum()} are clear enough to use."
    )
    source = scan.frame.from_pixels(crossings.pixels[found])
    grid = ControlPoints.of(source, crossings.places[found].round(12), crs, frame=points.frame)
    return replace(grid, map_crs=points.map_crs)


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


def _refuse_patch(crossings: Crossings, view: GridView, whole: bool) -> None:
    """Where the map's extent is unknown, half of the image may be margin."""
    found, pixels = crossings.found, crossings.expected
    leeway, enough = 1 if whole else 0.7, found.sum() >= 4
    if enough:
        # A sparse graticule's outer nodes may lie on the frame, where they have too few arms.
        inner = view.area.contains(pixels + 0.02 * (pixels - view.area.bounds.middle))
        spans = np.ptp(pixels[found], axis=0) / np.ptp(pixels[inner | found], axis=0)
        enough = found.sum() >= leeway**2 * _LEAST_FOUND * inner.sum()
        enough &= (spans >= leeway * _LEAST_SPAN).all() and np.ptp(
            crossings.places[found], axis=0
        ).all()
    if not enough:
        raise RbncError(
            f"Only a patch of a grid shows on {view.scan.name}: {found.sum()} of {len(found)} "
            "crossings. If it covers just a part of the sheet, draw a mask round that part."
        )


def _refuse_doubtful_numbers(
    crossings: Crossings, step: Array, view: GridView, rough: Model, crs: str | None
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
    cell = (step * view.scale).min()
    if (usual := np.median(lengths(misses))) > _FARTHEST * cell:
        raise RbncError(
            f"The points lie {usual / cell:.2f} of a cell from the grid on {view.scan.name}, too "
            "far to tell which line is which. Click two crossings, and type their coordinates."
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
