"""The control that a scan carries: its frame, the corners of that, and its grid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.arrays import Array, lengths
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.mask import Mask
from ..margins.frame import mask_on
from ..margins.grid import grid_on
from ..margins.index import IndexEntry
from ..margins.placing import corner_points
from ..margins.scan import Scan
from ..margins.snapping import crossing_near
from ..model.points import ControlPoints
from ..translation import tr
from . import edits
from .background import Background
from .session import Session
from .source import Source
from .view import CanvasView


class SheetControl(QObject):
    """Each search is one step to undo."""

    changed = pyqtSignal()
    placed = pyqtSignal()  # the points were replaced

    def __init__(
        self, source: Source, session: Session, image: CanvasView, feedback: Feedback
    ) -> None:
        super().__init__()
        self._source, self._session, self._feedback = source, session, feedback
        self._image, self._search = image, Background()
        self._scan: Scan | None = None  # from the first search on
        self.doing = ""  # what the running search is for

    @property
    def corners(self) -> Array:
        """The mask's, if it is a frame."""
        mask = self._session.points.frame.mask
        return corners if mask and len(corners := mask.corners) == 4 else np.empty((0, 2))

    def snapped(self, position: Array, reach: float) -> Array | None:
        """The frame's corner or the printed crossing within `reach`, in source coordinates."""
        if (near := lengths((corners := self.corners) - position) < reach).any():
            return corners[near.argmax()]
        if (scan := self._scan) is None or not np.isfinite(position).all():
            return None
        pixel, size = scan.frame.to_pixels(position), scan.frame.pixel_size or 1
        crossing = crossing_near(scan, pixel, reach / size)
        return None if crossing is None else scan.frame.from_pixels(crossing)

    def find_frame(self) -> None:
        self._start(tr("Looking for the frame…"), mask_on, self._take_frame)

    def find_grid(self, crs: str | None) -> None:
        points = self._session.points
        self._start(
            tr("Looking for the grid…"),
            lambda scan, feedback: grid_on(scan, points, crs, None, feedback),
            partial(self._take_points, tr("Find the grid")),
        )

    def place_frame(self, entry: IndexEntry) -> None:
        """Put the frame's corners at those of a footprint. North is up in the view, if it fits."""
        frame, notes = self._session.points.frame, list[str]()
        if frame.mask:
            seen = round(-self._image.canvas.rotation() / 90) % 4
            corners = corner_points(frame.mask, entry, frame, Feedback(warn=notes.append), seen)
            self._take_points(tr("Place the frame"), corners, notes)

    def cancel(self) -> None:
        self._search.cancel()
        self._tell("")

    def close(self) -> None:
        self._search.close()

    def _start(
        self,
        doing: str,
        search: Callable[[Scan, Feedback], Any],
        take: Callable[[Any, list[str]], None],
    ) -> None:
        image, scan, log = self._source.sheet.image, self._scan, list[str]()

        def work(feedback: Feedback) -> tuple[Scan | None, Any]:
            read = scan
            try:
                read = read or Scan.read(image, feedback)
                return read, search(read, replace(feedback, info=log.append, warn=log.append))
            except Cancelled:
                raise
            except RbncError as error:
                log.append(str(error))
                return read, None

        def deliver(result: tuple[Scan | None, Any]) -> None:
            self._scan, found = result
            self._tell("")
            if found is None:
                self._feedback.warn(log[-1])
            else:
                take(found, log)

        self._search.start(work, deliver)
        self._tell(doing)

    def _tell(self, doing: str) -> None:
        self.doing = doing
        self.changed.emit()

    def _take_frame(self, mask: Mask, log: list[str]) -> None:
        self._session.change(tr("Find the map's frame"), edits.masked(self._session.points, mask))

    def _take_points(self, title: str, found: ControlPoints, log: list[str]) -> None:
        before = self._session.points
        points = edits.superseded(before, found)
        if disabled := len(points) - len(found):
            log = [*log, tr("Your {} earlier points are now disabled.").format(disabled)]
        self.placed.emit()
        self._session.change(title, points, [])
        if log:
            self._feedback.info(" ".join(log))
