"""The buttons that choose what is shown under the image: points, sheets, options or nothing."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QToolButton, QWidget

from ..translation import tr


class PageButtons(QWidget):
    """A click on the button of the page that shows folds that away."""

    turned = pyqtSignal(bool)  # whether a page shows

    def __init__(self, pages: dict[str, QWidget]) -> None:
        super().__init__()
        self.buttons: dict[QWidget, QToolButton] = {}
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for title, page in pages.items():
            button = self.buttons[page] = QToolButton(text=title, checkable=True, autoRaise=True)
            button.setToolTip(tr("A second click gives its room to the image."))
            button.clicked.connect(partial(self._toggle, page))
            layout.addWidget(button)

    def turn_to(self, wanted: QWidget | None) -> None:
        for page, button in self.buttons.items():
            button.setChecked(page is wanted)
            if page is not wanted:
                page.hide()
        if wanted is not None:
            wanted.show()
        self.turned.emit(wanted is not None)

    def _toggle(self, page: QWidget, checked: bool) -> None:
        self.turn_to(page if checked else None)
