"""Where a session lasts: in the sheet's .points file and mask, with copies in the project."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.mask import Mask
from ..engine.settings import Settings
from ..gcps.file import GcpFile
from ..gcps.formats import qgis as points_format
from ..gcps.formats.qgis import Notes
from ..model.points import ControlPoints
from ..sheet.backups import digest_of, replace_file
from ..sheet.mask_file import mask_in, mask_text
from ..sheet.reading import read_gcps
from ..translation import tr
from . import edits
from .project import Memory, memory_of
from .session import State
from .source import Source

Content = TypeVar("Content")


class _Kept(Generic[Content]):
    """One of the sheet's files, and the project's copy. `read` gives None for an empty one."""

    def __init__(
        self,
        kind: str,
        path: Path | None,
        read: Callable[[Path], Content | None],
        memory: Memory,
        feedback: Feedback,
    ) -> None:
        self.kind, self.path = kind, path
        self._read, self._memory, self._feedback = read, memory, feedback
        self._seen = digest_of(path)

    @property
    def problem(self) -> str:
        """Why it is in the project alone; empty if it is not."""
        return str(self._memory.recall(f"{self.kind}_problem"))

    @property
    def changed_outside(self) -> bool:
        return digest_of(self.path) != self._seen

    @property
    def is_as_copied(self) -> bool:
        """Whether the file is still the one that the project's copy was made from."""
        return bool(self._seen) and self._seen == self._memory.recall(f"{self.kind}_copied")

    def from_file(self) -> Content | None:
        self._seen = digest_of(self.path)
        try:
            return self._read(self.path) if self.path and self.path.is_file() else None
        except RbncError as error:
            self._failed(error)
            return None

    def from_project(self) -> Content | None:
        """A copy that does not fit the image is set aside, and tried again the next time."""
        latest, unread = self._memory.recall(self.kind), self._memory.recall(f"{self.kind}_unread")
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.path.name if self.path else f"project.{self.kind}")
            for text in filter(None, (latest, *unread)):
                copy.write_bytes(text.encode())
                try:
                    return self._read(copy)
                except RbncError as error:
                    if text == latest:
                        self._failed(error)
                        aside = list(dict.fromkeys([latest, *unread]))
                        self._memory.remember(**{f"{self.kind}_unread": aside})
        return None

    def copy(self, text: str | None) -> None:
        self._memory.remember(**{self.kind: text or "", f"{self.kind}_copied": self._seen})

    def save(self, text: str | None) -> None:
        """None removes the file. What the panel did not write itself is kept as a backup."""
        problem, own = "", f"{self.kind}_digest"
        try:
            if self.path is None:
                raise RbncError(tr("The layer has no folder of its own."))
            backup = replace_file(self.path, text, self._memory.recall(own))
        except RbncError as error:
            problem = str(error)
        else:
            self._seen = digest_of(self.path)
            self._memory.remember(**{own: self._seen})
            if backup:
                self._feedback.info(tr("The earlier file is kept as {}.").format(backup.name))
        self._memory.remember(**{f"{self.kind}_problem": problem})
        self.copy(text)

    def _failed(self, error: RbncError) -> None:
        self._feedback.warn(str(error))
        self._memory.remember(**{f"{self.kind}_digest": ""})  # so that it gets a backup


class Store:
    """A file counts before the project's copy, since another program may have changed it.

    The copy of the points counts where the file could not be written, or has lost them.
    """

    def __init__(self, source: Source, feedback: Feedback) -> None:
        self._source, self._sheet, self._feedback = source, source.sheet, feedback
        self.memory = memory = memory_of(source)
        if isinstance(polygons := memory.recall("mask"), list):  # as 0.2.0 kept it
            memory.remember(mask=json.dumps({"type": "MultiPolygon", "coordinates": polygons}))
        mask_file = self._sheet.mask_file if source.is_raster else None
        self._points = _Kept("points", self._sheet.points_file, self._read_own, memory, feedback)
        self._mask = _Kept("mask", mask_file, lambda p: mask_in(p, source.frame), memory, feedback)
        self._saved_text = ""  # the points that need no writing
        self._saved_mask: Mask | None = None

    @property
    def problem(self) -> str:
        """Why the points or the mask are in the project alone; empty if they are not."""
        return self._points.problem or self._mask.problem

    def load(self) -> State:
        settings = Settings(**self.memory.recall("settings") or {})
        state = State(edits.no_points(self._source.frame), settings, self.memory.recall("dem"))
        found, in_file = self._load_points()
        state = _with_points(state, *found) if found else state
        self._saved_text = self._text(state) if in_file or not found else ""
        if found and in_file:
            self._points.copy(self._saved_text)
        self._saved_mask = (
            self._mask.from_project() if self._mask.problem else self._mask.from_file()
        )
        if self._saved_mask or self._mask.problem:  # or else the one that some formats carry
            state = replace(state, points=edits.masked(state.points, self._saved_mask))
        return state

    def reloaded(self, state: State) -> State | None:
        """`state` with what has since been saved in the files by others; None if nothing has."""
        new, mask = state, state.points.frame.mask
        if self._points.changed_outside and (found := self._points.from_file()):
            new = _with_points(state, *found)
            self._saved_text = self._text(new)
            self._points.copy(self._saved_text)
        if self._mask.changed_outside:
            self._saved_mask = self._mask.from_file()
            mask = self._saved_mask or (mask if self._sheet.has_mask else None)
        if new is state and mask is state.points.frame.mask:
            return None
        return replace(new, points=edits.masked(new.points, mask))

    def read(self, path: Path | str) -> ControlPoints:
        """The points in any file that holds some, in the layer's frame."""
        picked_on = self._sheet if self._source.is_raster else self._source.frame
        return self._as_ours(read_gcps(path, picked_on, feedback=self._feedback))

    def save(self, state: State) -> None:
        text, mask = self._text(state), state.points.frame.mask
        had_points = self.memory.recall("points") or self._sheet.points_source
        if text != self._saved_text and (len(state.points) or had_points):
            self._points.save(text)
            self._saved_text = "" if self._points.problem else text
        if mask is not self._saved_mask or self._mask.problem:
            self._saved_mask = mask
            self._mask.save(mask_text(mask, self._source.frame) if mask else None)
        self.memory.remember(settings=asdict(state.settings), dem=state.dem)

    def holds_mask(self, mask: Mask | None) -> bool:
        """Whether the algorithms will find just this mask beside the image."""
        only_map = not self._sheet.title and len(self._sheet.maps()) == 1
        in_step = mask is self._saved_mask and not (
            self._mask.problem or self._mask.changed_outside
        )
        return only_map and in_step and bool(mask) == self._sheet.has_mask

    def file_for_algorithms(self, state: State, folder: Path) -> Path:
        """The .points file if it holds just these points, and else a new one in `folder`."""
        path, text = self._points.path, self._text(state)
        with suppress(OSError):
            if path and path.read_bytes() == text.encode():
                return path
        (folder / "panel.points").write_bytes(text.encode())
        return folder / "panel.points"

    def _text(self, state: State) -> str:
        """The Georeferencer takes sources in the coordinates in which QGIS draws the layer."""
        points, settings = state.points, state.settings
        notes = Notes(
            geometry=settings.geometry, exact=bool(settings.exact), typing_crs=state.typing_crs
        )
        shown = self._source.view.from_source(points.source)
        if self._source.frame.shown_warped and np.isfinite(shown).all():
            points, notes = replace(points, source=shown), replace(notes, warped=True)
        return points_format.write(points, notes)

    def _load_points(self) -> tuple[tuple[ControlPoints, Notes] | None, bool]:
        """The points, if any, and whether the sheet's own file holds them."""
        kept = self._points
        # Of a file that says nothing of its image, the copy knows the pixels.
        if self.memory.recall("points") and (kept.problem or kept.is_as_copied):
            return kept.from_project(), not kept.problem
        if found := kept.from_file():
            return found, True
        if found := kept.from_project():
            message = tr("No file gives this map's points, so the project's copy of {} is used.")
            self._feedback.warn(message.format(len(found[0])))
        elif not (kept.path and kept.path.is_file()):  # another program's, or embedded ones
            try:
                points = self._sheet.saved_points(GcpFile(feedback=self._feedback))
                found = (self._as_ours(points), Notes()) if len(points) else None
            except RbncError as error:
                self._feedback.warn(str(error))
        return found, False

    def _read_own(self, path: Path) -> tuple[ControlPoints, Notes] | None:
        file = GcpFile(str(path), feedback=self._feedback)
        if points_format.holds_no_rows(file):
            return None
        return self._as_ours(self._sheet.own_points_in(file)), Notes.in_file(file)

    def _as_ours(self, points: ControlPoints) -> ControlPoints:
        points = replace(points, georeferencer_ids=None)  # our table shows the points' own ids
        return points if self._source.is_raster else replace(points, frame=self._source.frame)


def _with_points(state: State, points: ControlPoints, notes: Notes) -> State:
    """And with the options that were saved with them, if any were."""
    if notes != Notes():
        settings = replace(state.settings, geometry=notes.geometry, exact=notes.exact)
        state = replace(state, settings=settings, typing_crs=notes.typing_crs)
    return replace(state, points=points)
