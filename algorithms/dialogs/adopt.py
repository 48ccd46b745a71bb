"""Our part in every dialog of one of our algorithms, be it for one run, a batch or the modeler."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtWidgets import QDialogButtonBox

from ...rbnc_plugin.panel.help import show_help
from .format_list import add_driver, format_lists, name_formats

_ADOPTED = "rbncAdopted"


def adopt(dialog: Any) -> None:
    """Have Help open the manual in a window, since a browser cannot show Markdown."""
    if dialog.property(_ADOPTED):
        return
    dialog.setProperty(_ADOPTED, True)
    address = dialog.algorithm().helpUrl()
    for buttons in dialog.findChildren(QDialogButtonBox):
        if buttons.button(QDialogButtonBox.StandardButton.Help) is not None:
            buttons.helpRequested.disconnect()
            buttons.helpRequested.connect(lambda box=buttons: show_help(box.window(), address))
    if hasattr(dialog, "childId") and hasattr(getattr(dialog, "model", None), "childAlgorithms"):
        step = dialog.model.childAlgorithms().get(dialog.childId)  # None while it is being added
        for box in format_lists(dialog):
            name_formats(box)
            for source in step.parameterSources().get("FORMAT", []) if step else []:
                add_driver(box, source.staticValue())
