"""Maps in the target's coordinates: residual arrows, and the uncertainty."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..assess.check import rounding_error
from ..base.arrays import Array, lengths, solve_pairs
from ..base.bounds import cell_counts, grid_over
from ..base.units import Unit, class_limits, round_below, with_unit
from ..coordinates.crs import globe_of
from ..engine.accuracy import radius_95
from ..engine.neighbours import spread_out
from ..model.model import Model
from ..model.points import ControlPoints
from .backdrop import Backdrop
from .charts import (
    BLUE,
    FONT,
    GREEN,
    RED,
    WIDTH,
    data_address,
    label_axes,
    legend_above,
    literal,
    new_axes,
)
from .layer import PlacedLayer

MOST_ARROWS = 500  # of each status
_MOST_LABELS = 12
_NODES = 3000
_TALLEST = 3.2  # inches: two maps fill a printed page
_TALLEST_ALONE = 4.2  # inches, for the map that leads a report
_INK = 0.7  # of an image's darkness
_LAYER = "#909090"
_LONGEST = 0.6  # inches
_ARROWS = {"scale": 1, "units": "inches", "width": 0.009, "headwidth": 4, "minlength": 0}
_BOLD = {"width": 0.016, "edgecolor": "white", "linewidth": 0.25}  # on an image
_HALO = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_LABELS = {"textcoords": "offset points", "va": "center", "size": FONT, "bbox": _HALO, "zorder": 5}
_STATUSES = {
    "used": ("Control point", BLUE, "o"),
    "check": ("Check point", GREEN, "s"),
    "tie": ("Tie", "#9c4f96", "^"),
    "blunder": ("Set aside", RED, "D"),
}


def arrow_map(
    model: Model,
    points: ControlPoints,
    status: Array,
    residuals: Array,
    key: float,
    named: Any = (),
    image: Backdrop | None = None,
    *,
    layer: PlacedLayer | None = None,
    tall: bool = False,
) -> str | None:
    """An arrow for each (n, 2) residual. One of length `key` is a quarter of an inch long.

    The first few of the `named` points get their ids beside them, and all do if there are few.
    Without a `key`, only the points are drawn, and only over an `image` or a `layer`.
    """
    shown = np.isin(status, list(_STATUSES))
    named = np.flatnonzero(shown) if shown.sum() <= _MOST_LABELS else named[:_MOST_LABELS]
    has_arrows = key > 0 and np.isfinite(residuals[shown]).any()
    if not (has_arrows or image or layer):
        return None
    places, trusted = model.unwrapped(points.target).copy(), shown & (status != "blunder")
    area = np.vstack([places[trusted], np.reshape(image.bounds if image else (), (-1, 2))])
    if layer:
        area = np.vstack([area, layer.points, layer.lines[np.isfinite(layer.lines[:, 0])]])
    tallest = _TALLEST_ALONE if tall else _TALLEST
    axes, inch = _map_axes(model, area, margin=0.04 if image else 0.09, tallest=tallest)
    if image:
        left, bottom, right, top = image.bounds
        axes.imshow(
            _paler(image.picture), extent=(left, right, bottom, top), aspect="auto", zorder=1
        )
    if layer:
        axes.plot(*layer.lines.T, color=_LAYER, linewidth=0.35, zorder=1)
        axes.plot(*layer.points.T, ".", color=_LAYER, markersize=1.5, zorder=1)
    # A blunder's target can be anywhere, so it is drawn where the model puts it.
    places[status == "blunder"] = model.forward(points.source[status == "blunder"])
    with np.errstate(all="ignore"):
        inches = np.minimum(lengths(residuals) / key / 4, _LONGEST)
        ground = residuals * (inches * inch / lengths(residuals))[:, None]
    arrows = solve_pairs(_local_scale(model, area), ground)
    style = {
        "angles": "xy",
        "scale_units": "xy",
        "zorder": 3,
        **_ARROWS,
        **(_BOLD if image else {}),
    }
    for name, (label, colour, marker) in _STATUSES.items():
        rows = np.flatnonzero((status == name) & np.isfinite(places).all(axis=1))
        if len(rows):
            sample = rows[spread_out(places[rows], MOST_ARROWS)]
            rows = np.union1d(sample, np.intersect1d(rows, named)).astype(int)
            size = 4.5 if name == "blunder" or len(rows) < 20 else 3 if len(rows) < 100 else 2
            rim = {"markeredgecolor": "white", "markeredgewidth": size / 8, "zorder": 4}
            axes.plot(
                *places[rows].T, marker, color=colour, markersize=size + 0.5, label=label, **rim
            )
            if has_arrows:
                axes.quiver(*places[rows].T, *arrows[rows].T, color=colour, **style)
    for row in named:
        side, offset = ("right", -4) if arrows[row, 0] > 0 else ("left", 4)  # clear of the arrow
        axes.annotate(literal(points.ids[row][:16]), places[row], (offset, 0), ha=side, **_LABELS)
    if has_arrows:
        _arrow_key(axes, with_unit(key, model.unit))
    if shown.any():
        legend_above(axes)
    return data_address(axes)


def _paler(picture: Array) -> Array:
    """So that arrows show on a dark photo."""
    paler = picture.copy()
    paler[..., :3] = 255 - _INK * (255 - picture[..., :3])
    return paler


def key_length(model: Model, *residuals: Array) -> float:
    """1, 2 or 5 times a power of ten, near the larger errors of the worst set; 0 without any."""
    errors = [lengths(each) for each in residuals]
    size = max((np.nanquantile(each, 0.9) for each in errors if np.isfinite(each).any()), default=0)
    return round_below(1.5 * size) if size > rounding_error(model) else 0.0


def uncertainty_map(model: Model, unit: Unit) -> str | None:
    """The 95 % error radius over the source raster, or else around the control points."""
    from matplotlib import cm
    from matplotlib.colors import BoundaryNorm

    bounds = model.bounds.widened(0 if model.frame.size else 0.1 * model.bounds.size.max())
    columns, rows = cell_counts(bounds, _NODES)
    nodes = grid_over(bounds, columns, rows)
    places, radii = model.forward(nodes), radius_95(model.covariance(nodes)) / unit.size
    useful = model.usable(nodes) & (radii > 0)
    if not useful.any():
        return None
    if model.frame.mask is not None:
        radii[~model.frame.mask.contains(nodes)] = np.nan
    fitted = model.unwrapped(model.points.target[model.used])
    axes, _ = _map_axes(model, np.vstack([places[useful], fitted]), margin=0.02, right=1.1)
    levels = class_limits(radii[useful])
    colours = cm.YlOrRd
    x, y, z = (each.reshape(rows, columns) for each in (*np.nan_to_num(places).T, radii))
    norm = BoundaryNorm(levels, round(0.85 * colours.N), extend="max")
    bands = axes.contourf(
        x, y, np.ma.masked_invalid(z), levels, cmap=colours, norm=norm, extend="max"
    )
    label = "Control point or tie" if model.ties.any() else "Control point"
    dots = fitted[:: 1 + max(len(fitted) - 1, 0) // MOST_ARROWS]
    axes.plot(*dots.T, "ko", markersize=3 if len(dots) < 40 else 1, label=label)
    if len(folds := model.folds):
        axes.plot(*model.forward(folds).T, "x", color=BLUE, markersize=3, label="Fold")
    box = axes.get_position()
    strip = axes.figure.add_axes((box.x1 + 0.015, box.y0, 0.02, box.height))
    bar = axes.figure.colorbar(bands, cax=strip, ticks=levels, format="%g")
    bar.set_label(f"95 % error radius ({unit.name})", size=FONT)
    strip.tick_params(labelsize=FONT)
    legend_above(axes)
    return data_address(axes)


def _local_scale(model: Model, places: Array) -> Array:
    """(2, 2): error units for each target unit, in the middle of `places`."""
    return model.ground_jacobian(np.median(places, axis=0))[0]


def _map_axes(
    model: Model, places: Array, margin: float, right: float = 0.2, tallest: float = _TALLEST
) -> tuple[Any, float]:
    """Axes around `places` with true shapes, and the error units in one inch of them."""
    left = 0.85
    width, metres = WIDTH - left - right, np.linalg.norm(_local_scale(model, places), axis=0)
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    span = np.ptp(places, axis=0) * metres
    span = span + 2 * margin * (span.max() or 100 * model.ground_scale)
    inch = max(span[0] / width, span[1] / tallest)
    height = max(span[1] / inch, 2)
    axes = new_axes(height, left=left, right=right)
    half = np.array([width, height]) * inch / metres / 2
    axes.set(xlim=middle[0] + half[0] * np.array([-1, 1]))
    axes.set(ylim=middle[1] + half[1] * np.array([-1, 1]))
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=6)
    label_axes(axes, *axis_names(model.crs))
    return axes, float(inch)


def axis_names(crs: str | None) -> tuple[str, str]:
    if crs is None:
        return "Target x", "Target y"
    return ("Longitude", "Latitude") if globe_of(crs) else ("Easting", "Northing")


def _arrow_key(axes: Any, label: str) -> None:
    """A sample arrow, a quarter of an inch long, above the map's right corner."""
    x, y = axes.get_position().max * axes.figure.get_size_inches() + (-0.25, 0.09)
    in_inches = {"transform": axes.figure.dpi_scale_trans, "clip_on": False}
    axes.quiver(x, y, 0.25, 0, scale_units="inches", **_ARROWS, **in_inches)
    axes.text(x - 0.05, y, label, ha="right", va="center", size=FONT, **in_inches)
