"""The panel's options reach the fit, the result and the project."""

import hillside
import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.PyQt.QtCore import QPoint
from qgis.utils import iface
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.panel import jobs, table


@pytest.fixture(autouse=True)
def folded_afterwards(scene):
    yield
    scene.panel.pages.turn_to(scene.panel.table)


def unfold(scene):
    scene.settle()
    scene.user.click(scene.panel.pages.buttons[scene.panel.options])
    scene.user.wait_until(scene.panel.options.dem.isVisible)
    scene.user.pause(0.1)
    return scene.panel.options


def choose(user, combo, text):
    user.click(combo)
    choices = combo.view()
    user.wait_until(choices.isVisible)
    choices.setCurrentIndex(combo.model().index(combo.findText(text), 0))
    user.press("Return")


def mean_error_of_run(scene):
    outputs = []
    name, parameters = jobs.fit_parameters(scene.editing)
    scene.panel.runner.run(
        "Test", name, {**parameters, "OUTPUT": "TEMPORARY_OUTPUT"}, outputs.append
    )
    return scene.user.wait_until(lambda: outputs)[0]["MEAN_ERROR"]


def test_an_affine_fit_is_written_without_resampling(user, placed, photo):
    for point in "2", "4", "5", "6", "7", "8", "9", "11", "12":
        user.click(placed.cell(point, table.STATUS))
        user.press("d")
        placed.settle()  # a new fit can change the summary's height, and so move the next target
    options = unfold(placed)
    choose(user, options.fit, "Affine")
    user.click(options.untouched.mapToGlobal(QPoint(8, options.untouched.height() // 2)))
    placed.settle()
    user.screenshot("options")
    assert placed.model.settings.geometry == "affine" and options.in_use == ["Affine"]
    result = gdal.Open(placed.georeference().source())
    assert result.GetDriver().ShortName == "VRT"
    np.testing.assert_array_equal(result.ReadAsArray()[:3], gdal.Open(str(photo)).ReadAsArray())
    corner = placed.model.forward([[0, 0]])[0]
    assert result.GetGeoTransform()[::3] == pytest.approx(corner, abs=1)


def test_the_maps_own_projection_bends_a_fit_of_four_corners(user, scene, photo):
    source = np.array([(100, -100), (1500, -100), (1500, -1100), (100, -1100), (800, -100)], float)
    target = reprojection("EPSG:3035", "EPSG:4258")(2000 * source + (2.8e6, 4e6))
    rbnc.write_gcps(rbnc.ControlPoints.of(source[:4], target[:4], 4258), f"{photo}.points")
    scene.open_panel(scene.add_layer(photo))
    unfold(scene).map_crs.setCrs(QgsCoordinateReferenceSystem("EPSG:3035"))
    scene.settle()
    assert scene.model.forward(source[4:]) == pytest.approx(target[4:], abs=1e-3)
    assert rbnc.read_gcps(photo).map_crs == scene.points.map_crs
    scene.use(scene.panel.actions.undo)
    assert scene.points.map_crs is None and not scene.panel.options.map_crs.crs().isValid()


def test_a_dem_makes_the_fit_a_cameras_and_comes_back_with_the_project(user, scene, photo):
    camera, image = hillside.Photo(tilt=20), photo.with_name("aerial.tif")
    gdal.Translate(str(image), str(photo), width=600, height=400)
    rbnc.write_gcps(hillside.clicks(camera, 10), f"{image}.points")
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(hillside.CRS))
    scene.add_layer(hillside.write_dem(photo.with_name("hills.tif")))
    scene.open_panel(scene.add_layer(image))
    assert hillside.miss(scene.model, camera) > 3
    choose(user, unfold(scene).dem, "hills")
    scene.settle()
    user.screenshot("dem")
    assert hillside.miss(scene.model, camera) < 1 and scene.editing.preview.covers(
        user.canvas.center()
    )
    assert mean_error_of_run(scene) == pytest.approx(scene.model.accuracy.mean_error)
    QgsProject.instance().write(str(photo.with_name("work.qgs")))
    iface.addProject(str(photo.with_name("work.qgs")))
    scene.settle()
    assert scene.model.terrain is not None
    QgsProject.instance().removeMapLayer(scene.editing.dem)
    scene.settle()
    assert scene.model.terrain is None


def test_a_scene_with_rpcs_needs_only_a_dem(user, scene, photo):
    planes = gdal.Open(str(photo)).ReadAsArray(buf_xsize=600, buf_ysize=400)
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(hillside.CRS))
    scene.add_layer(hillside.write_dem(photo.with_name("hills.tif")))
    layer = scene.add_layer(hillside.write_scene(photo.with_name("scene.tif"), planes))
    scene.open_panel()
    scene.panel.edit(layer)
    choose(user, unfold(scene).dem, "hills")
    scene.settle()
    assert hillside.miss(scene.model, hillside.scanner) < 0.1
    assert scene.georeference().isValid()


def test_an_exact_fit_meets_its_points(user, placed):
    exact = unfold(placed).exact
    user.click(exact.mapToGlobal(QPoint(8, exact.height() // 2)))
    placed.settle()
    assert placed.model.forward(placed.points.source) == pytest.approx(placed.points.target, abs=1)
    assert jobs.fit_parameters(placed.editing)[1]["EXACT"] is True
