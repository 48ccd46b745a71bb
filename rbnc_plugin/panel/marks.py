"""What is drawn over a canvas: the points, their arrows, the ellipse and the mask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from qgis.gui import QgsMapCanvasItem
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPainterPath

from ..base.arrays import Array, lengths
from ..base.bounds import bounds_of
from ..base.units import round_below
from ..translation import tr
from . import symbols
from .symbols import COLOURS, PURPLE, RADIUS
from .view import screen_frame

_SELECTED, _NEIGHBOUR = "#ffd400", "#505050"
_USUAL_ARROW = 50  # pixels, at most
_MOST_LABELS = 80  # in view; beyond that they would hide the map


def _nothing() -> Array:
    return np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Markings:
    """All positions are (n, 2), in the canvas's coordinates."""

    points: Array = field(default_factory=_nothing)
    labels: Sequence[str] = ()
    statuses: Sequence[str] = ()
    selection: Sequence[int] = ()
    predicted: Array = field(default_factory=_nothing)  # for each point, by the others; or empty
    begun: Array = field(default_factory=_nothing)  # the first end of a new point
    expected: Array = field(default_factory=_nothing)  # its other end
    ellipse: Array = field(default_factory=_nothing)
    suggested: Array = field(default_factory=_nothing)
    mask: Sequence[Array] = ()  # rings
    outline: Array = field(default_factory=_nothing)  # a ring that is being drawn
    handles: Array = field(default_factory=_nothing)  # corners that can be dragged
    sheets: Mapping[str, Array] = field(default_factory=dict)  # the neighbours' rings, by name


class CanvasItem(QgsMapCanvasItem):
    """An item that covers the canvas, and paints in its pixels."""

    def __init__(self, canvas: Any, z: float) -> None:
        self._box = QRectF()
        super().__init__(canvas)
        self.canvas = canvas
        self.setZValue(z)
        self.updatePosition()

    def updatePosition(self) -> None:
        size = self.canvas.mapSettings().outputSize()
        self.prepareGeometryChange()
        self._box = QRectF(0, 0, size.width(), size.height())
        self.update()

    def boundingRect(self) -> QRectF:
        return self._box

    def remove(self) -> None:
        self.canvas.scene().removeItem(self)


class Marks(CanvasItem):
    def __init__(self, canvas: Any) -> None:
        self.shown, self._ratio = Markings(), 1.0
        super().__init__(canvas, 90)

    def show_scene(self, scene: Markings) -> None:
        self.shown = scene
        self.update()

    def paint(self, painter: Any, *_: Any) -> None:
        scene, to_pixels = self.shown, screen_frame(self.canvas).to_pixels
        self._ratio = self.canvas.devicePixelRatioF()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_sheets(painter, {name: to_pixels(ring) for name, ring in scene.sheets.items()})
        self._paint_mask(painter, [to_pixels(ring) for ring in scene.mask])
        symbols.stroke(painter, symbols.line(to_pixels(scene.outline)), PURPLE)
        for x, y in self._in_view(to_pixels(scene.handles)).tolist():
            symbols.stroke(painter, symbols.square(x, y, 3), PURPLE, fill="white")
        for x, y in self._in_view(to_pixels(scene.suggested)).tolist():
            symbols.stroke(painter, symbols.circle(x, y, 14), PURPLE, style=Qt.PenStyle.DotLine)
            self._label(painter, x, y, tr("Next point"), PURPLE, 15)
        points = to_pixels(scene.points)
        if len(scene.predicted):
            self._paint_arrows(painter, points, to_pixels(scene.predicted))
        self._paint_points(painter, points)
        symbols.stroke(painter, symbols.line(to_pixels(scene.ellipse)), PURPLE, fill="#18a3218e")
        for x, y in self._in_view(to_pixels(scene.expected)).tolist():
            symbols.stroke(painter, symbols.cross(x, y, 0, 4), PURPLE, 1)
        for x, y in self._in_view(to_pixels(scene.begun)).tolist():
            symbols.stroke(painter, symbols.cross(x, y, 3, 13), PURPLE)

    def _inside(self, pixels: Array) -> Array:
        size = self._box.width(), self._box.height()
        return np.asarray(((pixels > -4) & (pixels < np.add(size, 4))).all(axis=1))

    def _in_view(self, pixels: Array) -> Array:
        return pixels[self._inside(pixels)]

    def _paint_sheets(self, painter: Any, rings: dict[str, Array]) -> None:
        for name, ring in rings.items():
            symbols.stroke(painter, symbols.line(ring), _NEIGHBOUR, 1)
            box, stamp = bounds_of(ring), symbols.label_stamp(name, _NEIGHBOUR, self._ratio)
            size = np.array([stamp.width(), stamp.height()]) / self._ratio
            if (size < box.size).all():
                painter.drawImage(QPointF(*(box.middle - size / 2)), stamp)

    def _paint_mask(self, painter: Any, rings: list[Array]) -> None:
        if rings:
            kept, everything = symbols.area(rings), QPainterPath()
            everything.addRect(self._box)
            painter.fillPath(everything.subtracted(kept), QColor(0, 0, 0, 110))
            symbols.stroke(painter, kept, PURPLE, 1)

    def _paint_points(self, painter: Any, pixels: Array) -> None:
        scene, rows = self.shown, np.flatnonzero(self._inside(pixels)).tolist()
        crowded, selection = len(rows) > _MOST_LABELS, set(scene.selection)
        for row in rows:
            (x, y), status = pixels[row].tolist(), scene.statuses[row]
            notable = row in selection or status in ("blunder", "doubtful")
            if row in selection:
                symbols.stroke(
                    painter, symbols.circle(x, y, RADIUS + 4), _SELECTED, 3, halo="#80000000"
                )
            stamp = symbols.point_stamp(status, crowded and not notable, self._ratio)
            painter.drawImage(QPointF(x - 2 * RADIUS, y - 2 * RADIUS), stamp)
            if notable or not crowded:
                self._label(painter, x, y, scene.labels[row], COLOURS[status], RADIUS + 2)

    def _paint_arrows(self, painter: Any, points: Array, predicted: Array) -> None:
        """Errors are lengthened so that the usual one shows. A blunder's is drawn to scale."""
        statuses, errors = np.array(self.shown.statuses), points - predicted
        known = np.isfinite(errors).all(axis=1)
        for row in np.flatnonzero(known & np.isin(statuses, ("blunder", "doubtful"))):
            if lengths(errors)[row] < 1e4:  # Qt would work out every dash
                symbols.stroke(
                    painter,
                    symbols.line(np.array([predicted[row], points[row]])),
                    COLOURS[statuses[row]],
                    1.2,
                    style=Qt.PenStyle.DashLine,
                )
        drawn = known & np.isin(statuses, ("used", "kept", "check"))
        usual = np.quantile(lengths(errors[drawn]), 0.9) if drawn.any() else 0
        if not usual > 1e-3:
            return
        rows = np.flatnonzero(drawn & self._inside(points))
        spacing = np.sqrt(self._box.width() * self._box.height() / max(len(rows), 1))
        factor = max(round_below(min(_USUAL_ARROW, spacing / 2) / usual), 1)
        for row in rows:
            symbols.stroke(
                painter,
                symbols.arrow(points[row], factor * errors[row]),
                COLOURS[statuses[row]],
                1.2,
            )
        if len(rows):
            legend = (
                tr("Error arrows × {:,.0f}").format(factor)
                if factor > 1
                else tr("Error arrows to scale")
            )
            self._label(painter, 0, self._box.height(), legend, "#303030", 8)

    def _label(self, painter: Any, x: float, y: float, text: str, colour: str, gap: float) -> None:
        """To the upper right of a mark, or wherever else it stays on the canvas."""
        stamp = symbols.label_stamp(text, colour, self._ratio)
        width, height = stamp.width() / self._ratio, stamp.height() / self._ratio
        left = x + gap if x + gap + width < self._box.width() else x - gap - width
        top = y - gap / 2 - height if y - gap / 2 - height > 0 else y + gap / 2
        painter.drawImage(QPointF(left, top), stamp)
