"""Where the layer lies on the map: by the model, or roughly until there is one."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY, QgsProject

from ..base.arrays import Array, Mapping
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..coordinates.crs import reprojection, to_wkt
from ..coordinates.mask_input import as_shown
from ..coordinates.source_view import unchanged
from ..model.model import Model
from ..model.points import ControlPoints
from .preview import Preview
from .source import Source
from .view import CanvasView, screen_frame

_FILL = 0.8  # of the view, for a layer that has no points yet


class Placing:
    """Holds the map's view and the preview on it."""

    def __init__(self, canvas: Any, source: Source) -> None:
        self.view, self.preview = CanvasView(canvas, "target"), Preview(canvas, source)
        self.crs: str | None = None  # of the targets: the points', or else the map's
        self._source = source
        self._from_canvas: Mapping = unchanged  # to source coordinates
        self._ends: tuple[str | None, str | None] | None = None  # the CRSs that `view` joins
        self._has_own_place: bool | None = None

    def join_crs(self, points: ControlPoints, again: bool = False) -> None:
        """Set the view up for the points' CRS. A map without a CRS takes theirs."""
        own = points.crs if len(points) else None
        if own and not self.view.canvas.mapSettings().destinationCrs().isValid():
            QgsProject.instance().setCrs(QgsCoordinateReferenceSystem.fromWkt(own))
        shown = self.view.canvas.mapSettings().destinationCrs()
        ends = own, str(shown.toWkt(shown.WKT_PREFERRED)) or None
        if ends != self._ends or again:
            self._ends, on_map = ends, to_wkt(ends[1])
            self.crs = own or on_map
            self.view.to_canvas, self.view.from_canvas = _between(self.crs, on_map)

    def by_model(self, model: Model) -> None:
        view, to_canvas, from_canvas = self._source.view, self.view.to_canvas, self.view.from_canvas
        self._from_canvas = lambda xy: model.inverse(from_canvas(xy))
        self._place(lambda xy: to_canvas(model.forward(view.to_source(xy))), model.points)

    def roughly(self, points: ControlPoints) -> None:
        """Where it already lies or fitted to the view, and then hung from the only point."""
        view = self._source.view
        there, back = self._own_place() or self._fitted_to_view()
        shift = np.zeros(2)
        if len(rows := np.flatnonzero(points.to_fit)[:1]):
            ends = self.view.to_canvas(points.target[rows]), view.from_source(points.source[rows])
            shift = np.nan_to_num(ends[0] - there(ends[1]))[0]
        self._from_canvas = lambda xy: view.to_source(back(xy - shift))
        self._place(lambda xy: there(xy) + shift, points)

    def source_under(self, target: Array) -> Array | None:
        """The source position that the preview shows at a target, if it shows any."""
        on_canvas = self.view.to_canvas(target[None])
        if not self.preview.covers(QgsPointXY(*on_canvas[0])):
            return None
        source = self._from_canvas(on_canvas)[0]
        return source if self._source.holds(source) else None

    def footprint(self, model: Model) -> Array:
        """Targets all over the useful part of the layer."""
        source = self._source.view.to_source(grid_over(self._source.bounds, 9, 9))
        source = source[np.isfinite(source).all(axis=1)]
        return np.vstack(
            [model.forward(source[model.usable(source)]), model.points.target[model.used]]
        )

    def _place(self, to_canvas: Mapping, points: ControlPoints) -> None:
        self.preview.place(to_canvas, mask_rings(self._source, points))

    def _own_place(self) -> tuple[Mapping, Mapping] | None:
        """A layer that is in view from the start is roughly placed already, and stays there."""
        crs, shown = self._source.view.crs, self._ends and to_wkt(self._ends[1])
        there, back = _between(crs, shown or None)
        if self._has_own_place is None:
            centre = there(self._source.bounds.middle[None])[0]
            in_view = self.view.canvas.extent().contains(QgsPointXY(*centre))
            self._has_own_place = bool(crs and in_view and np.isfinite(centre).all())
        return (there, back) if self._has_own_place else None

    def _fitted_to_view(self) -> tuple[Mapping, Mapping]:
        layer = self._source.bounds
        screen = screen_frame(self.view.canvas).bounds or Bounds(0, 0, 1, 1)
        scale = _FILL * (screen.size / layer.size).min()
        start, end = layer.middle, screen.middle
        return lambda xy: (xy - start) * scale + end, lambda xy: (xy - end) / scale + start


def mask_rings(source: Source, points: ControlPoints) -> list[Array]:
    """The mask's rings in the coordinates in which QGIS draws the layer."""
    mask = points.frame.mask
    return as_shown(mask, source.frame).rings if mask else []


def _between(first: str | None, second: str | None) -> tuple[Mapping, Mapping]:
    """There and back. Where no way is known, QGIS draws coordinates as they are, and so do we."""
    try:
        if first and second:
            return reprojection(first, second), reprojection(second, first)
    except RbncError:
        pass
    return unchanged, unchanged
