"""The mouse on a canvas: a click picks, a drag moves what it began on, or else pans."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from qgis.core import QgsApplication, QgsPointLocator
from qgis.gui import QgsMapTool, QgsSnapIndicator
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QApplication

from ..base.arrays import Array, lengths
from .view import CanvasView

_REACH = 9  # pixels


class Mode(Protocol):
    """What the mouse does: pick points, or outline the mask."""

    def handles(self, view: CanvasView) -> Array:
        """The (n, 2) positions that can be dragged now."""

    def click(self, view: CanvasView, position: Array, handle: int | None) -> None: ...

    def hover(self, view: CanvasView, position: Array) -> None: ...

    def drag(self, view: CanvasView, handle: int, position: Array) -> None: ...

    def drop(self, view: CanvasView, handle: int, position: Array) -> None: ...

    def right_click(self, view: CanvasView, handle: int | None, place: Any) -> None: ...


class Tool(QgsMapTool):
    def __init__(self, view: CanvasView, mode: Mode) -> None:
        super().__init__(view.canvas)
        self.mode, self._view = mode, view
        self._snap_mark = QgsSnapIndicator(view.canvas)
        self._pressed: Any = None  # the pixel where the left button went down
        self._handle: int | None = None
        self._moving = False
        self._cross = QgsApplication.getThemeCursor(QgsApplication.Cursor.CapturePoint)
        self.setCursor(self._cross)

    def deactivate(self) -> None:
        self._snap_mark.setMatch(QgsPointLocator.Match())
        super().deactivate()

    def canvasPressEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed, self._handle = event.originalPixelPoint(), self._handle_at(event)
            self._moving = False

    def canvasMoveEvent(self, event: Any) -> None:
        if self._pressed is None:
            over = self._handle_at(event) is not None
            self.canvas().setCursor(Qt.CursorShape.SizeAllCursor if over else self._cross)
            self.mode.hover(self._view, self._snapped(event))
            return
        travelled = (event.originalPixelPoint() - self._pressed).manhattanLength()
        self._moving |= travelled >= QApplication.startDragDistance() / 2
        if self._moving and self._handle is None:
            self.canvas().panAction(event)
        elif self._moving and self._handle is not None:
            self.mode.drag(self._view, self._handle, self._snapped(event))

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            place = self.canvas().mapToGlobal(event.originalPixelPoint())
            self.mode.right_click(self._view, self._handle_at(event), place)
        elif event.button() == Qt.MouseButton.LeftButton and self._pressed is not None:
            self._pressed = None
            if not self._moving:
                self.mode.click(self._view, self._snapped(event), self._handle)
            elif self._handle is None:
                self.canvas().panActionEnd(event.originalPixelPoint())
            else:
                self.mode.drop(self._view, self._handle, self._snapped(event))

    def _snapped(self, event: Any) -> Array:
        point = event.snapPoint()
        self._snap_mark.setMatch(event.mapPointMatch())
        return self._view.position(point)

    def _handle_at(self, event: Any) -> int | None:
        handles, at = self.mode.handles(self._view), event.originalPixelPoint()
        distances = np.nan_to_num(
            lengths(self._view.pixels(handles) - (at.x(), at.y())), nan=np.inf
        )
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _REACH else None
