"""Where a session lasts: in the .points file and the mask beside the layer, and in the project."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsProject

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.mask import Mask
from ..coordinates.mask_file import read_mask, save_mask
from ..engine.settings import Settings
from ..gcps.formats import qgis as points_format
from ..gcps.read import read_gcps
from ..gcps.sidecars import sidecar_of
from ..model.points import ControlPoints
from ..runtime.output import staged
from ..runtime.raster_names import raster_name
from ..translation import tr
from . import edits
from .session import State
from .source import Source


class Store:
    """The project has a record for each layer, which always holds a copy of the points.

    The copy counts where the file could not be written, or is gone. Otherwise the file does,
    since another program may have changed it.
    """

    def __init__(self, source: Source, feedback: Feedback) -> None:
        self._source, self._feedback = source, feedback
        self._record: dict[str, Any] = _records().get(source.layer.id(), {})
        self._written = ""  # the points that need no writing, as text
        self._mask: Mask | None = None  # the same for the mask

    @property
    def problem(self) -> str:
        """Why the points or the mask are in the project alone; empty if they are not."""
        return self.recall("points_problem") or self.recall("mask_problem")

    def recall(self, key: str) -> Any:
        return self._record.get(key, "")

    def remember(self, **values: Any) -> None:
        if any(self.recall(key) != value for key, value in values.items()):
            self._record.update(values)
            records = {**_records(), self._source.layer.id(): self._record}
            QgsProject.instance().writeEntry("rbnc", "layers", json.dumps(records))

    def load(self) -> State:
        points, mask = edits.no_points(self._source.frame), None
        try:
            points = self._load_points()
        except RbncError as error:
            self._feedback.warn(str(error))
        try:
            mask = self._load_mask()
        except RbncError as error:
            self._feedback.warn(str(error))
        own = self._source.points_file
        in_step = not self.recall("points_problem") and (not len(points) or (own and own.is_file()))
        self._written, self._mask = self._text(points) if in_step else "", mask
        if mask is None and not self.recall("mask_problem"):
            mask = points.frame.mask  # some formats carry one
        settings = Settings(**self.recall("settings") or {})
        return State(edits.masked(points, mask), settings, self.recall("dem"))

    def read(self, path: Path | str, **options: Any) -> ControlPoints:
        """The points in any file that holds some, tied to the layer."""
        layer, frame = self._source.layer, self._source.frame
        picked_on = raster_name(layer) if self._source.is_raster else frame
        points = read_gcps(path, picked_on, feedback=self._feedback, **options)
        points = replace(points, georeferencer_ids=None)  # our table shows the points' own ids
        return points if self._source.is_raster else replace(points, frame=frame)

    def save(self, state: State) -> None:
        points, text = state.points, self._text(state.points)
        if text != self._written:
            problem = _failure(self._write_points, text)
            self._written = "" if problem else text
            self.remember(points_problem=problem)
        if (mask := points.frame.mask) is not self._mask or self.recall("mask_problem"):
            self._mask = mask
            self.remember(mask_problem=_failure(self._write_mask, mask))
        polygons = mask.__geo_interface__["coordinates"] if mask else []
        self.remember(points=text, mask=polygons, settings=asdict(state.settings), dem=state.dem)

    def holds_mask(self, mask: Mask | None) -> bool:
        """Whether the algorithms will find just this mask beside the image."""
        return mask is self._mask and not self.recall("mask_problem")

    def file_for_algorithms(self, points: ControlPoints, folder: Path) -> Path:
        """The .points file if it holds just these points, and else a new one in `folder`."""
        path, text = self._source.points_file, self._text(points)
        with suppress(OSError):
            if path and path.read_bytes() == text.encode():
                return path
        (folder / "panel.points").write_bytes(text.encode())
        return folder / "panel.points"

    def _text(self, points: ControlPoints) -> str:
        """The Georeferencer takes sources in the coordinates in which QGIS draws the layer."""
        shown = self._source.view.from_source(points.source)
        return points_format.write(
            replace(points, source=shown) if np.isfinite(shown).all() else points
        )

    def _load_points(self) -> ControlPoints:
        source, own = self._source, self._source.points_file
        if not self.recall("points_problem") and own and own.is_file():
            return self._read_own(own)
        if text := self.recall("points"):
            with tempfile.TemporaryDirectory() as folder:
                (copy := Path(folder, "project.points")).write_bytes(text.encode())
                return self._read_own(copy)
        if source.file and not source.part and (sidecar := sidecar_of(source.file)):
            return self.read(sidecar)
        if source.frame.view_gcps is not None:
            return self.read(raster_name(source.layer))
        return edits.no_points(source.frame)

    def _read_own(self, path: Path) -> ControlPoints:
        """A file with headings and no rows is what remains when the last point is deleted."""
        with suppress(OSError):
            if path.read_bytes().strip().rpartition(b"\n")[2].startswith(b"mapX"):
                return edits.no_points(self._source.frame)
        return self.read(path)

    def _load_mask(self) -> Mask | None:
        if self.recall("mask_problem"):
            return Mask.of(polygons) if (polygons := self.recall("mask")) else None
        return read_mask(self._source.layer) if self._source.is_raster else None

    def _write_points(self, text: str) -> None:
        path = self._source.points_file
        if path is None:
            raise RbncError(tr("The layer has no folder of its own."))
        if path.is_file() and _digest(path.read_bytes()) != self.recall("digest"):
            self._back_up(path)
        with staged(path) as draft:
            draft.write_bytes(text.encode())
        self.remember(digest=_digest(text.encode()))

    def _back_up(self, path: Path) -> None:
        """No backup is ever replaced."""
        for number in count(1):
            backup = Path(f"{path}.bak" if number == 1 else f"{path}.{number}.bak")
            if not backup.exists():
                with staged(backup) as draft:
                    shutil.copyfile(path, draft)
                self._feedback.info(tr("The earlier points are kept in {}.").format(backup.name))
            if backup.is_file() and backup.read_bytes() == path.read_bytes():
                return

    def _write_mask(self, mask: Mask | None) -> None:
        save_mask(self._source.layer, mask)


def _records() -> dict[str, Any]:
    project = QgsProject.instance()
    records = json.loads(project.readEntry("rbnc", "layers", "{}")[0])
    return {key: record for key, record in records.items() if project.mapLayer(key) is not None}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _failure(write: Any, content: Any) -> str:
    """Why `write(content)` failed; empty if it did not."""
    try:
        write(content)
    except (RbncError, OSError) as error:
        return str(error)
    return ""
