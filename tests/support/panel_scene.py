"""A user at the panel, who knows the truth about the demo's photo."""

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QPoint
from qgis.PyQt.QtWidgets import (
    QAction,
    QApplication,
    QDialogButtonBox,
    QDockWidget,
    QLineEdit,
    QMenu,
    QToolButton,
)
from qgis.utils import iface


class PanelUser:
    """`truth` takes (n, 2) source positions to the map."""

    def __init__(self, user, truth):
        self.user, self.truth = user, truth

    @property
    def panel(self):
        return self.user.window.findChild(QDockWidget, "rbncPanel")

    @property
    def editing(self):
        return self.panel.editing

    @property
    def points(self):
        return self.editing.session.points

    @property
    def model(self):
        return self.editing.fitter.outcome.model

    @property
    def message(self):
        """The text in the panel's message bar."""
        item = self.panel.messages.currentItem()
        return item.widget().text() if item else ""

    def add_layer(self, layer):
        if not hasattr(layer, "id"):
            layer = QgsRasterLayer(str(layer), layer.stem)
        QgsProject.instance().addMapLayer(layer)
        self.user.wait_for_map()
        return layer

    def open_panel(self, layer=None):
        """With the toolbar's button, or on a small screen the menu, while `layer` is active."""
        iface.setActiveLayer(layer)
        if self.user.window.width() > 1400:
            self.use(self.user.window.findChild(QAction, "rbncOpenPanel"))
        else:
            bar = self.user.window.menuBar()
            self.user.click(
                bar.mapToGlobal(bar.actionGeometry(iface.rasterMenu().menuAction()).center())
            )
            self.choose(self.user.wait_until(QApplication.activePopupWidget), "RBNC")
        self.settle()

    def settle(self):
        """Wait for the fit, the preview and both canvases."""
        self.user.wait_for_map()
        self.user.wait_until(lambda: not self.panel.runner.title)
        self.user.wait_until(lambda: not (self.editing and self.editing.busy))
        parts = self.panel.folder, self.panel.neighbours, self.panel.sheets
        self.user.wait_until(lambda: not any(part.busy for part in parts))
        self.user.wait_until(lambda: not self.panel.canvas.isDrawing())

    def reopen(self, path):
        """Save the project there, and open it again."""
        assert QgsProject.instance().write(str(path))
        iface.newProject(False)
        iface.addProject(str(path))
        self.settle()

    def use(self, action):
        """Click an action's button."""
        buttons = self.user.window.findChildren(QToolButton)
        button = next(each for each in buttons if each.defaultAction() is action)
        assert button.isVisible()
        self.user.click(button.mapToGlobal(QPoint(10, button.height() // 2)))

    def choose(self, menu, text):
        """Click the entry of an open menu that starts with `text`."""
        assert isinstance(menu, QMenu)
        entry = next(each for each in menu.actions() if each.text().startswith(text))
        self.user.click(menu.mapToGlobal(menu.actionGeometry(entry).center()))

    def name_file(self, path):
        """An answer to a file dialog."""

        def answer(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setFocus()
            self.user.type(f"{path}\n")

        return self.user.answering(answer)

    def on_image(self, source):
        shown = self.editing.image.to_canvas(np.array([source], float))[0]
        return self.user.on_map(*shown, self.panel.canvas)

    def on_map(self, target):
        return self.user.on_map(*self.editing.map.to_canvas(np.array([target], float))[0])

    def pick(self, source, off=(0, 0)):
        """Two clicks: near `source`, and where the clicked place truly is, or `off` from there."""
        self.user.click(self.on_image(source))
        self.settle()
        self.user.click(self.on_map(self.truth(self.editing.picking.begun.position[None])[0] + off))
        self.settle()

    def cell(self, point, column):
        """The place of a cell in the row of the point with this id."""
        self.settle()  # a new fit can change the summary's height, and so move the table
        table = self.panel.table
        ids = [table.model().index(row, 0).data() for row in range(table.model().rowCount())]
        return self.user.on_cell(table, ids.index(point), column)

    def column(self, column):
        rows = self.panel.table.model()
        return [rows.index(row, column).data() for row in range(rows.rowCount())]

    def georeference(self):
        """Click the button, and give the layer that it adds."""
        self.user.click(self.panel.footer.start)
        self.user.wait_until(lambda: self.message)
        self.settle()
        path = self.panel.footer.output.filePath()
        layers = QgsProject.instance().mapLayers().values()
        (layer,) = [each for each in layers if each.source().startswith(path)]
        return layer


def from_the_menu(scene, text, answer=None):
    """Choose an entry beside the mask's button, and answer its dialog."""
    user, button = scene.user, scene.panel.toolbar.widgetForAction(scene.panel.actions.mask)

    def choose(menu):
        user.screenshot("mask-menu")
        scene.choose(menu, text)
        if answer:
            dialog = user.wait_until(lambda: user.window.findChild(QDialogButtonBox, "rbncAnswer"))
            user.focus(dialog := dialog.window())
            answer(dialog)
            user.screenshot(f"dialog-{text}", dialog)
            user.click(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok))

    with user.answering(choose):
        user.click(button.mapToGlobal(QPoint(button.width() - 4, 10)))
    scene.settle()


def typing(user, *edges):
    def answer(dialog):
        for field, text in zip(dialog.edges, edges):
            user.fill(field, text)

    return answer


def in_crs(code):
    return lambda dialog: dialog.crs.setCrs(QgsCoordinateReferenceSystem(code))
