"""Where the layer lies on the map: by the model, or roughly until there is one."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY, QgsProject

from ..base.arrays import Array, Mapping, as_complex, as_pairs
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

BY_HAND = "by hand"  # in the ids of such points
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
        self.turn = 0.0  # of the image's view, in degrees clockwise
        self._rough: Mapping = unchanged  # from the layer's coordinates to the canvas's
        self._by_hand: Array | None = None  # (2,) complex: a factor and a shift that do the same

    def join_crs(self, points: ControlPoints, again: bool = False) -> None:
        """Set the view up for the points' CRS. A map without a CRS takes theirs."""
        own = points.crs if len(points) else None
        if own and not self.view.canvas.mapSettings().destinationCrs().isValid():
            QgsProject.instance().setCrs(QgsCoordinateReferenceSystem.fromWkt(own))
        shown = self.view.canvas.mapSettings().destinationCrs()
        ends = own, str(shown.toWkt(shown.WKT_PREFERRED)) or None
        if self._ends and ends[1] != self._ends[1]:
            self._by_hand = None
        if ends != self._ends or again:
            self._ends, on_map = ends, to_wkt(ends[1])
            self.crs = own or on_map
            self.view.to_canvas, self.view.from_canvas = between(self.crs, on_map)

    def by_model(self, model: Model) -> None:
        view, to_canvas, from_canvas = self._source.view, self.view.to_canvas, self.view.from_canvas
        self._from_canvas = lambda xy: model.inverse(from_canvas(xy))
        self._place(lambda xy: to_canvas(model.forward(view.to_source(xy))), model.points)

    def roughly(self, points: ControlPoints) -> None:
        """Where it was put, where it lies or fitted to the view; and hung from the only point."""
        view = self._source.view
        by_hand = None if self._by_hand is None else _similarity(*self._by_hand)
        there, back = by_hand or self._own_place() or self._fitted_to_view()
        shift = np.zeros(2)
        if len(rows := np.flatnonzero(points.to_fit)[:1]):
            ends = self.view.to_canvas(points.target[rows]), view.from_source(points.source[rows])
            shift = np.nan_to_num(ends[0] - there(ends[1]))[0]
        self._from_canvas = lambda xy: view.to_source(back(xy - shift))
        self._rough = lambda xy: there(xy) + shift
        self._place(self._rough, points)

    def rough_corners(self) -> Array:
        """On the canvas."""
        return self._rough(self._source.bounds.ring)

    def move_by_hand(self, factor: complex, shift: complex, points: ControlPoints) -> None:
        """Take the rough placement z to factor * z + shift."""
        corners, moved = as_complex(self._source.bounds.ring), as_complex(self.rough_corners())
        moved, offsets = factor * moved + shift, corners - corners.mean()
        factor = np.vdot(offsets, moved - moved.mean()) / np.vdot(offsets, offsets)
        self._by_hand = np.array([factor, moved.mean() - factor * corners.mean()])
        self.roughly(points)

    def points_by_hand(self) -> ControlPoints | None:
        """Four that say where the user has put the layer; None if they have not moved it."""
        if self._by_hand is None:
            return None
        shown = grid_over(self._source.bounds.padded(-0.2), 2, 2)
        source, target = (
            self._source.view.to_source(shown),
            self.view.from_canvas(self._rough(shown)),
        )
        ids = [f"{BY_HAND} {number}" for number in range(len(source))]
        return ControlPoints.of(source, target, self.crs, ids=ids, frame=self._source.frame)

    def own_target(self, source: Array) -> Array | None:
        """Of (n, 2) source positions, by a placed raster's own georeferencing."""
        if not self._source.is_placed:
            return None
        return between(self._source.view.crs, self.crs)[0](self._source.view.from_source(source))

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
        """A placed raster stays where it lies, and so does any layer that is in view at first."""
        crs, shown = self._source.view.crs, self._ends and to_wkt(self._ends[1])
        there, back = between(crs, shown or None)
        if self._has_own_place is None:
            centre = there(self._source.bounds.middle[None])[0]
            in_view = self.view.canvas.extent().contains(QgsPointXY(*centre))
            self._has_own_place = bool(
                crs and (in_view or self._source.is_placed) and np.isfinite(centre).all()
            )
        return (there, back) if self._has_own_place else None

    def _fitted_to_view(self) -> tuple[Mapping, Mapping]:
        layer = self._source.bounds
        screen = screen_frame(self.view.canvas).bounds or Bounds(0, 0, 1, 1)
        turn = np.exp(-1j * np.radians(self.turn))
        size = np.ptp(as_pairs(as_complex(layer.ring) * turn), axis=0)
        factor = _FILL * (screen.size / size).min() * turn
        start, end = as_complex(np.array([layer.middle, screen.middle]))
        return _similarity(factor, end - factor * start)


def mask_rings(source: Source, points: ControlPoints) -> list[Array]:
    """The mask's rings in the coordinates in which QGIS draws the layer."""
    mask = points.frame.mask
    return as_shown(mask, source.frame).rings if mask else []


def _similarity(factor: complex, shift: complex) -> tuple[Mapping, Mapping]:
    return (
        lambda xy: as_pairs(as_complex(xy) * factor + shift),
        lambda xy: as_pairs((as_complex(xy) - shift) / factor),
    )


def between(first: str | None, second: str | None) -> tuple[Mapping, Mapping]:
    """There and back. Where no way is known, QGIS draws coordinates as they are, and so do we."""
    try:
        if first and second:
            return reprojection(first, second), reprojection(second, first)
    except RbncError:
        pass
    return unchanged, unchanged
