"""A window on the manual, which ships with the plugin."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QImage, QTextCursor, QTextTable
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QVBoxLayout, QWidget

from ..translation import tr

_DOCS = Path(__file__).resolve().parents[2] / "docs"
PANEL_PAGE = (_DOCS / "panel.md").as_uri()
_PICTURE_WIDTH = 780


class _Manual(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openExternalLinks=True)
        self.document().setDocumentMargin(12)
        self.sourceChanged.connect(self._add_space)
        self.sourceChanged.connect(self._go_to_section)

    def loadResource(self, kind: int, name: QUrl) -> Any:
        """Pictures are shrunk to fit the window."""
        if not name.path().endswith(".png"):
            return super().loadResource(kind, name)
        picture, ratio = QImage(str(_DOCS / "images" / name.fileName())), self.devicePixelRatioF()
        width = min(picture.width(), round(_PICTURE_WIDTH * ratio))
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(ratio)
        return picture

    def _add_space(self) -> None:
        """Qt sets Markdown's tables without padding, and hard against the next heading."""
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()  # one layout for all
        for table in self.document().rootFrame().childFrames():
            if isinstance(table, QTextTable):
                style = table.format()
                style.setBorderCollapse(True)
                style.setCellSpacing(0)
                style.setCellPadding(4)
                style.setBottomMargin(16)
                table.setFormat(style)
        cursor.endEditBlock()

    def _go_to_section(self, address: QUrl) -> None:
        """Qt gives the headings of Markdown no anchors. Links name them as GitHub does."""
        block = self.document().begin()
        while block.isValid() and address.hasFragment():
            anchor = re.sub(r"[^\w -]", "", block.text()).lower().replace(" ", "-")
            if block.blockFormat().headingLevel() and anchor == address.fragment():
                self.moveCursor(QTextCursor.MoveOperation.End)  # from below, it stops at the top
                self.setTextCursor(QTextCursor(block))
                return
            block = block.next()


def show_help(parent: QWidget, address: str = PANEL_PAGE) -> None:
    """Open the page at the file URL `address`, whose fragment may name a heading."""
    window = QDialog(parent, windowTitle=tr("RBNC Georeferencer: Help"))
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    browser = _Manual()
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close, rejected=window.close)
    back = buttons.addButton(tr("Back"), QDialogButtonBox.ButtonRole.ResetRole)
    back.setEnabled(False)
    back.clicked.connect(browser.backward)
    browser.backwardAvailable.connect(back.setEnabled)
    layout = QVBoxLayout(window)
    layout.addWidget(browser)
    layout.addWidget(buttons)
    window.resize(860, 700)
    window.show()
    browser.setSource(QUrl(address))  # once its width is known, and with it a heading's place
