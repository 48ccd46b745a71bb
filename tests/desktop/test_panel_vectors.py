"""A vector layer in the panel."""

from pathlib import Path

import numpy as np
import pytest
import rbnc
from dxf_plan import places, read_plan, write_plan
from osgeo import gdal
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.utils import iface
from towns import CORNER, in_feet, parcels, streets, write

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


def open_and_match(user, scene, path):
    """Open a drawing with the button, and find its points in the streets of its town."""
    scene.add_layer(
        QgsVectorLayer(str(write(path.with_name("streets.gpkg"), streets())), "streets")
    )
    scene.open_panel()
    with scene.name_file(path):
        user.click(scene.panel.open.mapToGlobal(QPoint(8, scene.panel.open.height() // 2)))
    scene.settle()
    with user.answering(lambda menu: scene.choose(menu, "streets")):
        scene.use(scene.panel.actions.find)
    user.wait_until(lambda: scene.message)
    scene.settle()
    assert scene.message == "Found 500 points."
    user.screenshot(f"matched-{path.suffix[1:]}")
    scene.panel.messages.clearWidgets()
    user.click(scene.panel.footer.start)
    user.wait_until(lambda: scene.message)
    scene.settle()
    user.screenshot(f"placed-{path.suffix[1:]}")
    output = Path(scene.panel.footer.output.filePath())
    layers = QgsProject.instance().mapLayers().values()
    return output, [each for each in layers if each.source().startswith(str(output))]


def test_a_dxf_is_opened_matched_and_placed_whole(user, scene, tmp_path):
    plan = write_plan(tmp_path / "plan.dxf")
    output, layers = open_and_match(user, scene, plan)
    assert output.name == "plan_georeferenced.dxf"
    assert {layer.geometryType() for layer in layers} >= {0, 1, 2}
    assert {layer.crs().authid() for layer in layers} == {"EPSG:32632"}
    placed = read_plan(output)
    assert placed["LAYER"] == read_plan(plan)["LAYER"] and len(placed["HATCH"]) == 1
    for kind, place in ("TEXT", (500, 500)), ("INSERT", (200, 300)):
        assert places(placed[kind][0])[0] - CORNER == pytest.approx(place, abs=1)


def test_a_geopackage_is_placed_with_all_its_layers(user, scene, tmp_path):
    path, marks = write(tmp_path / "old.gpkg", in_feet(parcels()), None), parcels()[:9, 0]
    gdal.VectorTranslate(
        str(path), str(write(tmp_path / "marks.gpkg", in_feet(marks), None)), accessMode="update"
    )
    _, layers = open_and_match(user, scene, path)
    counts = {layer.featureCount(): layer for layer in layers}
    assert set(counts) == {9, len(parcels())}
    first = next(counts[9].getFeatures()).geometry().asPoint()
    assert [first.x(), first.y()] == pytest.approx(marks[0], abs=2)
