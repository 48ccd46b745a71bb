"""The maps in the folder of the one in hand, each with the fit of its saved points."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..model.fitting import are_enough
from ..series.folder.listing import is_scan
from ..sheet.sheet import MASK, MODEL, POINTS, Sheet
from .background import Background
from .fitter import Outcome, outcome_of
from .results import is_named_as_result

Stamp = list[tuple[str, int]]


@dataclass(frozen=True, eq=False)
class Member:
    path: Path
    sheet: Sheet | None = None  # None until it is read, and if it cannot be
    point_count: int = 0
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def name(self) -> str:
        return self.sheet.name if self.sheet else self.path.name


class Folder(QObject):
    """Nothing is read before `wake`, since most folders are no series. Then a scan at a time."""

    changed = pyqtSignal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.in_hand: Sheet | None = None
        self._awake_in: Path | None = None
        self._scans: dict[Path, tuple[list[Member], Stamp | None]] = {}  # None: still to read
        self._reader = Background()

    @property
    def path(self) -> Path | None:
        sheet = self.in_hand
        return sheet.path.parent if sheet and os.path.isfile(sheet.path) else None

    @property
    def members(self) -> list[Member]:
        return [member for members, _stamp in self._scans.values() for member in members]

    @property
    def is_awake(self) -> bool:
        return self._awake_in is not None

    @property
    def busy(self) -> bool:
        return self._reader.busy

    def is_read(self, member: Member) -> bool:
        return self._scans[member.path][1] is not None

    def is_in_hand(self, member: Member) -> bool:
        return self.in_hand is not None and member.name == self.in_hand.name

    def follow(self, sheet: Sheet | None) -> None:
        """The map in hand. What has been read stays for as long as they come from one folder."""
        self.in_hand = sheet
        if self.is_awake and self.path == self._awake_in:
            self.wake()
        else:
            self._reader.cancel()
            self._awake_in, self._scans = None, {}
            self.changed.emit()

    def wake(self) -> None:
        """List the scans, and read those that are new or have changed."""
        if self.in_hand is None or (folder := self.path) is None:
            return
        self._awake_in, known, self._scans = folder, self._scans, {}
        paths = {self.in_hand.path, *folder.glob("[!.]*")}
        for path in sorted(paths, key=_as_people_count):
            if path in known or path == self.in_hand.path or _is_sheet(path):
                members, stamp = known.get(path, ([Member(path)], None))
                self._scans[path] = members, stamp if stamp == _stamp(members) else None
        self._read_next()

    def beside(self, step: int) -> Member | None:
        """The map so many places after the one in hand, if any. Unreadable scans do not count."""
        self.wake()
        if self.in_hand is None or not self._scans:
            return None
        self.read_now(self.in_hand.path)
        own = self.in_hand.path
        members = [m for m in self.members if m.sheet or m.path == own or not m.outcome.problem]
        here = [row for row, member in enumerate(members) if member.path == own]
        row = next((row for row in here if self.is_in_hand(members[row])), here[-1]) + step
        return members[row] if 0 <= row < len(members) else None

    def read_now(self, path: Path) -> None:
        if path in self._scans and self._scans[path][1] is None:
            self._accept(path, _read(path, Feedback().muted()))

    def close(self) -> None:
        self._reader.close()

    def _read_next(self) -> None:
        """The nearest in the list first: they are the likeliest neighbours."""
        paths = list(self._scans)
        here = paths.index(self.in_hand.path) if self.in_hand else 0
        waiting = [row for row, path in enumerate(paths) if self._scans[path][1] is None]
        if waiting:
            path = paths[min(waiting, key=lambda row: abs(row - here))]
            self._reader.start(partial(_read, path), partial(self._accept, path))
        else:
            self._reader.cancel()
        self.changed.emit()

    def _accept(self, path: Path, members: list[Member]) -> None:
        self._scans[path] = members, _stamp(members)
        self._read_next()


def _is_sheet(path: Path) -> bool:
    is_ours = path.name.endswith((POINTS, MASK, MODEL)) or is_named_as_result(path)
    return not is_ours and path.is_file() and is_scan(path)


def _as_people_count(path: Path) -> list[str | int]:
    """Sheet 9 comes before sheet 10."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _stamp(members: list[Member]) -> Stamp:
    """It changes with a scan, and with the points and masks of its maps."""
    files = {file for each in members for file in (each.sheet.inputs if each.sheet else ())}
    files.add(str(members[0].path))
    return [(file, os.stat(file).st_mtime_ns) for file in sorted(files) if os.path.isfile(file)]


def _read(path: Path, feedback: Feedback) -> list[Member]:
    try:
        sheets = Sheet.of(path).with_pages()
    except RbncError as error:
        return [Member(path, outcome=Outcome(problem=str(error)))]
    return [_fitted(path, sheet, feedback) for sheet in sheets]


def _fitted(path: Path, sheet: Sheet, feedback: Feedback) -> Member:
    try:
        points, settings = sheet.read_points(None, feedback), sheet.settings(None)
    except Cancelled:
        raise
    except RbncError as error:
        return Member(path, sheet, outcome=Outcome(problem=str(error)))
    if not are_enough(points, settings):
        return Member(path, sheet, len(points))
    return Member(path, sheet, len(points), outcome_of(points, settings, None, feedback))
