"""The desktop that the other tests rely on."""

from osgeo import osr
from qgis import utils
from qgis.core import QgsApplication, QgsNewsFeedParser, QgsRectangle
from qgis.gui import QgsMapToolEmitPoint
from qgis.PyQt.QtWidgets import QInputDialog, QPushButton


def test_the_plugin_is_on_and_nothing_goes_online(user):
    assert "rbnc" in utils.active_plugins
    assert not user.window.findChildren(QgsNewsFeedParser)
    assert not osr.GetPROJEnableNetwork()
    if hasattr(QgsApplication, "fontManager"):
        assert not QgsApplication.fontManager().tryToDownloadFontFamily("Open Sans")[0]


def test_a_click_lands_on_the_map_position(user):
    clicked, tool = [], QgsMapToolEmitPoint(user.canvas)
    tool.canvasClicked.connect(lambda point: clicked.append([point.x(), point.y()]))
    user.canvas.setMapTool(tool)
    user.canvas.setExtent(QgsRectangle(0, 0, 100, 100))
    user.click(user.on_map(30, 60))
    user.canvas.unsetMapTool(tool)
    assert [[round(x), round(y)] for x, y in clicked] == [[30, 60]]


def test_keys_reach_a_modal_dialog(user):
    typed, button = [], QPushButton("Ask")
    button.clicked.connect(lambda: typed.append(QInputDialog.getText(user.window, "Ask", "Name")))
    utils.iface.messageBar().pushWidget(button)
    user.pause(0.1)
    with user.answering(lambda dialog: user.type("Basel 1798\n")):
        user.click(button)
    assert typed == [("Basel 1798", True)]
