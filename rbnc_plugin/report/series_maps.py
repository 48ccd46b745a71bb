"""Maps of a series: the mosaic with its sheets' outlines, and an index coloured by error."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..assess.footprints import Footprint
from ..base.arrays import Array
from ..base.bounds import bounds_of
from ..base.units import class_limits
from ..coordinates.ground import ground_jacobian
from ..coordinates.raster_source import raster_frame
from ..raster.colours import Contents
from ..raster.picture_reader import PictureReader
from ..runtime.raster_file import open_raster
from .charts import BLUE, FONT, WIDTH, data_address, label_axes, literal, new_axes
from .maps import axis_names

_TALLEST = 5.0  # inches
_PICTURE = 1100  # pixels along the longer side
_LETTER = 0.055  # inches
_LEFT, _RIGHT = 0.85, 1.0  # inches


def mosaic_map(footprints: Sequence[Footprint], mosaic: Path) -> str | None:
    """None if the mosaic is no picture."""
    dataset = open_raster(mosaic)
    if not Contents.of(dataset).is_picture:
        return None
    left, bottom, right, top = raster_frame(dataset).bounds or (0, 0, 1, 1)
    axes = _axes(footprints)
    picture = PictureReader(dataset).thumbnail(_PICTURE)
    axes.imshow(picture, extent=(left, right, bottom, top), aspect="auto", zorder=1)
    _add_outlines(axes, footprints, facecolors="none", edgecolors=BLUE)
    return data_address(axes)


def index_map(footprints: Sequence[Footprint], names: Sequence[str], errors: Array) -> str:
    """Each sheet in the colour of its error, and grey where that is NaN."""
    from matplotlib import cm
    from matplotlib.colors import BoundaryNorm, ListedColormap

    axes, known = _axes(footprints), np.isfinite(errors)
    fills = np.tile([0.85, 0.85, 0.85, 1], (len(errors), 1))
    if (errors[known] > 0).any():
        levels = class_limits(errors[known & (errors > 0)])
        colours = ListedColormap(cm.YlOrRd(np.linspace(0.05, 0.75, len(levels))))
        scale = cm.ScalarMappable(BoundaryNorm(levels, len(levels), extend="max"), colours)
        fills[known] = scale.to_rgba(errors[known])
        box = axes.get_position()
        strip = axes.figure.add_axes((box.x1 + 0.015, box.y0, 0.02, box.height))
        bar = axes.figure.colorbar(scale, cax=strip, ticks=levels, format="%g")
        bar.set_label(f"Error ({footprints[0].unit})", size=FONT)
        strip.tick_params(labelsize=FONT)
    _add_outlines(axes, footprints, facecolors=fills, edgecolors="none")
    _add_outlines(axes, footprints, facecolors="none", edgecolors="#444444")
    inch = np.diff(axes.get_xlim())[0] / (WIDTH - _LEFT - _RIGHT)
    for footprint, name in zip(footprints, names):
        left, bottom, right, top = footprint.outline.bounds
        if len(name) * _LETTER <= (right - left) / inch:
            middle = (left + right) / 2, (bottom + top) / 2
            axes.text(*middle, literal(name), ha="center", va="center", size=FONT - 1)
    return data_address(axes)


def _axes(footprints: Sequence[Footprint]) -> Any:
    """Axes around the series, with true shapes."""
    corners = np.array([footprint.outline.bounds for footprint in footprints]).reshape(-1, 2)
    bounds = bounds_of(corners)
    middle, crs = bounds.middle, footprints[0].crs
    metres = np.linalg.norm(ground_jacobian(crs, middle[None])[0], axis=0)
    span, width = 1.04 * bounds.size * metres, WIDTH - _LEFT - _RIGHT
    inch = max(span[0] / width, span[1] / _TALLEST)
    height = max(span[1] / inch, 2)
    axes = new_axes(height, left=_LEFT, right=_RIGHT, top=0.1)
    reach = np.outer(np.array([width, height]) * inch / metres / 2, [-1, 1])
    axes.set(xlim=middle[0] + reach[0], ylim=middle[1] + reach[1], autoscale_on=False)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=6)
    label_axes(axes, *axis_names(crs))
    return axes


def _add_outlines(axes: Any, footprints: Sequence[Footprint], **style: Any) -> None:
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path as Drawing

    shapes = [
        Drawing.make_compound_path(
            *(Drawing(np.vstack([ring, ring[:1]]), closed=True) for ring in each.outline.rings)
        )
        for each in footprints
    ]
    width = 0.6 if len(shapes) < 100 else 0.2
    axes.add_collection(PathCollection(shapes, linewidths=width, zorder=2, **style))
