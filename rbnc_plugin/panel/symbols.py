"""The shapes, colours and lettering of what is drawn over a canvas. Sizes are in pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QPointF, Qt
from qgis.PyQt.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen, QPolygonF

from ..base.arrays import Array

BLUE, GREEN, RED, GREY, PURPLE = "#0072b2", "#009e73", "#d7301f", "#8c8c8c", "#a3218e"
COLOURS = {
    "used": BLUE,
    "kept": BLUE,
    "check": GREEN,
    "blunder": RED,
    "disabled": GREY,
    "doubtful": "#c96a00",
}
RADIUS = 6.0


@lru_cache(64)
def point_stamp(status: str, small: bool, ratio: float) -> QImage:
    """A point's symbol as a square picture, which is far quicker to copy than to draw."""
    side = 4 * RADIUS
    image, painter = _blank(side, side, ratio)
    stroke(
        painter,
        symbol(status, side / 2, side / 2, RADIUS / 2 if small else RADIUS),
        COLOURS[status],
    )
    if not small:
        stroke(painter, circle(side / 2, side / 2, 0.4), COLOURS[status], 1)
    painter.end()
    return image


@lru_cache(512)
def label_stamp(text: str, colour: str, ratio: float) -> QImage:
    """Bold text with a halo."""
    font, path = QFont(), QPainterPath()
    font.setBold(True)
    path.addText(0, 0, font, text)
    box = path.boundingRect().adjusted(-2, -2, 2, 2)
    image, painter = _blank(box.width(), box.height(), ratio)
    painter.translate(-box.topLeft())
    painter.strokePath(path, pen("#e6ffffff", 3.5))
    painter.fillPath(path, QColor(colour))
    painter.end()
    return image


def _blank(width: float, height: float, ratio: float) -> tuple[QImage, QPainter]:
    size = math.ceil(width * ratio), math.ceil(height * ratio)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    image.setDevicePixelRatio(ratio)
    painter = QPainter(image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return image, painter


def symbol(status: str, x: float, y: float, radius: float) -> Any:
    """Each status has its own shape too, for those who cannot tell the colours apart."""
    if status == "check":
        return square(x, y, 0.9 * radius)
    if status in ("blunder", "doubtful"):
        diamond = np.array([[0, -1], [1, 0], [0, 1], [-1, 0], [0, -1]])
        return line(1.3 * radius * diamond + (x, y))
    if status == "disabled":
        triangle = np.array([[0, -1.2], [1.05, 0.65], [-1.05, 0.65], [0, -1.2]])
        return line(radius * triangle + (x, y))
    path = circle(x, y, radius)
    if status == "kept":
        path.addPath(circle(x, y, radius / 2))
    return path


def area(rings: Sequence[Array]) -> Any:
    """The inside of a mask's rings, each of which either stands apart or is a hole."""
    path = QPainterPath()
    for ring in rings:
        path.addPath(line(np.vstack([ring, ring[:1]])))
    return path


def pen(colour: str, width: float, style: Any = Qt.PenStyle.SolidLine) -> Any:
    return QPen(QColor(colour), width, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)


def stroke(
    painter: Any,
    path: Any,
    colour: str,
    width: float = 1.8,
    *,
    style: Any = Qt.PenStyle.SolidLine,
    fill: str = "",
    halo: str = "#d9ffffff",
) -> None:
    """With a halo, so that it shows on any map."""
    painter.strokePath(path, pen(halo, width + 2))
    if fill:
        painter.fillPath(path, QColor(fill))
    painter.strokePath(path, pen(colour, width, style))


def line(pixels: Array) -> Any:
    path, finite = QPainterPath(), pixels[np.isfinite(pixels).all(axis=1)]
    path.addPolygon(QPolygonF([QPointF(x, y) for x, y in finite.tolist()]))
    return path


def circle(x: float, y: float, radius: float) -> Any:
    path = QPainterPath()
    path.addEllipse(QPointF(x, y), radius, radius)
    return path


def square(x: float, y: float, half: float) -> Any:
    path = QPainterPath()
    path.addRect(x - half, y - half, 2 * half, 2 * half)
    return path


def cross(x: float, y: float, inner: float, outer: float) -> Any:
    path = QPainterPath()
    for across, down in (1, 0), (0, 1), (-1, 0), (0, -1):
        path.moveTo(x + inner * across, y + inner * down)
        path.lineTo(x + outer * across, y + outer * down)
    return path


def arrow(start: Array, shaft: Array) -> Any:
    length = float(np.hypot(*shaft))
    if length <= RADIUS:
        return QPainterPath()
    along, tip = shaft / length, start + shaft
    back, aside = tip - 5 * along, 2.5 * along[::-1] * (1, -1)
    return line(np.array([start + RADIUS * along, tip, back + aside, tip, back - aside]))
