"""Putting another map in the panel: from a file, an address, or a step through the folder."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..translation import tr
from . import opening
from .addresses import ask_for_address
from .folder import Member


class Browsing:
    def __init__(self, panel: Any, feedback: Feedback) -> None:
        self._panel, self._feedback = panel, feedback
        self._in_passing = ""  # the id of the layer that was added by a step through the folder

    def open(self, source: str, title: str | None = None) -> None:
        with self._complaining():
            layer = opening.layer_in_project(source)
            self._panel.edit(opening.add_layer(source) if layer is None else layer, title)

    def open_file(self) -> None:
        with self._complaining():
            if source := opening.ask_for_file(self._panel):
                self.open(source)

    def open_address(self) -> None:
        with self._complaining(), tempfile.TemporaryDirectory() as folder:
            image, annotation = ask_for_address(self._panel)
            self.open(image)
            editing = self._panel.editing
            if annotation and editing and editing.source.sheet.image == image:
                (copy := Path(folder, "annotation.json")).write_text(annotation, "utf-8")
                editing.look_for_layer()
                editing.session.change(tr("Load points"), editing.store.read(copy, 1), [])

    def choose_map(self, title: str) -> None:
        """Another one on the scan in hand."""
        if self._panel.editing is None:
            return
        source = self._panel.editing.source
        with self._complaining():
            title = title and source.sheet.titled(title).title
            if title != source.sheet.title:
                self._panel.edit(source.layer, title)

    def step(self, step: int) -> None:
        if member := self._panel.folder.beside(step):
            self.go_to(member)
        elif step > 0:
            self._feedback.info(tr("This is the folder's last sheet."))
        else:
            self._feedback.info(tr("This is its first sheet."))

    def go_to(self, member: Member) -> None:
        """A layer that was added on the way is removed again, or a series would fill the legend."""
        panel = self._panel
        if panel.folder.is_in_hand(member):
            return
        sheet, passed = member.sheet, QgsProject.instance().mapLayer(self._in_passing)
        source = opening.layer_source(sheet.image) if sheet else str(member.path)
        is_new = opening.layer_in_project(source) is None
        unsaved = panel.editing and panel.editing.store.problem
        self.open(source, sheet.title if sheet else "")
        if panel.editing and (layer := panel.editing.source.layer) is not passed:
            self._in_passing = layer.id() if is_new and layer.source() == source else ""
            if passed is not None and not unsaved:
                QgsProject.instance().removeMapLayer(passed)
        panel.canvas.setFocus()

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            pass
        except RbncError as error:
            self._feedback.warn(str(error))
