"""Nothing is lost: the points file, its backup, and the project."""

import zipfile

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QMessageBox
from rbnc.rbnc_plugin.coordinates.mask import Mask
from rbnc.rbnc_plugin.panel import table
from rbnc.rbnc_plugin.sheet.sheet import Sheet

NEW = 480, -750


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_anothers_file_is_backed_up_before_each_first_change(user, placed, photo):
    file = photo.with_name("photo.jpg.points")
    first = file.read_bytes()
    assert names(photo.parent) == ["photo.jpg", "photo.jpg.points"]
    placed.pick(NEW)
    placed.pick((1100, -480))
    assert names(photo.parent) == ["photo.jpg", "photo.jpg.points", "photo.jpg.points.bak"]

    file.write_bytes(second := first + b"4000000,3000000,700,-500,0\n")
    user.press("ctrl+z")
    backups = [photo.with_name(f"photo.jpg.points.{end}").read_bytes() for end in ("bak", "2.bak")]
    assert backups == [first, second] and len(rbnc.read_gcps(photo)) == 13


def test_a_file_that_cannot_be_read_is_named_and_kept(user, scene, photo):
    photo.with_name("photo.jpg.points").write_text(
        text := "mapX,mapY,pixelX,pixelY,enable\n1,two,3,4,1\n"
    )
    scene.open_panel(scene.add_layer(photo))
    assert "photo.jpg.points" in scene.message
    scene.pick(NEW)
    assert photo.with_name("photo.jpg.points.bak").read_text() == text


def test_deleting_the_last_point_lasts(user, scene, photo):
    scene.open_panel(scene.add_layer(photo))
    scene.pick(NEW)
    user.press("Delete")
    scene.reopen(photo.with_name("work.qgs"))
    assert len(scene.points) == 0 and scene.message == ""


@pytest.mark.parametrize("place", ["unwritable", "archive"])
def test_points_that_cannot_be_saved_are_kept_in_the_project(user, scene, photo, place):
    if place == "archive":
        with zipfile.ZipFile(photo.with_name("scans.zip"), "w") as archive:
            archive.write(photo, "photo.jpg")
        layer = QgsRasterLayer(f"/vsizip/{photo.with_name('scans.zip')}/photo.jpg", "photo")
    else:
        photo.with_name("photo.jpg.points").mkdir()  # a folder's rights do not bind root
        layer = QgsRasterLayer(str(photo), "photo")
    scene.open_panel(scene.add_layer(layer))
    for source in (330, -330), (1260, -890), (1260, -330):
        scene.pick(source)
    user.press("c")
    scene.editing.outlining.set_mask("Mask", Mask.of([[[(300, -300), (1300, -300), (1300, -900)]]]))
    points = scene.points
    assert scene.panel.unsaved.isVisible()
    scene.reopen(photo.with_name("work.qgz"))
    assert scene.panel.unsaved.isVisible()
    np.testing.assert_array_equal(scene.points.target, points.target)
    assert scene.points.check.tolist() == [False, False, True]
    user.fill(scene.panel.footer.output.lineEdit(), photo.with_name("placed"))
    result = scene.georeference()
    assert result.source() == str(photo.with_name("placed.tif"))
    kept, cut = (QgsPointXY(*xy) for xy in scene.model.forward([(1100, -500), (600, -750)]))
    assert [result.dataProvider().sample(at, 4)[0] for at in (kept, cut)] == [255, 0]


def test_a_table_is_loaded_and_the_map_goes_there(user, placed, photo):
    rows = ["id;column;row;lon;lat", "a;100;100;150°30'E;33°S", "b;1500;100;151°30'E;33°S"]
    rows += ["c;100;1100;150°30'E;33°36'S"]
    photo.with_name("list.csv").write_text("\n".join(["#CRS: EPSG:4326", *rows]), "utf-8")
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    with placed.name_file(photo.with_name("list.csv")):
        placed.use(placed.panel.actions.load)
    placed.settle()
    assert placed.column(table.ID) == ["a", "b", "c"]
    assert all(placed.on_map(target) for target in placed.points.target)
    assert placed.editing.preview.covers(user.canvas.center())


def test_embedded_points_are_a_start_and_are_saved_as_the_georeferencer_reads_them(
    user, scene, photo
):
    pixels = np.array([(330, 330), (1260, 330), (1260, 890), (330, 890)], float)
    targets = scene.truth(pixels * (1, -1))
    gcps = [
        gdal.GCP(*target, 0, *pixel) for target, pixel in zip(targets.tolist(), pixels.tolist())
    ]
    image = photo.with_name("tagged.tif")
    gdal.Translate(str(image), str(photo), GCPs=gcps, outputSRS="EPSG:3035")
    layer = scene.add_layer(image)
    scene.open_panel()
    scene.panel.edit(layer)
    scene.settle()
    scene.pick(NEW)
    assert scene.points.source[4] == pytest.approx(NEW, abs=4)
    assert rbnc.read_gcps(image).source == pytest.approx(scene.points.source, abs=0.01)
    last_row = image.with_name("tagged.tif.points").read_text().splitlines()[-1]
    assert float(last_row.split(",")[2]) > 1e6


def test_georeferencing_asks_once_before_replacing_and_shows_in_the_history(user, placed, photo):
    output = photo.with_name("taken.tif")
    gdal.Translate(str(output), str(photo), width=8, height=6)
    before = output.read_bytes()
    user.fill(placed.panel.footer.output.lineEdit(), output.name)
    buttons = QMessageBox.StandardButton
    with user.answering(lambda box: user.click(box.button(buttons.No))):
        user.click(placed.panel.footer.start)
    assert output.read_bytes() == before
    with user.answering(lambda box: user.click(box.button(buttons.Yes))):
        user.click(placed.panel.footer.start)
    placed.settle()
    (layer,) = QgsProject.instance().mapLayersByName("photo georeferenced")
    placed.panel.messages.clearWidgets()
    assert placed.georeference() is layer
    if hasattr(QgsGui, "historyProviderRegistry"):
        command = QgsGui.historyProviderRegistry().queryEntries()[-1].entry["python_command"]
    else:
        with open(f"{QgsApplication.qgisSettingsDirPath()}/processing/processing.log") as log:
            command = log.readlines()[-1]
    assert "rbnc:georeferenceraster" in command and str(output) in command


def test_one_point_shifts_a_raster_that_is_already_placed(scene, photo):
    image = photo.with_name("shifted.tif")
    corners = [4_000_000, 3_000_000, 4_003_200, 2_997_600]
    gdal.Translate(str(image), str(photo), outputSRS="EPSG:3035", outputBounds=corners)
    source, shift = np.array([[4_001_000.0, 2_999_000]]), np.array([35, -20])
    points = rbnc.ControlPoints.of(source, source + shift, 3035, frame=Sheet.of(image).frame)
    rbnc.write_gcps(points, f"{image}.points")
    scene.open_panel(scene.add_layer(image))
    scene.settle()
    assert scene.model.forward(corners[:2])[0] == pytest.approx(corners[:2] + shift, abs=0.01)
    assert scene.panel.summary.detail.text().startswith("1 point ·")
    assert scene.panel.footer.start.isEnabled()
