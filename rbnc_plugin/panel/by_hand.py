"""Dragging, turning and scaling the preview, for a rough start before there is a fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.arrays import Array, as_complex, lengths
from .placing import Placing
from .session import Session
from .view import CanvasView

_CORNERS = 4
_CLEAR = 14  # pixels from a corner, beyond which a drag takes the picture itself


class ByHand(QObject):
    """A corner turns and scales it, about its middle or its only point. The picture moves it."""

    changed = pyqtSignal()

    def __init__(self, session: Session, placing: Placing) -> None:
        super().__init__()
        self._session, self._placing = session, placing
        self._held: Array = np.empty((0, 2))  # the place on the picture under the pointer

    def handles(self, view: CanvasView) -> Array:
        return view.from_canvas(np.vstack([self._placing.rough_corners(), self._held]))

    def click(self, view: CanvasView, position: Array, handle: int | None) -> None:
        pass

    def hover(self, view: CanvasView, position: Array) -> None:
        place = view.to_canvas(position[None])
        gaps = lengths(view.pixels(self.handles(view)[:_CORNERS]) - view.pixels(position[None]))
        free = gaps.min() > _CLEAR and not self._session.points.to_fit.any()
        covered = free and self._placing.preview.covers(QgsPointXY(*place[0]))
        self._held = place if covered else np.empty((0, 2))

    def drag(self, view: CanvasView, handle: int, position: Array) -> None:
        points, place = self._session.points, view.to_canvas(position[None])
        corners, (end,) = as_complex(self._placing.rough_corners()), as_complex(place)
        if handle == _CORNERS:
            factor, shift, self._held = 1 + 0j, end - as_complex(self._held)[0], place
        else:
            fixed = as_complex(view.to_canvas(points.target[points.to_fit]))
            pivot = fixed[0] if len(fixed) else corners.mean()
            with np.errstate(divide="ignore", invalid="ignore"):
                factor = (end - pivot) / (corners[handle] - pivot)
                shift = pivot * (1 - factor)
        if np.isfinite(shift) and abs(factor) > 0:
            self._placing.move_by_hand(factor, shift, points)
            self.changed.emit()

    def drop(self, view: CanvasView, handle: int, position: Array) -> None:
        self.drag(view, handle, position)

    def right_click(self, view: CanvasView, handle: int | None, place: Any) -> None:
        pass
