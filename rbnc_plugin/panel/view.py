"""One of the two canvases, the image or the map, and the mouse on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from qgis.core import QgsApplication, QgsPointLocator, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapTool, QgsSnapIndicator
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QApplication

from ..base.arrays import Array, Mapping, as_complex, as_pairs, lengths
from ..base.bounds import bounds_of
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import unchanged


def screen_frame(canvas: Any, ratio: float = 1) -> SourceFrame:
    """A canvas as a raster, with `ratio` pixels for each of the widget's."""
    to_map, size = canvas.getCoordinateTransform(), canvas.mapSettings().outputSize()
    side = 1000  # a step of one pixel would lose digits
    corners = (to_map.toMapCoordinates(x, y) for x, y in ((0, 0), (side, 0), (0, side)))
    origin, *ends = np.array([[corner.x(), corner.y()] for corner in corners])
    x, y = np.column_stack([origin, *((end - origin) / side / ratio for end in ends)]).tolist()
    pixels = round(size.width() * ratio), round(size.height() * ratio)
    return SourceFrame("map", None, pixels, (*x, *y))


class CanvasView:
    """Positions are the points' own: source coordinates on the image, and targets on the map."""

    def __init__(self, canvas: Any, end: str) -> None:
        self.canvas = canvas
        self.end = end  # "source" or "target"
        self.to_canvas: Mapping = unchanged
        self.from_canvas: Mapping = unchanged

    def position(self, point: Any) -> Array:
        """Of a QgsPointXY on the canvas."""
        return self.from_canvas(np.array([[point.x(), point.y()]]))[0]

    def pixels(self, positions: Array) -> Array:
        return screen_frame(self.canvas).to_pixels(self.to_canvas(positions))

    def at_pixels(self, pixels: Array) -> Array:
        return self.from_canvas(screen_frame(self.canvas).from_pixels(pixels))

    def shows_well(self, positions: Array) -> bool:
        """Whether the box around the positions meets the view, and is more than a speck in it."""
        shares = self.pixels(positions) / screen_frame(self.canvas).size
        low, high = np.fmin.reduce(shares, initial=np.inf), np.fmax.reduce(shares, initial=-np.inf)
        return bool((high > 0).all() and (low < 1).all() and (high - low).max() > 0.2)

    def shows_all(self, positions: Array) -> bool:
        shares = self.pixels(positions) / screen_frame(self.canvas).size
        return bool((np.abs(shares - 0.5) <= 0.5).all())

    def centre_on(self, position: Array, keep_in_view: Array) -> None:
        """Pan there, and zoom out if `keep_in_view` needs it."""
        centre = self.to_canvas(position[None])[0]
        if not np.isfinite(centre).all():
            return
        self.canvas.setCenter(QgsPointXY(*centre))
        if len(keep_in_view):
            reach = np.abs(self.pixels(keep_in_view) / screen_frame(self.canvas).size - 0.5).max()
            if reach > 0.4:
                self.canvas.zoomByFactor(reach / 0.4)
        self.canvas.refresh()

    def zoom_to(self, positions: Array, room: float = 1.1) -> None:
        shown = self.to_canvas(positions)
        if len(shown := shown[np.isfinite(shown).all(axis=1)]):
            self.zoom_to_shown(shown, room)

    def zoom_to_shown(self, shown: Array, room: float) -> None:
        """In the canvas's coordinates. A canvas takes its extent as it is before its rotation."""
        turn = np.exp(-1j * np.radians(self.canvas.rotation()))
        upright = bounds_of(as_pairs(as_complex(shown) * turn))
        middle, reach = (
            as_pairs(as_complex(upright.middle[None]) / turn)[0],
            upright.size * room / 2,
        )
        self.canvas.setExtent(QgsRectangle(*(middle - reach), *(middle + reach)))
        self.canvas.refresh()

    def direction(self, start: Array, end: Array) -> float:
        """From one position to another, in degrees clockwise on the screen."""
        across, down = np.diff(self.pixels(np.array([start, end])), axis=0)[0]
        return float(np.degrees(np.arctan2(down, across)))


_REACH, _SNAP = 9, 6  # pixels, to a handle and to a printed crossing


class Mode(Protocol):
    """What the mouse does: pick points, outline the mask, or move the preview."""

    def handles(self, view: CanvasView) -> Array:
        """The (n, 2) positions that can be dragged now."""

    def click(self, view: CanvasView, position: Array, handle: int | None) -> None: ...

    def hover(self, view: CanvasView, position: Array) -> None: ...

    def drag(self, view: CanvasView, handle: int, position: Array) -> None: ...

    def drop(self, view: CanvasView, handle: int, position: Array) -> None: ...

    def right_click(self, view: CanvasView, handle: int | None, place: Any) -> None: ...


class Tool(QgsMapTool):
    """snap: Gives the position within a reach that a click means, if it knows a better one."""

    def __init__(
        self,
        view: CanvasView,
        mode: Mode,
        snap: Callable[[Array, float], Array | None] = lambda position, reach: None,
    ) -> None:
        super().__init__(view.canvas)
        self.mode, self._view, self._snap = mode, view, snap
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
        position, match = self._view.position(event.snapPoint()), event.mapPointMatch()
        if not (match.isValid() or event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            beside = self._view.at_pixels(self._view.pixels(position[None]) + np.array([_SNAP, 0]))
            if (better := self._snap(position, float(lengths(beside - position)[0]))) is not None:
                position, shown = better, QgsPointXY(*self._view.to_canvas(better[None])[0])
                match = QgsPointLocator.Match(QgsPointLocator.Type.Vertex, None, 0, 0, shown)
        self._snap_mark.setMatch(match)
        return position

    def _handle_at(self, event: Any) -> int | None:
        handles, at = self.mode.handles(self._view), event.originalPixelPoint()
        distances = np.nan_to_num(
            lengths(self._view.pixels(handles) - (at.x(), at.y())), nan=np.inf
        )
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _REACH else None
