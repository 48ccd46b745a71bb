"""One of the two canvases: the image in the panel, or the map. Each shows one end of a point."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsPointXY, QgsRectangle

from ..base.arrays import Array, Mapping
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

    def zoom_to(self, positions: Array) -> None:
        shown = self.to_canvas(positions)
        if len(shown := shown[np.isfinite(shown).all(axis=1)]):
            box = QgsRectangle(*bounds_of(shown))
            box.scale(1.1)
            self.canvas.setExtent(box)
            self.canvas.refresh()
