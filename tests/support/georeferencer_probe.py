"""Run by `qgis --code`: open IMAGE in the Georeferencer, and save what its table shows."""

import json
import os
from pathlib import Path

from qgis.PyQt.QtCore import QMetaObject, Qt, QTimer
from qgis.PyQt.QtWidgets import QAction, QApplication, QFileDialog, QLineEdit, QTableView
from qgis.utils import iface

IMAGE = os.environ["IMAGE"]


def choose_the_image():
    dialog = QApplication.activeModalWidget()
    if isinstance(dialog, QFileDialog):
        dialog.findChild(QLineEdit, "fileNameEdit").setText(IMAGE)
    if dialog:
        QMetaObject.invokeMethod(dialog, "accept")


def probe():
    try:
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        iface.mainWindow().findChild(QAction, "mActionShowGeoreferencer").trigger()
        windows = QApplication.topLevelWidgets()
        window = next(each for each in windows if each.objectName() == "QgsGeorefPluginGuiBase")
        timer = QTimer(timeout=choose_the_image)
        timer.start(200)
        window.findChild(QAction, "mActionOpenRaster").trigger()
        tables = (view for view in window.findChildren(QTableView) if view.model())
        table = next(view.model() for view in tables if view.model().columnCount() >= 9)
        rows = [
            [bool(table.index(row, 0).data(Qt.ItemDataRole.CheckStateRole))]
            + [float(str(table.index(row, at).data()).replace(",", "")) for at in range(2, 6)]
            for row in range(table.rowCount())
        ]
        Path(f"{IMAGE}.json").write_text(json.dumps(rows))
    except Exception as error:
        Path(f"{IMAGE}.json").write_text(json.dumps(repr(error)))
    os._exit(0)


QTimer.singleShot(0, probe)
