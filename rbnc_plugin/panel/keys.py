"""The keyboard, in the panel and on the map while our tool has it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeySequence

from .actions import Actions
from .editing import Editing
from .prompt import Prompt

_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_STRIDE = 10  # pixels, with Shift


class Keys(QObject):
    """An event filter, since a canvas pans with the arrows and QGIS has its own Undo."""

    def __init__(self, actions: Actions, prompt: Prompt) -> None:
        super().__init__(actions)
        self._actions, self._prompt = actions, prompt
        self._editing: Editing | None = None

    def refresh(self, editing: Editing | None) -> None:
        self._editing = editing

    def eventFilter(self, widget: Any, event: Any) -> bool:
        kinds = QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress
        if event.type() not in kinds or (editing := self._editing) is None:
            return False
        if widget is editing.map.canvas and not editing.map_tool.isActive():
            return False
        if (command := self._command(editing, widget, event)) is None:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            command()
        return True

    def _command(self, editing: Editing, widget: Any, event: Any) -> Callable[[], object] | None:
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        name = QKeySequence(event.key() | int(getattr(held, "value", held))).toString()
        begun, outlining = editing.picking.begun, editing.outlining
        if name == "Esc":
            return partial(_escape, editing)
        if outlining.corners and name in ("Return", "Enter"):
            return outlining.finish
        if outlining.corners and name in ("Backspace", "Del", "Ctrl+Z"):
            return outlining.take_back
        if begun and name == "Ctrl+Z":
            return editing.picking.cancel
        views = [view for view in (editing.image, editing.map) if view.canvas is widget]
        if views and self._prompt.east.isVisible() and event.text() in set("0123456789-+"):
            return partial(self._prompt.start_typing, event.text())
        arrow = _ARROWS.get(name.removeprefix("Shift+"))
        if views and arrow and len(editing.session.selection) == 1 and not editing.drawing_mask:
            stride = _STRIDE if name.startswith("Shift+") else 1
            return partial(editing.picking.nudge, views[0], stride * arrow[0], stride * arrow[1])
        action = self._actions.keys.get("Del" if name == "Backspace" else name)
        if action is not None and (action.isEnabled() or name.startswith("Ctrl+")):
            return action.trigger if action.isEnabled() else lambda: None
        return None


def _escape(editing: Editing) -> None:
    if editing.control.doing:
        editing.cancel()
    elif editing.moving_by_hand:
        editing.move_by_hand(False)
    elif editing.outlining.corners:
        editing.outlining.cancel()
    elif editing.drawing_mask:
        editing.draw_mask(False)
    elif editing.picking.begun:
        editing.picking.cancel()
    else:
        editing.session.select([])
