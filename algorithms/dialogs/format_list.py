"""The list of output formats in a dialog."""

from __future__ import annotations

import os
from typing import Any

from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QWidget

from ...rbnc_plugin.translation import tr
from ..support.formats import FORMATS, usual_ending

_ENDINGS = {ending for listed in FORMATS.values() for ending in listed.endings}


def format_lists(window: QWidget) -> list[QComboBox]:
    return [box for box in window.findChildren(QComboBox) if box.findData("COG") >= 0]


def name_formats(box: QComboBox) -> None:
    """Show titles in place of the drivers' names, which stay the values."""
    box.setItemText(0, tr("By the output's ending"))
    for driver, listed in FORMATS.items():
        box.setItemText(box.findData(driver), listed.title)


def add_driver(box: QComboBox, driver: Any) -> None:
    """Choose a driver that the list lacks. QGIS would drop it from a saved run in silence."""
    if isinstance(driver, str) and driver and box.findData(driver) < 0:
        box.addItem(driver, driver)
        box.setCurrentIndex(box.count() - 1)


def tie_to_output(box: QComboBox, output: QLineEdit) -> None:
    """Keep the format and the output's ending in agreement. The one that was set last wins."""

    def disagree() -> bool:
        ending, listed = os.path.splitext(output.text())[1].lower(), FORMATS.get(box.currentData())
        return listed is not None and ending in _ENDINGS and ending not in listed.endings

    def change_ending() -> None:
        if disagree():
            output.setText(f"{os.path.splitext(output.text())[0]}{usual_ending(box.currentData())}")
            output.textEdited.emit(output.text())  # or QGIS may hold on to the old name

    def clear_format() -> None:
        if disagree():
            box.setCurrentIndex(0)

    box.activated.connect(change_ending)
    output.textChanged.connect(clear_format)
