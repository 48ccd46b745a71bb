"""The layer on the map, where the model puts it.

QGIS draws the visible part of the layer, with its own style and overviews, at the screen's
resolution. That picture is then bent onto the map, and serves again for as long as it can.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import QObject, QPointF, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QTransform

from ..base.arrays import Array, Mapping
from ..base.bounds import Bounds
from ..base.feedback import Feedback
from ..coordinates.frame import SourceFrame
from ..raster.screen_mesh import VisiblePart, quads, visible_part
from .background import Background, Drawing, Rendering
from .marks import CanvasItem
from .source import Source
from .symbols import area
from .view import screen_frame

_MARGIN = 0.06  # around the visible part, so that the picture outlasts a refit
_MOST_SCREENS = 4  # the picture's pixels, as a multiple of the screen's


@dataclass(frozen=True, eq=False)
class _Flat(Rendering):
    """A part of the layer before it is bent."""

    asked_for: float  # the pixel size

    def serves(self, part: VisiblePart) -> bool:
        (left, bottom, right, top), box = part.bounds, self.frame.bounds or part.bounds
        inside = box[0] <= left and box[1] <= bottom and right <= box[2] and top <= box[3]
        return inside and 0.6 < self.asked_for / part.pixel < 1.25


class _Item(CanvasItem):
    """Until a new picture is ready, the last one moves with the map."""

    def __init__(self, canvas: Any, beneath: bool) -> None:
        self.picture: Rendering | None = None
        super().__init__(canvas, -6 if beneath else -5)  # over the layers, under rubber bands

    def paint(self, painter: Any, *_: Any) -> None:
        if self.picture is not None:
            corners = self.picture.frame.from_pixels(np.array([[0, 0], [1e3, 0], [0, 1e3]]))
            origin, *ends = screen_frame(self.canvas).to_pixels(corners)
            painter.setTransform(QTransform(*((ends - origin) / 1e3).ravel(), *origin), True)
            painter.drawImage(0, 0, self.picture.image)


class Preview(QObject):
    drawn = pyqtSignal()

    def __init__(self, canvas: Any, source: Source, beneath: bool = False) -> None:
        super().__init__()
        self._canvas, self._source, self._item = canvas, source, _Item(canvas, beneath)
        self._to_canvas: Mapping | None = None
        self._mask: list[Array] = []
        self._flat: _Flat | None = None
        self._drawing = Drawing(source.layer)
        self._painter = Background()
        self._soon = QTimer(self, singleShot=True, timeout=self._redraw)
        canvas.extentsChanged.connect(self._schedule)
        source.layer.repaintRequested.connect(self._restyle)

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or self._painter.busy or self._drawing.busy

    @property
    def image(self) -> Any:
        """What is drawn, as a QImage of the canvas's size; None if nothing is."""
        return self._item.picture and self._item.picture.image

    def place(self, to_canvas: Mapping, mask: list[Array]) -> None:
        """`to_canvas` starts from the layer's coordinates, which the `mask`'s rings are in too."""
        self._to_canvas, self._mask = to_canvas, mask
        self._redraw()

    def set_opacity(self, opacity: float) -> None:
        self._item.setOpacity(opacity)

    def covers(self, point: Any) -> bool:
        """Whether the layer can be seen at a QgsPointXY of the canvas."""
        picture = self._item.picture
        if picture is None or not self._item.opacity():
            return False
        x, y = picture.frame.to_pixels(np.array([point.x(), point.y()])).astype(int).tolist()
        reach = 0 if self._source.is_raster else 8  # a line is hard to hit
        around = picture.image.copy(x - reach, y - reach, 2 * reach + 1, 2 * reach + 1)
        side = range(around.width())
        return any(around.pixelColor(column, row).alpha() for column in side for row in side)

    def clear(self) -> None:
        self._show(None)

    def close(self) -> None:
        self._canvas.extentsChanged.disconnect(self._schedule)
        self._source.layer.repaintRequested.disconnect(self._restyle)
        self._soon.stop()
        self._painter.close()
        self._drawing.close()
        self._item.remove()

    def _schedule(self) -> None:
        self._painter.cancel()
        self._soon.start(0)

    def _restyle(self, *_: Any) -> None:
        self._flat = None
        self._schedule()

    def _redraw(self) -> None:
        self._soon.stop()
        if self._to_canvas is not None:
            screen = screen_frame(self._canvas, self._canvas.devicePixelRatioF())
            work = self._to_canvas, self._source.bounds, self._mask, self._flat, screen
            self._painter.start(partial(_bend, *work), self._accept)

    def _accept(self, result: Rendering | VisiblePart | None) -> None:
        if not isinstance(result, VisiblePart):
            self._show(result)
            self.drawn.emit()
        elif not self._drawing.busy:  # or else we are back here when that one is done
            self._draw_flat(result)

    def _show(self, picture: Rendering | None) -> None:
        self._item.picture = picture
        self._item.update()

    def _draw_flat(self, part: VisiblePart) -> None:
        ratio, box = self._canvas.devicePixelRatioF(), QgsRectangle(*part.bounds)
        box.scale(1 + 2 * _MARGIN)
        box = box.intersect(QgsRectangle(*self._source.bounds))
        most = _MOST_SCREENS * self._canvas.width() * self._canvas.height() * ratio**2
        pixel = max(part.pixel, (box.area() / most) ** 0.5)
        if self._source.is_raster:
            box, pixel = _on_whole_pixels(box, pixel, self._source.layer)
        box.grow(2 * pixel)  # a clear rim, or the picture's far edge would bleed into its near one
        dpi = self._canvas.logicalDpiX() * ratio
        self._drawing.start(box, pixel, dpi, partial(self._accept_flat, part.pixel))

    def _accept_flat(self, asked_for: float, picture: Rendering) -> None:
        self._flat = _Flat(picture.image, picture.frame, asked_for)
        self._schedule()


def _on_whole_pixels(box: Any, pixel: float, layer: Any) -> tuple[Any, float]:
    """QGIS shifts a raster by up to a pixel, unless the picture's pixels are blocks of its own."""
    own, whole = layer.rasterUnitsPerPixelX(), layer.extent()
    left = box.xMinimum() - (box.xMinimum() - whole.xMinimum()) % own
    top = box.yMaximum() + (whole.yMaximum() - box.yMaximum()) % own
    pixel = own * max(math.floor(pixel / own + 0.4), 1)
    sides = box.xMaximum() - left, top - box.yMinimum()
    width, height = (pixel * math.ceil(side / pixel) for side in sides)
    return QgsRectangle(left, top - height, left + width, top), pixel


def _bend(
    to_canvas: Mapping,
    bounds: Bounds,
    mask: list[Array],
    flat: _Flat | None,
    screen: SourceFrame,
    feedback: Feedback,
) -> Rendering | VisiblePart | None:
    """The picture for the screen; or the part of the layer that must be drawn first; or None."""
    size = screen.size or (0, 0)
    part = visible_part(lambda xy: screen.to_pixels(to_canvas(xy)), bounds, size)
    if part is None or not min(size):
        return None
    if flat is None or not flat.serves(part):
        return part
    left, top, right, bottom = flat.frame.to_pixels(np.array(part.bounds)[[[0, 3], [2, 1]]]).ravel()
    mesh = quads(
        lambda pixels: screen.to_pixels(to_canvas(flat.frame.from_pixels(pixels))),
        Bounds(left, top, right, bottom),
        size,
    )
    feedback.step(0)
    brush = QBrush(_cut(flat, mask) if mask else flat.image)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    painter = QPainter(image)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
    painter.setPen(Qt.PenStyle.NoPen)
    # Without antialiasing, neighbouring quads leave no seam.
    for (a, b, c, d), matrix in zip(mesh.corners.tolist(), mesh.matrices.reshape(-1, 6).tolist()):
        brush.setTransform(QTransform(*matrix))
        painter.setBrush(brush)
        painter.drawPolygon(QPointF(*a), QPointF(*b), QPointF(*c), QPointF(*d))
    painter.end()
    return Rendering(image, screen)


def _cut(flat: Rendering, mask: list[Array]) -> Any:
    image, outside = flat.image.copy(), QPainterPath()
    outside.addRect(0, 0, image.width(), image.height())
    outside = outside.subtracted(area([flat.frame.to_pixels(ring) for ring in mask]))
    painter = QPainter(image)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.fillPath(outside, QColor("black"))
    painter.end()
    return image
