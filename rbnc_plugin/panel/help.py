"""The panel's page of the manual, which ships with the plugin."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import QDialog, QTextBrowser, QVBoxLayout, QWidget

from .text import tr

PAGE = Path(__file__).parents[2] / "docs" / "panel.md"


def show_help(parent: QWidget) -> None:
    window = QDialog(parent, windowTitle=tr("RBNC Georeferencer: Help"))
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    browser = QTextBrowser()
    browser.setSource(QUrl.fromLocalFile(str(PAGE)))
    QVBoxLayout(window).addWidget(browser)
    window.resize(860, 700)
    window.show()
