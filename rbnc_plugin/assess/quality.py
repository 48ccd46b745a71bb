"""`quality_map`: where a model can be trusted, and how it distorts the source."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from osgeo import gdal

from ..base.arrays import Array, Mapping, determinants, lengths
from ..base.bounds import bounds_of
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import round_below
from ..coordinates.crs import globe_of
from ..engine.accuracy import radius_95
from ..engine.lattice import Lattice, grown
from ..model.model import Model
from ..raster.bands import Bands
from ..raster.canvas import Layout, canvas
from ..raster.formats import Format
from ..raster.grid import Grid, footprint, within_mask
from ..raster.locator import LATTICE_TOLERANCE
from ..raster.ortho import located
from ..raster.patches import Window
from ..raster.placement import Placement
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike
from ..sheet.inputs import files_of

BANDS = (
    "95 % error radius",
    "Size of the correction",
    "Local scale",
    "Rotation",
    "Angular distortion",
    "Folds",
)
MAX_SIZE = 4000
_RADIUS_TOLERANCE = 0.03  # of the radius; its own calibration is no finer


@single_threaded_blas()
def quality_map(
    model: Model,
    output: PathLike,
    *,
    size: int = 400,
    driver: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write a raster of `BANDS` in the model's CRS.

    model: The model to map.
    output: The file to write.
    size: The pixels along the raster's longer side.
    driver: GDAL's name of the format; by default the file's ending tells.
    inputs: Files that the output must not replace.
    feedback: Takes the progress and the log, and can cancel.
    """
    if not isinstance(size, (int, np.integer)) or not 16 <= size <= MAX_SIZE:
        raise RbncError(f"The quality map's size must be 16 to {MAX_SIZE:,} pixels, not {size!r}.")
    file_format, placement = Format.of(output, driver), Placement.around(model, size)
    extent, pixel, _trimmed = footprint(placement)
    extent = within_mask(placement, extent, pixel)
    grid = Grid.over(extent, pixel * (np.subtract(extent[2:], extent[:2]) / pixel).max() / size)
    bands = Bands(tuple(range(1, len(BANDS) + 1)), gdal.GDT_Float32)
    layout = Layout(grid, model.crs, bands, file_format, partial(_name_bands, model=model))
    with canvas(output, layout, [*inputs, *files_of(model)], feedback.part(0.95, 1)) as opened:
        planes = _planes(placement, grid, feedback.part(0, 0.95))
        opened.write(Window(0, 0, grid.columns, grid.rows), planes)
    if not model.has_covariance:
        feedback.warn("The model's accuracy is unknown, so the band of error radii is empty.")
    if (planes[-1] == 1).any():
        feedback.warn("The model folds over itself. The band 'Folds' is 1 where it does.")


def band_units(model: Model) -> tuple[str, ...]:
    per = "pixel" if model.frame.kind == "pixel" else "source unit"
    return model.unit, model.unit, f"{model.unit} per {per}", "degrees", "degrees", ""


def _name_bands(dataset: gdal.Dataset, model: Model) -> None:
    for number, (name, unit) in enumerate(zip(BANDS, band_units(model)), 1):
        dataset.GetRasterBand(number).SetDescription(name)
        dataset.GetRasterBand(number).SetUnitType(unit)


def _planes(exact: Placement, grid: Grid, feedback: Feedback) -> Array:
    """(bands, rows, columns), NaN outside the source."""
    placement, locator = located(exact, grid, _tolerance(exact), feedback.part(0.1, 0.1))
    window = Window(0, 0, grid.columns, grid.rows)
    pixels = locator.over(*window.centres())
    shown = locator.depth(pixels) >= 0
    if terrain := placement.model.terrain:
        shown[shown] = terrain.visible(grid.to_map(np.argwhere(shown)[:, ::-1] + 0.5))
    if placement.mask is not None:
        shown[shown] = placement.mask.contains(pixels[shown])
    source = placement.source(pixels[shown])
    radii = _radii(exact.model, source, feedback.part(0.4, 0.4))
    to_ground = _ground_jacobian(exact.model, grid)
    parts = np.array_split(source, len(source) // 30_000 + 1)
    values = []
    for done, part in enumerate(parts):
        feedback.step(0.7 + 0.3 * done / len(parts))
        values.append(np.vstack([radii(part), *_distortion(placement.model, part, to_ground)]))
    planes = np.full((len(BANDS), grid.rows, grid.columns), np.nan, dtype=np.float32)
    planes[:-1, shown], planes[-1, shown] = np.hstack(values), 0
    planes[-1, _folded(placement, grid)] = 1
    return planes


def _tolerance(placement: Placement) -> float:
    """In the map's pixels. A datum shift's whole correction is far below one of them."""
    model = placement.model
    if not model.corrected:
        return LATTICE_TOLERANCE
    return min(LATTICE_TOLERANCE, 0.01 * model.usual_correction / (placement.frame.pixel_size or 1))


def _radii(model: Model, source: Array, feedback: Feedback) -> Mapping:
    """The 95 % radius around `source`, from a lattice, since a covariance is costly."""

    def logarithms(xy: Array) -> Array:
        return np.log(np.maximum(radius_95(model.covariance(xy)), 1e-300))[:, None]

    if model.terrain:  # there it changes with every slope
        return lambda xy: radius_95(model.covariance(xy))
    lattice = Lattice.fit(
        logarithms, bounds_of(source), _RADIUS_TOLERANCE, uses=len(source), feedback=feedback
    )
    return lambda xy: np.exp(lattice(xy)[:, 0])


def _ground_jacobian(model: Model, grid: Grid) -> Mapping:
    """`model.ground_jacobian` from a lattice, since PROJ takes microseconds a position."""

    def entries(target: Array) -> Array:
        return model.ground_jacobian(target).reshape(-1, 4)

    corners = grid.to_map(np.array([[0, 0], [grid.columns, grid.rows]]))
    usual = np.abs(entries(corners.mean(axis=0, keepdims=True))).max()
    lattice = Lattice.fit(entries, bounds_of(corners), 1e-6 * usual, uses=grid.columns * grid.rows)
    return lambda target: lattice(target).reshape(-1, 2, 2)


def _distortion(model: Model, source: Array, ground_jacobian: Mapping) -> tuple[Array, ...]:
    """The correction's size, the scale, the rotation and the angular distortion."""
    target, slopes = model.forward(source), model.jacobian(source)
    to_ground = ground_jacobian(target)
    correction = lengths(np.einsum("nij,nj->ni", to_ground, target - model.geometric(source)))
    slopes = slopes * (1, -1 if model.mirrored else 1)
    ground = to_ground @ slopes
    turn, shear = _conformal_parts(ground)
    if model.crs and not globe_of(model.crs):  # from the grid's north, as the map shows it
        rotation = np.angle(_conformal_parts(slopes)[0], deg=True)
    else:
        rotation = np.angle(turn, deg=True)
    # Tissot's axes are a = |turn| + |shear| and b = |turn| - |shear|; sin(ω/2) = (a - b) / (a + b).
    angular = 2 * np.degrees(np.arcsin(np.minimum(np.abs(shear / turn), 1)))
    return correction, np.sqrt(np.abs(determinants(ground))), rotation, angular


def _conformal_parts(matrices: Array) -> tuple[Array, Array]:
    """Complex p and q such that each 2 x 2 matrix takes z to p z + q conj(z)."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return (a + d + 1j * (c - b)) / 2, (a - d + 1j * (c + b)) / 2


def _folded(placement: Placement, grid: Grid) -> Array:
    """(rows, columns) bool: where the back of a fold lands."""
    mesh = placement.mesh(200).reshape(-1, 2)
    if placement.mask is not None:
        mesh = mesh[placement.mask.contains(mesh)]
    landed = grid.to_pixels(placement.forward(mesh[placement.turned_over(mesh)]))
    columns, rows = landed[((landed >= 0) & (landed < (grid.columns, grid.rows))).all(axis=1)].T
    marks = np.zeros((grid.rows, grid.columns), dtype=bool)
    marks[rows.astype(int), columns.astype(int)] = True
    return grown(marks, -(-max(marks.shape) // 200))


MAX_LINES = 500
_VERTICES = 200  # along the longer side


@dataclass(frozen=True, eq=False)
class GridLine:
    axis: str  # "x" or "y": the source coordinate that is constant along the line
    value: float
    vertices: Array  # (k, 2) in the target


def distortion_grid(model: Model, spacing: float | None = None) -> list[GridLine]:
    """Lines `spacing` source units apart, over the area of the quality map.

    The default spacing is a round number that gives some twenty to fifty lines across.
    """
    placement = Placement.around(model, _VERTICES)
    low, high = bounds_of(placement.source(placement.outline(2))).corners
    longest = float((high - low).max())
    spacing = round_below(longest / 20) if spacing is None else spacing
    if not spacing >= longest / MAX_LINES:
        raise RbncError(
            f"The grid's spacing must be at least {longest / MAX_LINES:.3g} source units, which "
            f"gives {MAX_LINES} lines across, not {spacing:g}."
        )
    extent, _pixel, trimmed = footprint(placement)
    lines = []
    for axis, name in enumerate("xy"):
        for index in range(math.ceil(low[axis] / spacing), math.floor(high[axis] / spacing) + 1):
            source = np.linspace(low, high, _VERTICES + 1)
            source[:, axis] = index * spacing
            target = model.forward(source)
            inside = np.abs(placement.pixels(source) / placement.size - 0.5) <= 0.5 + 1e-9
            inside &= (
                (target >= extent[:2]) & (target <= extent[2:]) if trimmed else np.isfinite(target)
            )
            lines += [
                GridLine(name, index * spacing, run)
                for run in _runs(target, inside[:, 0] & inside[:, 1])
            ]
    return lines


def _runs(vertices: Array, kept: Array) -> list[Array]:
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    return [vertices[start:end] for start, end in edges if end - start > 1]
