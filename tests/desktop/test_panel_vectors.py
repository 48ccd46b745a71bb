"""A vector layer in the panel."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.utils import iface

CORNERS = np.array([(x, y) for x in (0, 30, 70, 100) for y in (0, 35, 80)], float)


def truth(xy):
    return xy @ np.array([[19_000, 5000], [-5000, 19_000]]) + (3.6e6, 1.8e6)


def test_a_drawing_from_no_points_to_a_reopened_project(user, scene, tmp_path):
    lines = [*CORNERS.reshape(4, 3, 2), *CORNERS.reshape(4, 3, 2).swapaxes(0, 1)]
    rows = [f'"LineString ({", ".join(f"{x} {y}" for x, y in line)})",wall' for line in lines]
    (tmp_path / "plan.csv").write_text("\n".join(["WKT,kind", *rows]))
    path = tmp_path / "plan.shp"
    gdal.VectorTranslate(
        str(path), str(tmp_path / "plan.csv"), options="-nlt LINESTRING -select kind"
    )
    layer = scene.add_layer(QgsVectorLayer(str(path), "plan"))
    scene.truth = truth

    tree = iface.layerTreeView()
    entry = tree.visualRect(tree.node2index(QgsProject.instance().layerTreeRoot().findLayer(layer)))
    with user.answering(lambda menu: scene.choose(menu, "Georeference with RBNC")):
        user.click(tree.viewport().mapToGlobal(entry.center()), "right")
    scene.settle()
    user.screenshot("vector-no-points")
    user.move(scene.on_image((1, 1)))
    user.wait_until(scene.panel.canvas.snappingUtils().locatorForLayer(layer).hasIndex)
    for row in 0, 11, 2, 9, 4, 7, 3, 8:
        user.canvas.setExtent(scene.base_map.extent())
        scene.pick(CORNERS[row] + 0.7, off=(0, 2e5) if row == 3 else (0, 0))
        assert scene.points.source[-1].tolist() == CORNERS[row].tolist()  # snapped
    assert scene.model.outliers == (6,)

    warning = scene.panel.summary.warning
    warning.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByKeyboard)
    warning.setFocus(Qt.FocusReason.TabFocusReason)
    user.press("Tab", "Return")
    scene.settle()
    assert scene.editing.session.selection == (6,)
    user.screenshot("vector-blunder")
    user.drag(scene.on_map(scene.points.target[6]), scene.on_map(truth(CORNERS[3])))
    scene.settle()
    assert scene.model.outliers == ()
    user.press("ctrl+z")
    scene.settle()
    assert scene.model.outliers == (6,)
    user.press("ctrl+shift+z")
    scene.use(scene.panel.actions.zoom_all)
    scene.settle()
    user.screenshot("vector-placed")

    result = scene.georeference()
    assert result.crs().authid() == "EPSG:3035" and result.featureCount() == 7
    start = next(result.getFeatures()).geometry().vertexAt(0)
    assert [start.x(), start.y()] == pytest.approx(truth(CORNERS[0]), abs=6000)
    points = scene.points
    assert len(rbnc.read_gcps(f"{path}.points")) == 8
    QgsProject.instance().write(str(tmp_path / "work.qgz"))
    iface.newProject(False)
    iface.addProject(str(tmp_path / "work.qgz"))
    scene.settle()
    np.testing.assert_array_equal(scene.points.target, points.target)
    assert scene.model.outliers == ()
