"""Making, moving and selecting points with the mouse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..assess.suggest import Prediction, predict_source, predict_target
from ..base.arrays import Array
from ..base.errors import RbncError
from ..coordinates.crs import to_wkt
from ..model.points import ControlPoints
from ..translation import tr
from . import edits
from .fitter import Fitter
from .placing import Placing
from .session import Session
from .source import Source
from .view import CanvasView


@dataclass(frozen=True, eq=False)
class Begun:
    """The first click of a new point."""

    end: str  # "source" or "target"
    position: Array
    on_preview: bool = False


class Picking(QObject):
    changed = pyqtSignal()
    menu_wanted = pyqtSignal(object)  # at this place on the screen
    refused = pyqtSignal(str)

    def __init__(
        self, source: Source, session: Session, fitter: Fitter, placing: Placing, image: CanvasView
    ) -> None:
        super().__init__()
        self._source, self._session, self._fitter = source, session, fitter
        self._placing, self._image = placing, image
        self.begun: Begun | None = None
        self.expected: Prediction | None = None  # the other end
        self.dragged: ControlPoints | None = None  # the points as they are during a drag
        self.follow = True  # the other view jumps to where the other end is expected
        self.name_tie: Callable[[Array], str] | None = None  # by its target, while ties are picked
        fitter.fitted.connect(self._predict)  # for a click that came before the fit was done

    def handles(self, view: CanvasView) -> Array:
        return np.empty((0, 2)) if self.begun else getattr(self._session.points, view.end)

    def click(self, view: CanvasView, position: Array, handle: int | None) -> None:
        if handle is not None:
            self._session.select([handle])
        elif not self._allowed(view, position):
            return
        elif self.begun and (self.begun.end, view.end) == ("source", "target"):
            self._add(self.begun.position, position)
        elif self.begun and (self.begun.end, view.end) == ("target", "source"):
            self._add(position, self.begun.position)
        elif view.end == "target" and self.name_tie:
            self._begin(Begun("target", position))
        elif view.end == "target" and (source := self._placing.source_under(position)) is not None:
            self._begin(Begun("source", source, on_preview=True))
        else:
            self._begin(Begun(view.end, position))

    def finish_at(self, target: Array, crs: str | None) -> None:
        """Complete a point that was begun on the image with a target in any CRS."""
        if self.begun and self.begun.end == "source":
            self._add(self.begun.position, target, crs)

    def hover(self, view: CanvasView, position: Array) -> None:
        pass

    def drag(self, view: CanvasView, handle: int, position: Array) -> None:
        self.dragged = edits.changed(self._session.points, view.end, [handle], position)
        self._session.select([handle])
        self.changed.emit()

    def drop(self, view: CanvasView, handle: int, position: Array) -> None:
        self.cancel()
        self.move(view, handle, position)

    def move(self, view: CanvasView, row: int, position: Array, run: object = None) -> None:
        if self._allowed(view, position):
            points = edits.changed(self._session.points, view.end, [row], position)
            self._session.change(tr("Move point {}").format(points.ids[row]), points, [row], run)

    def nudge(self, view: CanvasView, across: int, down: int) -> None:
        """Move the selected point's end in this view by so many of the screen's pixels."""
        (row,) = self._session.selection
        pixels = view.pixels(getattr(self._session.points, view.end)[[row]])
        moved = view.at_pixels(pixels + np.array([across, down]))[0]
        self.move(view, row, moved, run=(view.end, row))

    def right_click(self, view: CanvasView, handle: int | None, place: Any) -> None:
        if handle is None:
            self.cancel()
            return
        if handle not in self._session.selection:
            self._session.select([handle])
        self.menu_wanted.emit(place)

    def cancel(self) -> None:
        self.begun = self.expected = self.dragged = None
        self.changed.emit()

    def _allowed(self, view: CanvasView, position: Array) -> bool:
        if view.end == "source" and not self._source.holds(position):
            self.refused.emit(tr("That place lies outside the image."))
        elif not np.isfinite(position).all():
            self.refused.emit(tr("That place has no coordinates in the points' CRS."))
        else:
            return True
        return False

    def _begin(self, begun: Begun) -> None:
        self.begun, self.expected = begun, None
        self._session.select([])
        self._predict()
        self.changed.emit()

    def _predict(self) -> None:
        begun, model = self.begun, self._fitter.outcome.model
        if begun is None or self._fitter.fitting:
            return
        if model is None:
            self._go_to_own_place(begun)
            return
        predict = predict_target if begun.end == "source" else predict_source
        self.expected = expected = predict(model, begun.position)
        if self.follow and begun.on_preview:
            self._image.centre_on(begun.position, np.empty((0, 2)))
        elif self.follow and expected and begun.end == "source":
            self._placing.view.centre_on(expected.position, expected.ellipse)
        elif self.follow and expected and self._source.holds(expected.position):
            self._image.centre_on(expected.position, expected.ellipse)
        self.changed.emit()

    def _go_to_own_place(self, begun: Begun) -> None:
        target = self._placing.own_target(begun.position[None])
        if self.follow and begun.end == "source" and not begun.on_preview and target is not None:
            self._placing.view.centre_on(target[0], np.empty((0, 2)))

    def _add(self, source: Array, target: Array, crs: str | None = None) -> None:
        new = ControlPoints.of([source], [target])
        points = edits.joined(
            self._session.points, replace(new, crs=to_wkt(crs) or self._placing.crs)
        )
        if not np.isfinite(points.target).all():
            self.refused.emit(tr("That place has no coordinates in the points' CRS."))
            return
        if self.name_tie and crs is None:
            try:
                points = replace(points, ids=(*points.ids[:-1], self.name_tie(target)))
            except RbncError as error:
                self.refused.emit(str(error))
                return
        state = self._session.state
        state = replace(state, points=points, typing_crs=crs or state.typing_crs)
        self._session.change(tr("Add point {}").format(points.ids[-1]), state, [len(points) - 1])
