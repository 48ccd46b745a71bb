"""Ties between the map in hand and its neighbours.

A tie is a control point named "tie 3", whose target is where the neighbour puts that place. The
folder's table of ties has its mark on both sheets, and an adjustment takes that in its stead.
"""

from __future__ import annotations

from itertools import count
from pathlib import Path

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import in_crs
from ..model.model import Model
from ..series.ties import PICKED_TIES, TIE_PREFIX, read_ties, ties_text
from ..sheet.backups import digest_of, replace_file
from ..translation import tr
from . import edits
from .editing import Editing
from .folder import Folder
from .neighbours import Neighbours

Table = dict[str, dict[str, tuple[float, float]]]
_STAYED = 0.01  # pixels on the neighbour


class Tying:
    def __init__(
        self, editing: Editing, folder: Folder, neighbours: Neighbours, feedback: Feedback
    ) -> None:
        self._editing, self._folder, self._neighbours = editing, folder, neighbours
        self._feedback, self._own_name = feedback, editing.source.sheet.name
        self._others: dict[str, str] = {}  # each tie's neighbour; kept, since Undo may need it
        self._marks: dict[str, tuple[float, float]] = {}  # on that neighbour
        self._targets: dict[str, list[float]] = {}  # from which those marks were last taken
        if any(name.startswith(TIE_PREFIX) for name in editing.session.points.ids):
            try:
                self._follow_neighbours()
            except RbncError as error:
                feedback.warn(str(error))
        editing.session.changed.connect(self._save)

    def name_new(self, target: Array) -> str:
        """The id for a new tie at this target. Raises if no neighbour is there."""
        if not (neighbour := self._neighbours.under(self._editing.map.to_canvas(target[None])[0])):
            raise RbncError(tr("A tie ends on a neighbour, and none lies at that place."))
        taken = {*self._table(), *self._others, *self._rows()}
        tie = next(name for name in map(str, count(1)) if name not in taken)
        self._others[tie] = neighbour.sheet.name
        return f"{TIE_PREFIX}{tie}"

    def _rows(self) -> dict[str, int]:
        """The session's row of each tie."""
        ids = enumerate(self._editing.session.points.ids)
        return {name[len(TIE_PREFIX) :]: row for row, name in ids if name.startswith(TIE_PREFIX)}

    @property
    def _file(self) -> Path:
        return self._editing.source.sheet.path.with_name(PICKED_TIES)

    def _table(self) -> Table:
        return read_ties(self._file) if self._file.is_file() else {}

    def _model(self, name: str) -> Model | None:
        for member in self._folder.members:
            if name.startswith(member.path.name):
                self._folder.read_now(member.path)
        found = (member.outcome.model for member in self._folder.members if member.name == name)
        return next(found, None)

    def _follow_neighbours(self) -> None:
        """They may have been placed anew since the ties were picked."""
        session, table = self._editing.session, self._table()
        points = session.points
        self._folder.wake()
        for tie, row in self._rows().items():
            marks = table.get(tie, {})
            if self._own_name not in marks or len(marks) != 2:
                continue
            (other,) = marks.keys() - {self._own_name}
            self._others[tie], self._marks[tie] = other, marks[other]
            if (model := self._model(other)) and self._mark(tie, row) != marks[other]:
                target = in_crs(model.forward([marks[other]]), model.crs, points.crs)
                if np.isfinite(target).all():
                    points = edits.changed(points, "target", [row], target[0])
        if points is not session.points:
            session.change(tr("Move the ties with the neighbours"), points)
        rows = self._rows()
        self._targets = {tie: points.target[rows[tie]].tolist() for tie in self._marks}

    def _mark(self, tie: str, row: int) -> tuple[float, float] | None:
        """On the neighbour, under the point's target."""
        points, earlier = self._editing.session.points, self._marks.get(tie)
        target = points.target[row].tolist()
        if target == self._targets.get(tie) or (model := self._model(self._others[tie])) is None:
            return earlier
        x, y = mark = model.inverse(in_crs(points.target[[row]], points.crs, model.crs))[0].tolist()
        reach = _STAYED * (model.frame.pixel_size or 1)
        if not np.isfinite(mark).all() or (earlier and np.allclose(mark, earlier, 0, reach)):
            return earlier
        return x, y

    def _save(self) -> None:
        if not self._others:
            return
        points = self._editing.session.points
        try:
            before = self._table()
            table = {tie: marks for tie, marks in before.items() if tie not in self._others}
            for tie, row in self._rows().items():
                if tie in self._others and (mark := self._mark(tie, row)):
                    x, y = points.source[row].tolist()
                    table[tie] = {self._own_name: (x, y), self._others[tie]: mark}
                    self._marks[tie], self._targets[tie] = mark, points.target[row].tolist()
            as_we_write = self._file.is_file() and self._file.read_bytes() == _bytes(before)
            if table != before:
                replace_file(self._file, ties_text(table), digest_of(self._file) * as_we_write)
        except RbncError as error:
            self._feedback.warn(str(error))


def _bytes(table: Table) -> bytes:
    return ties_text(table).encode("utf-8", "replace")
