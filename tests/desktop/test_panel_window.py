"""The panel as a part of QGIS's window."""

import sys
import threading

from qgis import utils
from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProject
from qgis.gui import QgsMapTool
from qgis.PyQt.QtCore import QEvent, QPoint, Qt
from qgis.PyQt.QtWidgets import QAction, QApplication, QTextBrowser
from rbnc.rbnc_plugin.panel import table


def is_ticked(layer):
    return QgsProject.instance().layerTreeRoot().findLayer(layer).itemVisibilityChecked()


def our_threads():
    return [thread.name for thread in threading.enumerate() if "rbnc" in thread.name]


def test_closing_gives_the_map_back_and_reopening_goes_on(user, placed):
    layer, items = placed.editing.source.layer, len(user.canvas.scene().items())
    assert not is_ticked(layer)
    placed.panel.close()
    user.wait_until(lambda: is_ticked(layer) and len(user.canvas.scene().items()) < items)
    user.click(
        user.window.menuBar().mapToGlobal(
            user.window.menuBar().actionGeometry(utils.iface.rasterMenu().menuAction()).center()
        )
    )
    utils.iface.setActiveLayer(placed.base_map)
    placed.choose(user.wait_until(QApplication.activePopupWidget), "RBNC")
    placed.settle()
    assert placed.editing.source.layer is layer and len(placed.points) == 12


def test_the_layer_can_be_removed_in_the_middle_of_a_fit(user, placed):
    user.click(placed.cell("1", table.STATUS))
    user.press("d")
    QgsProject.instance().removeMapLayer(placed.editing.source.layer)
    user.wait_until(lambda: not our_threads())
    user.pause()  # the fit's result arrives
    assert placed.editing is None and placed.column(table.ID) == []
    assert placed.panel.layers.currentLayer() is None


def test_help_shows_the_manual(user, placed):
    placed.use(placed.panel.help)
    browser = user.wait_until(lambda: placed.panel.findChild(QTextBrowser))
    user.screenshot("help")
    assert "Find more points" in browser.toPlainText() and "|---" not in browser.toPlainText()


def test_every_button_has_an_icon_in_a_dark_theme_and_at_the_bottom(user, placed):
    QgsApplication.setUITheme("Night Mapping")
    user.click(placed.on_map(placed.points.target[4]))
    user.press(*["shift+Right"] * 5)
    placed.settle()
    user.screenshot("dark")
    QgsApplication.setUITheme("default")
    user.window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, placed.panel)
    user.window.resizeDocks([placed.panel], [420], Qt.Orientation.Vertical)
    placed.settle()
    user.screenshot("bottom")
    canvas, table = placed.panel.canvas, placed.panel.table
    image, points = canvas.mapToGlobal(canvas.rect().topRight()), table.mapToGlobal(QPoint(0, 0))
    width = table.width()
    user.window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, placed.panel)
    user.window.resizeDocks([placed.panel], [600], Qt.Orientation.Horizontal)
    assert points.x() > image.x() and width > 250  # side by side
    actions = placed.panel.actions.findChildren(QAction)
    assert [each.text() for each in actions if each.icon().pixmap(16).isNull()] == []


def test_unloading_leaves_nothing_and_loading_reads_none_of_the_panel(user, scene, photo):
    def remains():
        user.pause(0.1)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        return (
            len(user.canvas.scene().items()),
            len(user.canvas.findChildren(QgsMapTool)),
            our_threads(),
        )

    before, plugin = remains(), utils.plugins["rbnc"]
    scene.open_panel(scene.add_layer(photo))
    for source in (330, -330), (1260, -890):
        scene.pick(source)
    plugin.unload()
    try:
        user.wait_until(lambda: remains() == before)
        assert scene.panel is None and user.window.findChild(QAction, "rbncOpenPanel") is None
    finally:
        dock = sys.modules.pop("rbnc.rbnc_plugin.panel.dock")
        plugin.initGui()
        loaded = sys.modules.setdefault(dock.__name__, dock)
    assert loaded is dock


def test_a_crs_that_the_layer_gets_meanwhile_does_not_move_its_pixels(user, placed):
    layer = placed.editing.source.layer
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    placed.settle()
    assert placed.panel.canvas.mapSettings().destinationCrs() == layer.crs()
    assert len(placed.points) == 12 and placed.editing.preview.covers(user.canvas.center())
