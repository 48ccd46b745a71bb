"""A day's work on a laptop: a folder of sheets, ties between them, and then the mosaic."""

import json

import numpy as np
import pytest
import rbnc
from gridded_sheets import UP, Quad
from osgeo import gdal
from panel_scene import from_the_menu, in_crs, typing
from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.PyQt.QtCore import QPoint, QRect
from qgis.PyQt.QtWidgets import QDialogButtonBox
from rasters import write
from rbnc.rbnc_plugin.panel import sheet_list, table
from rbnc.rbnc_plugin.series.ties import PICKED_TIES, read_ties

WEST, EAST = Quad(), Quad(box=(9.25, 47.0, 9.5, 47.125), seed=1)
SEAM = np.array([(9.25, 47.11), (9.25, 47.01)])


def listed(scene, column):
    rows = scene.panel.sheets.rows
    return [rows.topLevelItem(row).text(column) for row in range(rows.topLevelItemCount())]


def press(scene, *keys):
    scene.panel.canvas.setFocus()
    scene.user.press(*keys)
    scene.settle()


def tie(scene, source, target):
    scene.user.click(scene.on_image(source))
    scene.settle()
    scene.editing.map.centre_on(np.array(target), np.empty((0, 2)))
    scene.settle()
    scene.user.click(scene.on_map(target))
    scene.settle()


@pytest.fixture
def pair(laptop, tmp_path):
    """Sheet 9 is placed and in hand. Sheet 10 adjoins it, and has no points."""
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    west, _ = write(tmp_path / "9.tif", WEST.scan()), write(tmp_path / "10.tif", EAST.scan())
    rbnc.write_gcps(WEST.points(), f"{west}.points")
    rbnc.save_mask(west, rbnc.Mask.of([[WEST.points().source]]))
    laptop.open_panel(laptop.add_layer(west))
    laptop.user.canvas.zoomByFactor(2)
    return laptop


@pytest.fixture
def tied(pair):
    press(pair, "Next", "t")
    for place in SEAM:
        tie(pair, EAST.pixels([place])[0] * UP, place)
    return pair


def test_steps_go_through_the_scans_and_leave_no_layers_behind(user, pair, tmp_path):
    pair.georeference()
    (tmp_path / "11.tif").write_text("damaged")
    write(tmp_path / "12.tif", EAST.scan())
    user.click(pair.panel.pages.buttons[pair.panel.sheets])
    pair.settle()
    assert listed(pair, sheet_list.NAME) == ["9.tif", "10.tif", "11.tif", "12.tif"]
    assert listed(pair, sheet_list.STATE) == ["Placed", "Not begun", "Has a problem", "Not begun"]
    layers = QgsProject.instance().count()
    pair.use(pair.panel.actions.next)
    pair.settle()
    assert [each.sheet.name for each in pair.panel.neighbours.pictures] == ["9.tif"]
    press(pair, "Next", "Next")
    assert pair.editing.source.sheet.name == "12.tif" and "last sheet" in pair.message
    assert QgsProject.instance().count() == layers + 1
    user.click(user.on_cell(pair.panel.sheets.rows, 0, 0))
    pair.settle()
    assert len(pair.points) == 4 and QgsProject.instance().count() == layers


def test_ties_place_a_sheet_and_are_undone_in_their_table_too(user, tied, tmp_path):
    tied.panel.footer.output.setFilePath("10_georeferenced.tif")  # for the manual's picture
    user.click(tied.panel.pages.buttons[tied.panel.sheets])
    tied.editing.map.zoom_to(np.vstack([WEST.corners, EAST.corners]))
    tied.settle()
    user.screenshot("tied")
    assert tied.column(table.ID) == ["tie 1", "tie 2"]
    marks = read_ties(tmp_path / PICKED_TIES)["2"]
    assert marks["10.tif"] == tuple(tied.points.source[1])
    assert marks["9.tif"] == pytest.approx(WEST.pixels(SEAM)[1] * UP, abs=12)
    press(tied, "ctrl+z")
    assert list(read_ties(tmp_path / PICKED_TIES)) == ["1"]
    press(tied, "ctrl+shift+z")
    assert read_ties(tmp_path / PICKED_TIES)["2"] == marks
    tie(tied, (600, -400), (9.4, 47.06))
    assert "none lies at that place" in tied.message and len(tied.points) == 2
    assert not list(tmp_path.glob("*.bak"))


def test_ties_follow_a_neighbour_that_is_placed_anew(tied, tmp_path):
    before, marks = tied.points.target, read_ties(tmp_path / PICKED_TIES)
    press(tied, "Prior")
    moved = rbnc.ControlPoints.of(WEST.points().source, WEST.corners + np.array([0.1, 0]), 4326)
    tied.editing.session.change("Move", moved)
    press(tied, "Next")
    assert tied.points.target - before == pytest.approx(np.tile([0.1, 0], (2, 1)), abs=1e-4)
    assert read_ties(tmp_path / PICKED_TIES) == marks


@pytest.fixture
def real_folder(real_data, tmp_path):
    """Three Survey of India sheets at half their size, the last on its side; and their truth."""
    names = {"a": "soi-72p15-1924.jpg", "b": "soi-72p16-1924.jpg", "c": "soi-63p14-1918.jpg"}
    truth = json.loads((real_data / "sheets/truth.json").read_text())
    (folder := tmp_path / "scans").mkdir()
    for short, name in names.items():
        scan = gdal.Open(str(real_data / "sheets" / name))
        half = {"buf_xsize": scan.RasterXSize // 2, "buf_ysize": scan.RasterYSize // 2}
        planes = scan.ReadAsArray(**half, resample_alg=gdal.GRIORA_Average)
        write(folder / f"{short}.tif", np.rot90(planes, int(short == "c"), (-2, -1)).copy())
    return folder, {short: truth[name] for short, name in names.items()}


def test_three_real_sheets_and_their_mosaic(user, laptop, real_folder):
    scene, (folder, truth) = laptop, real_folder
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    scene.open_panel()
    with scene.name_file(folder / "a.tif"):
        user.click(scene.panel.open)
    scene.settle()

    def place_frame(name):
        from_the_menu(scene, "Find the map's frame")
        from_the_menu(scene, "Place the frame", typing(user, *truth[name]["degrees"]))

    place_frame("a")
    from_the_menu(scene, "Find the grid", in_crs("EPSG:4326"))
    user.screenshot("day-1-grid")
    pixels, places = np.hsplit(np.array(truth["a"]["crossings"]), 2)
    assert np.hypot(*(scene.model.inverse(places) - pixels * UP / 2).T).mean() < 1.5
    image, start = scene.panel.canvas, scene.panel.footer.start
    assert image.width() > 540 and image.height() > 280
    assert QRect(0, 0, 1366, 768).contains(start.mapToGlobal(start.rect().bottomRight()))

    press(scene, "Next")
    from_the_menu(scene, "Find the map's frame")
    scene.use(scene.panel.actions.tie)
    for corner, east in zip(truth["b"]["neatline"], (87.75, 88)):
        tie(scene, np.array(corner) * UP / 2, (east, 24.25))
    scene.use(scene.panel.actions.zoom_all)
    user.canvas.zoomByFactor(2)
    scene.settle()
    user.screenshot("day-2-ties")
    south_east = np.array(truth["b"]["neatline"][2]) * UP / 2
    assert scene.model.forward(south_east)[0] == pytest.approx((88, 24), abs=0.005)

    press(scene, "Next")
    user.screenshot("day-3-on-its-side")
    press(scene, "r")
    place_frame("c")
    user.click(scene.panel.pages.buttons[scene.panel.sheets])
    scene.settle()
    user.screenshot("day-4-turned")
    north_west = scene.on_image(scene.model.inverse([83.75, 24.75])[0])
    south_east = scene.on_image(scene.model.inverse([84, 24.5])[0])
    assert min((south_east - north_west).x(), (south_east - north_west).y()) > 100
    assert listed(scene, sheet_list.STATE) == ["Placed", "Placed by ties", "Placed"]

    user.click(scene.panel.sheets.mosaic)
    dialog, finished = user.wait_until(lambda: scene.panel.sheets.dialog), []
    dialog.algorithmFinished.connect(lambda succeeded, _: finished.append(succeeded))
    user.focus(dialog)
    user.click(dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok))
    assert user.wait_until(lambda: finished, 250) == [True]
    user.screenshot("day-5-dialog")
    dialog.close()
    user.focus(user.window)
    (mosaic,) = [
        each for each in QgsProject.instance().mapLayers().values() if "mosaic.tif" in each.source()
    ]
    box = mosaic.extent()
    corners = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    assert corners == pytest.approx((83.75, 24, 88, 24.75), abs=0.005)
    tied_sheet = rbnc.load(folder.with_name("scans_georeferenced") / "b.rbnc.json")
    assert tied_sheet.ties.all()
    user.click(scene.panel.pages.buttons[scene.panel.sheets])
    scene.editing.map.zoom_to(np.array([(87.8, 24.2), (87.9, 24.3)]))
    scene.use(scene.panel.actions.preview)
    scene.settle()
    user.screenshot("day-6-mosaic")
    assert image.mapToGlobal(QPoint(0, image.height())).y() > 560
