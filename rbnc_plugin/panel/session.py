"""The points and choices for one layer, with their history. It knows of no widget."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..engine.settings import Settings
from ..model.points import ControlPoints


@dataclass(frozen=True, eq=False)
class State:
    """All that is saved and undone. The points carry the mask and the map's projection."""

    points: ControlPoints
    settings: Settings = field(default_factory=Settings)
    dem: str = ""  # a layer's id
    typing_crs: str | None = None  # in which a target was last typed


@dataclass(frozen=True)
class _Step:
    title: str
    state: State  # to go back, or forward, to
    selection: tuple[int, ...]


class Session(QObject):
    changed = pyqtSignal()
    selected = pyqtSignal()

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.selection: tuple[int, ...] = ()  # rows
        self._past: list[_Step] = []
        self._future: list[_Step] = []
        self._run: object = None

    @property
    def points(self) -> ControlPoints:
        return self.state.points

    @property
    def undo_title(self) -> str:
        """What `undo` would take back; empty if nothing."""
        return self._past[-1].title if self._past else ""

    @property
    def redo_title(self) -> str:
        return self._future[-1].title if self._future else ""

    def change(
        self,
        title: str,
        new: State | ControlPoints,
        select: Iterable[int] | None = None,
        run: object = None,
    ) -> None:
        """Take a step. Steps that follow each other with the same `run` are undone as one."""
        if run is None or run != self._run:
            self._past.append(_Step(title, self.state, self.selection))
        self._future.clear()
        state = new if isinstance(new, State) else replace(self.state, points=new)
        self._enter(state, self.selection if select is None else tuple(select))
        self._run = run

    def select(self, rows: Iterable[int]) -> None:
        if (rows := tuple(sorted(rows))) != self.selection:
            self.selection = rows
            self.selected.emit()

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, ahead: list[_Step], behind: list[_Step]) -> None:
        if ahead:
            step = ahead.pop()
            behind.append(_Step(step.title, self.state, self.selection))
            self._enter(step.state, step.selection)

    def _enter(self, state: State, selection: tuple[int, ...]) -> None:
        self.state, self.selection, self._run = state, selection, None
        self.changed.emit()
        self.selected.emit()
