"""The folder's other placed sheets on the map: each one's outline, and the nearest as pictures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QObject, QTimer

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import grid_over
from ..coordinates.crs import to_wkt
from ..coordinates.mask import Mask
from ..model.model import Model
from ..sheet.sheet import Sheet
from .folder import Folder
from .marks import Markings, Marks
from .opening import layer_source, raster_layer
from .placing import between, mask_rings
from .preview import Preview
from .source import Source
from .view import screen_frame

_MOST_PICTURES = 8
_PAUSE = 150  # ms after the last change of the view or of the folder
_AROUND = grid_over((-12, -12, 12, 12), 5, 5)  # pixels: a tie is picked on a sheet's very edge


@dataclass(frozen=True, eq=False)
class Neighbour:
    sheet: Sheet
    model: Model
    to_canvas: Mapping  # from its targets
    from_canvas: Mapping

    @cached_property
    def area(self) -> Mask:
        frame = self.model.frame
        return frame.mask or Mask.of([[(frame.bounds or self.model.bounds).ring]])

    @cached_property
    def outline(self) -> Array:
        """On the canvas."""
        ring = self.area.densified(self.area.bounds.size.max() / 8).rings[0]
        return self.to_canvas(self.model.forward(np.vstack([ring, ring[:1]])))


class Neighbours(QObject):
    def __init__(self, canvas: Any, folder: Folder) -> None:
        super().__init__(folder)
        self._canvas, self._folder = canvas, folder
        self._marks: Marks | None = None  # only while there are neighbours
        self._placed: dict[Model, Neighbour] = {}
        self.pictures: dict[Neighbour, Preview] = {}
        self._opacity = 1.0
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE, timeout=self._refresh)
        folder.changed.connect(self._schedule)
        canvas.extentsChanged.connect(self._schedule)
        canvas.destinationCrsChanged.connect(self._take_crs)

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or any(each.busy for each in self.pictures.values())

    def set_opacity(self, opacity: float) -> None:
        self._opacity = opacity
        if self._marks is not None:
            self._marks.setVisible(opacity > 0)
        for picture in self.pictures.values():
            picture.set_opacity(opacity)

    def under(self, place: Array) -> Neighbour | None:
        """The one whose picture is at, or just beside, a position on the canvas."""
        screen = screen_frame(self._canvas)
        around = screen.from_pixels(screen.to_pixels(place[None]) + _AROUND)
        hits = {
            each: each.area.contains(each.model.inverse(each.from_canvas(around))).sum()
            for each in self.pictures
        }
        return max(hits, key=hits.__getitem__) if any(hits.values()) else None

    def close(self) -> None:
        self._canvas.extentsChanged.disconnect(self._schedule)
        self._canvas.destinationCrsChanged.disconnect(self._take_crs)
        self._folder.changed.disconnect(self._schedule)
        self._soon.stop()
        self._show_pictures([])
        self._show_outlines([])

    def _schedule(self) -> None:
        if (self._placed or self._folder.members) and not self._soon.isActive():
            self._soon.start()

    def _take_crs(self) -> None:
        self._placed = {}
        self._refresh()

    def _refresh(self) -> None:
        shown = self._canvas.mapSettings().destinationCrs()
        crs, known, self._placed = to_wkt(shown) if shown.isValid() else None, self._placed, {}
        for member in self._folder.members:
            model, sheet = member.outcome.model, member.sheet
            if model and sheet and not self._folder.is_in_hand(member):
                self._placed[model] = known.get(model) or Neighbour(
                    sheet, model, *between(model.crs, crs)
                )
        placed = [each for each in self._placed.values() if np.isfinite(each.outline).all()]
        self._show_outlines(placed)
        self._show_pictures(self._in_view(placed)[:_MOST_PICTURES])

    def _show_outlines(self, placed: list[Neighbour]) -> None:
        if placed:
            self._marks = marks = self._marks or Marks(self._canvas)
            marks.show_scene(Markings(sheets={each.sheet.stem: each.outline for each in placed}))
            marks.setVisible(self._opacity > 0)
        elif self._marks is not None:
            self._marks.remove()
            self._marks = None

    def _in_view(self, placed: list[Neighbour]) -> list[Neighbour]:
        """The nearest to its middle first."""
        screen, distances = screen_frame(self._canvas), {}
        for each in placed:
            shares = screen.to_pixels(each.outline) / screen.size
            if (shares.max(axis=0) > 0).all() and (shares.min(axis=0) < 1).all():
                distances[each] = float(lengths(shares - 0.5).min())
        return sorted(distances, key=distances.__getitem__)

    def _show_pictures(self, wanted: list[Neighbour]) -> None:
        for gone in self.pictures.keys() - wanted:
            self.pictures.pop(gone).close()
        for each in wanted:
            if each not in self.pictures and (picture := self._picture(each)):
                self.pictures[each] = picture
                picture.set_opacity(self._opacity)

    def _picture(self, neighbour: Neighbour) -> Preview | None:
        """Through a layer of its own, which is not in the project."""
        if not (layer := raster_layer(layer_source(neighbour.sheet.image))).isValid():
            return None
        source, model = replace(Source.of(layer), sheet=neighbour.sheet), neighbour.model
        picture = Preview(self._canvas, source, beneath=True)
        picture.place(
            lambda xy: neighbour.to_canvas(model.forward(source.view.to_source(xy))),
            mask_rings(source, model.points),
        )
        return picture
