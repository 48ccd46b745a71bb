"""Drawing the mask on the image, and dragging its corners."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.arrays import Array
from ..base.errors import RbncError
from ..coordinates.mask import Mask
from ..coordinates.mask_input import as_mask
from ..translation import tr
from . import edits
from .session import Session
from .view import CanvasView


class Outlining(QObject):
    """A new ring on the mask cuts a piece out of it, and one beside it adds a part."""

    changed = pyqtSignal()
    refused = pyqtSignal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.corners: list[Array] = []
        self.pointer: Array | None = None
        self.dragged: Mask | None = None  # the mask as it is during a drag

    def handles(self, view: CanvasView) -> Array:
        mask = self._session.points.frame.mask
        if self.corners:
            return np.array(self.corners[:1])
        return mask.vertices if mask else np.empty((0, 2))

    def click(self, view: CanvasView, position: Array, handle: int | None) -> None:
        if handle is None and np.isfinite(position).all():
            self.corners.append(position)
            self.changed.emit()
        elif self.corners:
            self.finish()

    def hover(self, view: CanvasView, position: Array) -> None:
        self.pointer = position
        if self.corners:
            self.changed.emit()

    def drag(self, view: CanvasView, handle: int, position: Array) -> None:
        mask = self._session.points.frame.mask
        if mask and not self.corners and np.isfinite(position).all():
            corner = mask.vertices[handle]
            self.dragged = mask.mapped(
                lambda ring: np.where((ring == corner).all(axis=1)[:, None], position, ring)
            )
            self.changed.emit()

    def drop(self, view: CanvasView, handle: int, position: Array) -> None:
        self.drag(view, handle, position)
        if mask := self.dragged:
            self.cancel()
            self._try(tr("Move a corner of the mask"), partial(Mask.of, mask.polygons))

    def right_click(self, view: CanvasView, handle: int | None, place: Any) -> None:
        self.finish()

    def finish(self) -> None:
        corners, mask = self.corners, self._session.points.frame.mask
        self.cancel()
        if len(corners) >= 3:
            self._try(tr("Draw the mask"), partial(Mask.of_rings, [corners], mask))

    def _try(self, title: str, make: Callable[[], Mask]) -> None:
        try:
            self.set_mask(title, make())
        except RbncError as error:
            self.refused.emit(str(error))

    def take_back(self) -> None:
        """The last corner."""
        del self.corners[-1:]
        self.changed.emit()

    def cancel(self) -> None:
        self.corners, self.dragged = [], None
        self.changed.emit()

    def set_mask(self, title: str, mask: Mask | None) -> None:
        points = self._session.points
        try:
            self._session.change(title, edits.masked(points, mask and as_mask(mask, points.frame)))
        except RbncError:
            self.refused.emit(tr("That outline lies outside the image."))
