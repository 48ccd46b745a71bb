"""The output's grid: its extent and pixel size, chosen where the user names none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, determinants, jacobians, lengths
from ..base.bounds import Bounds, bounds_of
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import globe_of, same_crs, world_width
from ..coordinates.frame import Geotransform
from ..model.model import SMEAR
from ..model.terrain import Terrain
from .placement import Placement

MAX_PIXELS = 50_000_000_000
MAX_SIDE = 10_000_000
_WHOLE = 16  # an output of up to this many times the source's pixels is never trimmed
_SAME_SCALE = 0.01  # a raster whose scale changes by less keeps the size of its pixels
_HOPELESS = 50  # and past this, not even a control point extends it


@dataclass(frozen=True)
class Grid:
    """A north-up raster's place and size."""

    left: float
    top: float
    pixel_width: float
    pixel_height: float
    columns: int
    rows: int

    @classmethod
    def over(cls, extent: Bounds, resolution: Array) -> Grid:
        """The grid that covers `extent` from its top-left corner. Refused past the limits."""
        with np.errstate(all="ignore"):
            counts = np.maximum(np.ceil(np.subtract(extent[2:], extent[:2]) / resolution - 1e-3), 1)
            fits = counts.prod() <= MAX_PIXELS and counts.max() <= MAX_SIDE
        if not fits:
            raise RbncError(
                f"The output would have {counts[0]:,.0f} × {counts[1]:,.0f} pixels of "
                f"{resolution[0]:.6g} map units. The limit is {MAX_PIXELS / 1e9:.0f} gigapixels "
                f"and {MAX_SIDE:,} a side. Are pixel size and extent in the output's units?"
            )
        width, height = map(float, resolution)
        return cls(extent[0], extent[3], width, height, int(counts[0]), int(counts[1]))

    @property
    def geotransform(self) -> Geotransform:
        return self.left, self.pixel_width, 0.0, self.top, 0.0, -self.pixel_height

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.to_map(np.array([[0, 0], [self.columns, self.rows]])))

    def to_map(self, pixels: Array) -> Array:
        return pixels * (self.pixel_width, -self.pixel_height) + (self.left, self.top)

    def to_pixels(self, xy: Array) -> Array:
        return (xy - (self.left, self.top)) / (self.pixel_width, -self.pixel_height)


def choose_grid(placement: Placement, extent: Any, resolution: Any, feedback: Feedback) -> Grid:
    """By default the whole image, or its useful part within the mask, at its own resolution."""
    useful, native, trimmed = footprint(placement)
    if extent is None and trimmed:
        feedback.info(
            "The image reaches towards a horizon, so the output ends where its pixels smear out. "
            "Set an extent to see more."
        )
    pixel = native if resolution is None else checked_resolution(resolution)
    if extent is not None:
        return Grid.over(checked_extent(extent), pixel)
    useful = within_mask(placement, useful, pixel)
    if (corner := _corner_to_stack_on(placement, native)) is not None:
        low, high = (useful.corners - corner) / pixel
        # A row of pixels whose centres lie outside would be empty.
        low, high = np.floor(low + 0.5), np.maximum(np.ceil(high - 0.5), np.floor(low + 1.5))
        useful = Bounds.between(corner + low * pixel, corner + high * pixel)
    return Grid.over(useful, pixel)


def _corner_to_stack_on(placement: Placement, pixel: Array) -> Array | None:
    """A pixel's corner in the reference, if the raster was nearly in place and keeps its pixels."""
    matched_to, own = placement.model.points.matched_to, _own_pixel(placement)
    if not (matched_to and matched_to.corner and own is not None and (own == pixel).all()):
        return None
    crs, its = placement.crs, placement.model.crs
    return np.array(matched_to.corner) if not (crs and its) or same_crs(crs, its) else None


def _own_pixel(placement: Placement) -> Array | None:
    """The width and height of a georeferenced raster's pixels, if north is up."""
    geotransform = placement.frame.geotransform
    if geotransform is None or geotransform[2] or geotransform[4]:
        return None
    return np.abs([geotransform[1], geotransform[5]])


def within_mask(placement: Placement, extent: Bounds, pixel: Array) -> Bounds:
    """`extent`, less the whole pixels of this width and height that lie beyond the mask."""
    if placement.mask is None:
        return extent
    others = np.concatenate([placement.outline(2000), placement.mesh(41).reshape(-1, 2)])
    pixels = np.concatenate([placement.mask_outline(), others[placement.mask.contains(others)]])
    landed = placement.forward(pixels)
    landed = landed[np.isfinite(landed).all(axis=1)]
    if len(landed):
        left, bottom, right, top = _with_poles(placement, landed)
        cut = np.maximum(np.floor(np.array([left - extent[0], extent[3] - top]) / pixel + 1e-3), 0)
        left, top = extent[0] + cut[0] * pixel[0], extent[3] - cut[1] * pixel[1]
        bottom, right = max(bottom, extent[1]), min(right, extent[2])
        if left < right and bottom < top:
            return Bounds(float(left), bottom, right, float(top))
    raise RbncError("The mask keeps only a part of the image that has no place on the map.")


def footprint(placement: Placement) -> tuple[Bounds, Array, bool]:
    """The box around the image's useful part, its usual pixel size, and whether a part is cut."""
    nodes = 41
    mesh = placement.forward(placement.mesh(nodes).reshape(-1, 2))
    across, down = (np.gradient(mesh.reshape(nodes, nodes, 2), axis=axis) for axis in (1, 0))
    slopes = np.stack([across, down], axis=-1).reshape(-1, 2, 2) * (nodes - 1) / placement.size
    sizes = np.sqrt(np.abs(determinants(slopes)))
    if not (sizes > 0).any():
        raise RbncError("No part of the image has a place in the output's coordinate system.")
    usual, shown = np.nanmedian(sizes), sizes > 0
    if terrain := placement.model.terrain:
        extent, cut = useful_ground(placement, terrain)
        return extent, _pixel(placement, slopes[shown]), cut
    everything = np.concatenate([mesh, placement.forward(placement.outline(400))])
    whole = np.ptp(everything, axis=0).prod() <= _WHOLE * placement.size.prod() * usual**2
    if whole or (np.isfinite(everything).all() and sizes.max() <= 2 * SMEAR * usual):
        return _with_poles(placement, everything), _pixel(placement, slopes[shown]), False
    pixels = placement.control_pixels()
    landed = placement.forward(pixels)
    measured = jacobians(placement.forward, pixels, placement.size.max(), landed)
    measured = np.sqrt(np.abs(determinants(measured)))
    # The user cares for all that lies among the control points, but for a pole in Mercator.
    cared = measured <= _HOPELESS * usual
    shown &= sizes <= measured[cared].max(initial=SMEAR * usual)
    kept = np.concatenate([mesh[shown & np.isfinite(mesh).all(axis=1)], landed[cared]])
    return _with_poles(placement, kept), _pixel(placement, slopes[shown]), True


def _with_poles(placement: Placement, landed: Array) -> Bounds:
    """The box around `landed`. Around a pole, and for a world map, it has every longitude."""
    left, bottom, right, top = bounds_of(landed)
    crs, own = placement.crs, placement.model.crs
    globe = globe_of(crs) if crs else None
    if globe is None and crs and own and not same_crs(own, crs):
        turn = world_width(crs) or np.inf
        if right - left > 0.9 * turn:  # the nodes beside the world's edge pass for smeared
            left, right = -turn / 2, turn / 2
    if globe is None or right - left < 0.75 * globe.turn:
        return Bounds(left, bottom, right, top)
    poles = np.array([[0, -1], [90, -1], [0, 1], [90, 1]]) * (globe.turn / 360, globe.turn / 4)
    pixels = placement.inverse(poles).reshape(2, 2, 2)
    inside = ((pixels > 0) & (pixels < placement.size)).all(axis=(1, 2))
    south, north = inside & (lengths(pixels[:, 0] - pixels[:, 1]) < 1)  # a point, not an edge
    if south or north:
        left, right = -globe.turn / 2, globe.turn / 2
    return Bounds(left, poles[0, 1] if south else bottom, right, poles[2, 1] if north else top)


def _pixel(placement: Placement, slopes: Array) -> Array:
    """The width and height of an output pixel with the area of the usual source pixel."""
    area = np.median(np.abs(determinants(slopes)))
    width, height = np.median(lengths(slopes), axis=0)
    upright = np.abs(slopes[:, [0, 1], [1, 0]]).max() < 1e-6 * min(width, height)
    unbent = upright and np.ptp(slopes, axis=0).max() < 1e-6 * min(width, height)
    own, matched = _own_pixel(placement), placement.model.points.matched_to
    as_it_was = own is not None and np.abs([width, height] / own - 1).max() < _SAME_SCALE
    if own is not None and as_it_was and (matched or not unbent):
        return own
    if unbent:
        return np.array([float(f"{side:.10g}") for side in (width, height)])  # the same pixels
    aspect = 1.0
    if placement.crs and (globe := globe_of(placement.crs)):
        # A photo's pixels are square on the ground, and a graticule sheet's may be so in degrees.
        landed = placement.forward(placement.mesh(5).reshape(-1, 2))
        east, north = np.nanmedian(np.diagonal(globe.ground_jacobian(landed), 0, 1, 2), axis=0)
        if abs(np.log(width / height)) > 0.05:
            aspect = abs(north / east)
    return np.sqrt([area * aspect, area / aspect])


def checked_extent(extent: Any) -> Bounds:
    try:
        left, bottom, right, top = map(float, extent)
    except (TypeError, ValueError):
        left = bottom = right = top = np.nan
    if not (left < right and bottom < top):
        raise RbncError(f"The extent must be (x min, y min, x max, y max), not {extent!r}.")
    return Bounds(left, bottom, right, top)


def checked_resolution(resolution: Any) -> Array:
    try:
        sides = np.broadcast_to(np.asarray(resolution, dtype=float), 2)
    except (TypeError, ValueError):
        sides = np.zeros(2)
    if not ((sides > 0) & np.isfinite(sides)).all():
        raise RbncError(
            f"The pixel size must be one or two numbers above zero, not {resolution!r}."
        )
    return sides


_FEW_NODES, _NODES = 15, 81
_OUTLINE = 400


def useful_ground(placement: Placement, terrain: Terrain) -> tuple[Bounds, bool]:
    """The box in the output's CRS around the ground in view, and whether far ground is cut off.

    A slope that faces away smears as far ground does, so it is the distance that decides.
    """
    control = terrain.resolution(placement.model.points.target[placement.model.used])
    for nodes in _FEW_NODES, _NODES:  # the outline is enough, if all of the image is useful
        pixels = np.vstack([placement.mesh(nodes).reshape(-1, 2), placement.outline(_OUTLINE)])
        landed = placement.model.forward(placement.source(pixels))
        found, sizes = np.isfinite(landed[:, 0]), terrain.resolution(landed)
        limit = np.nanmax([SMEAR * np.nanmedian(sizes), *control])
        if not (cut := bool((sizes > limit).any())) and found.all():
            break
    useful = bounds_of(placement.to_output(landed[sizes <= limit]))
    # Where the DEM ends within the image, it does so somewhere between the nodes.
    return useful.padded(0.002 if found.all() else 1.5 / _NODES), cut
