"""Drawing an orthoimage: each output position goes up to the DEM, and from there to the image."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, Mapping, blockwise, lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..engine.lattice import Lattice, grown
from ..model.terrain import Terrain
from .grid import Grid
from .locator import LATTICE_TOLERANCE, MAX_STEP, NODE_TOLERANCE, Locator
from .patches import ALIASING, SMALLEST, Patch, Window, cropped_to, source_window
from .placement import Placement

_NODES_A_CELL = 4  # of the DEM: straight lines between them stray far less than its heights err
_MOST_NODES = 270_000
_FOLDED_BUDGET = 20_000  # inversions for one refinement of the lattice, where a model folds
_SAMPLES = 48  # along a side, to count the gaps by
_SURROUNDINGS = 0.05  # of the image, in which the correction is still followed


@dataclass(frozen=True, eq=False)
class OrthoLocator:
    """Output (pixel, line) to source (pixel, line). NaN where the DEM has no height."""

    terrain: Terrain
    metres: Lattice  # from the output's pixels to the ground
    to_pixels: Mapping  # from where the sensor puts the ground
    size: Array  # the source's columns and rows
    pixel: float  # the output's, in metres

    @classmethod
    def of(
        cls, placement: Placement, terrain: Terrain, grid: Grid, feedback: Feedback
    ) -> OrthoLocator:
        def to_ground(pixels: Array) -> Array:
            return terrain.to_ground(placement.to_target(grid.to_map(pixels)))

        box = 0, 0, grid.columns, grid.rows
        samples = grid_over(box, 9, 9)
        pixel = float(np.nanmedian(lengths(to_ground(samples + np.sqrt(0.5)) - to_ground(samples))))
        around = Bounds(0, 0, grid.columns, grid.rows).widened(2 * MAX_STEP)
        metres = Lattice.fit(to_ground, around, 0.005 * pixel, feedback=feedback)
        return cls(terrain, metres, _to_pixels(placement, terrain, feedback), placement.size, pixel)

    def over(self, columns: Array, rows: Array) -> Array:
        """(rows, columns, 2) source positions at the crossings of output columns and rows."""
        return self._project(self._ground(columns, rows))

    def depth(self, source: Array) -> Array:
        """How far inside the image's nearest edge each (..., 2) position lies; negative outside."""
        x, y = source[..., 0], source[..., 1]
        return np.minimum(np.minimum(x, self.size[0] - x), np.minimum(y, self.size[1] - y))

    def patches(self, window: Window, radius: int, most_pixels: int) -> Iterator[Patch]:
        """The parts of `window` that show the image.

        `radius` is the resampling kernel's, and each part reads at most `most_pixels`.
        """
        coarse = self._ground(*window.centres(MAX_STEP, ring=1))
        nodes = self._project(coarse)
        strides = np.fmax(*(lengths(np.gradient(nodes, axis=axis)) for axis in (0, 1)))
        needed = grown(self.depth(nodes) > -np.nan_to_num(strides))
        if not needed.any():
            return
        cropped = cropped_to(window, needed, MAX_STEP)
        if cropped.columns * cropped.rows < 0.8 * window.columns * window.rows:
            yield from self.patches(cropped, radius, most_pixels)
            return

        area = coarse[grown(needed)]
        coarse[..., 2] = np.nanmedian(area[:, 2])
        step, shrink, uneven = self._sampling(self._project(coarse), needed)
        side = max(window.columns, window.rows)
        split = side > SMALLEST and (uneven or window.columns * window.rows > _MOST_NODES * step**2)
        if not split:
            ground = self._ground(*window.centres(step, ring=1))
            nodes = self._project(ground)
            depth = self.depth(nodes)
            lost = np.isnan(depth)
            near = grown(depth > -step * shrink.max(), 2) & ~lost
            read = nodes.reshape(-1, 2) if near.all() else nodes[near]
            source = source_window(read, radius * shrink + 2, self.size)
            split = source.columns * source.rows > most_pixels and side > 1
        if split:
            for part in window.tiles(-(-side // 2)):
                yield from self.patches(part, radius, most_pixels)
        elif source.columns and source.rows:
            seen = self._in_sight(area, ground[1:, 1:], lost[1:, 1:], step, window)
            if lost.any():
                nodes[lost] = read[0]  # all pixels beside them are out of sight
            yield Patch(window, step, nodes, shrink, source, seen)

    def _ground(self, columns: Array, rows: Array) -> Array:
        metres = self.metres.over(columns, rows, np.ones((len(rows), len(columns)), bool))
        ground = blockwise(self.terrain.drape, metres.reshape(-1, 2), 4)
        return ground.reshape(len(rows), len(columns), 3)

    def _project(self, ground: Array) -> Array:
        def project(places: Array) -> Array:
            return self.to_pixels(self.terrain.project(places))

        return blockwise(project, ground.reshape(-1, 3), 4).reshape(*ground.shape[:2], 2)

    def _sampling(self, level: Array, needed: Array) -> tuple[int, Array, bool]:
        """The step between nodes, the kernel's span, and whether the scale is too uneven for one.

        `level` holds coarse nodes on level ground, which show the perspective and the lens alone.
        """
        slopes = np.stack([np.gradient(level, axis=axis) for axis in (1, 0)], axis=-1) / MAX_STEP
        spans = np.nan_to_num(lengths(slopes[needed]), nan=1)
        least, usual, most = np.quantile(spans, [0.05, 0.5, 0.95], axis=0)
        bends = np.fmax(lengths(np.diff(level[1:-1], 2, 1)), lengths(np.diff(level[:, 1:-1], 2, 0)))
        error = np.nan_to_num(bends[needed[1:-1, 1:-1]], nan=np.inf).max(initial=1e-9) / 8
        longest = min(
            MAX_STEP * min(np.sqrt(NODE_TOLERANCE / error), 1),
            self.terrain.cell / self.pixel / _NODES_A_CELL,
        )
        uneven = bool((most > ALIASING * np.maximum(least, 1)).any())
        return int(max(longest, 1)), np.where(usual > ALIASING, usual, 1), uneven

    def _in_sight(
        self, area: Array, ground: Array, lost: Array, step: int, window: Window
    ) -> Array | None:
        """(rows, columns) bool: the pixels that have a height and are not hidden. None for all.

        `area` holds places that span all that is in view. `lost` marks nodes without a position.
        """
        spacing = max(self.terrain.cell / 2, self.pixel)
        shadows = self.terrain.shadows(area, spacing)
        if not (shadows.hide_anything or lost.any()):
            return None
        found = blockwise(shadows, ground.reshape(-1, 3), 4).reshape(lost.shape)
        depths: Array = np.where(lost, np.nan, found).astype(np.float32)
        if step > 1:
            share = np.arange(step, dtype=np.float32)[:, None] / step
            for _axis in range(2):
                between = depths[:-1, None] + share * np.diff(depths, axis=0)[:, None]
                depths = between.reshape(-1, depths.shape[1]).T
        return depths[: window.rows, : window.columns] < 0


def located(
    placement: Placement, grid: Grid, tolerance: float, feedback: Feedback
) -> tuple[Placement, Locator | OrthoLocator]:
    """A quicker `placement`, true to `tolerance` pixels, and the locator that suits its model."""
    if terrain := placement.model.terrain:
        return placement, OrthoLocator.of(placement, terrain, grid, feedback)
    placement = placement.interpolated(tolerance, feedback)
    return placement, Locator.of(placement, grid, feedback)


def _to_pixels(placement: Placement, terrain: Terrain, feedback: Feedback) -> Mapping:
    """Undo the correction by way of a lattice, and go on from the source to the raster's pixels."""
    if not placement.model.corrected:
        return placement.pixels
    around = bounds_of(placement.source(placement.outline(9))).padded(_SURROUNDINGS)
    pixel = float((around.size / placement.size).min())
    folds = bool(len(placement.model.folds))
    shifts = Lattice.fit(
        lambda projected: terrain.uncorrect(projected) - projected,
        around,
        LATTICE_TOLERANCE * pixel,
        probes=placement.model.points.source[placement.model.used],
        uses=placement.size.prod(),
        budget=_FOLDED_BUDGET if folds else np.inf,
        feedback=feedback,
    )
    if folds:
        # The inverse jumps at a fold, so no lattice is ever true there, and Newton's method takes
        # hundreds of steps for each pixel. The model has warned of the place.
        shifts = replace(
            shifts, nodes=np.nan_to_num(shifts.nodes), exact=np.zeros_like(shifts.exact)
        )

    def to_pixels(projected: Array) -> Array:
        held = np.clip(np.nan_to_num(projected), around.low, around.high)
        return placement.pixels(projected + shifts(held))

    return to_pixels


def report_gaps(placement: Placement, terrain: Terrain, grid: Grid, feedback: Feedback) -> None:
    """Tell the share of the ground that is hidden, and of the image that the DEM does not cover."""
    pixels = _kept(placement, placement.mesh(_SAMPLES).reshape(-1, 2))
    source = placement.source(pixels)
    landed = grid.to_pixels(placement.forward(pixels))
    lost = np.isnan(landed[:, 0]) & np.isfinite(terrain.on_level(source)[:, 0])  # not the sky
    if lost.any() and terrain.is_dem:
        feedback.warn(
            f"{_percent(lost.mean())} of the image shows ground outside the DEM or in its holes, "
            "which is left transparent."
        )
    places = grid.to_map(grid_over((0, 0, grid.columns, grid.rows), _SAMPLES, _SAMPLES))
    in_view = _kept(placement, placement.inverse(places), places)
    if (
        not len(in_view)
        and not ((landed >= 0) & (landed <= (grid.columns, grid.rows))).all(axis=1).any()
    ):
        raise RbncError("The extent lies outside the image. Check the extent and its CRS.")
    hidden = ~terrain.visible(placement.to_target(in_view))
    if hidden.any():
        feedback.info(
            f"{_percent(hidden.mean())} of the ground in view is hidden behind nearer ground, and "
            "is left transparent."
        )
    elif len(in_view):
        feedback.info("Next to none of the ground in view is hidden behind nearer ground.")


def _kept(placement: Placement, pixels: Array, values: Array | None = None) -> Array:
    """The `values`, by default the `pixels` themselves, of those on the image and in its mask."""
    kept = np.asarray(((pixels >= 0) & (pixels <= placement.size)).all(axis=1))
    if placement.mask is not None:
        kept[kept] = placement.mask.contains(pixels[kept])
    return (pixels if values is None else values)[kept]


def _percent(share: float) -> str:
    return f"{100 * share:.0f} %" if share >= 0.01 else "Under 1 %"
