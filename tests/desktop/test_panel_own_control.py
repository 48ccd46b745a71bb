"""In the panel, a sheet is placed by its frame, an index and its grid."""

import json
import shutil

import numpy as np
import pytest
from gridded_sheets import UP, Quad, write_index
from panel_scene import from_the_menu, in_crs, typing
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QPoint
from rasters import write

SHEET = Quad()


@pytest.fixture
def framed(scene, tmp_path):
    scene.open_panel(scene.add_layer(write(tmp_path / "72p15.tif", SHEET.scan())))
    from_the_menu(scene, "Find the map's frame")
    return scene


def test_typed_edges_and_then_the_grid_as_one_step_to_undo(user, framed):
    user.screenshot("framed")
    from_the_menu(framed, "Place the frame", typing(user, "9", "47", "9 15 E", "47 7 30 N"))
    assert framed.points.target == pytest.approx(SHEET.corners)
    assert SHEET.misses(framed.points).max() < 1.5
    user.screenshot("corners")
    from_the_menu(framed, "Find the grid", in_crs("EPSG:32632"))
    assert framed.points.to_fit.sum() > 40
    assert SHEET.error(framed.model) < 0.4
    user.screenshot("grid")
    framed.use(framed.panel.actions.undo)
    framed.settle()
    assert framed.points.target == pytest.approx(SHEET.corners)


def test_edges_of_another_shape_are_refused_in_the_dialog(user, framed):
    def answer(dialog):
        typing(user, "9", "47", "9.25", "47.25")(dialog)
        user.press("Return")
        assert "times as wide as high" in user.wait_until(dialog.complaint.text)
        user.screenshot("refused", dialog)
        user.fill(dialog.edges[3], "47.125")

    from_the_menu(framed, "Place the frame", answer)
    assert len(framed.points) == 4


def test_the_index_offers_the_sheet_that_the_scan_is_named_after(user, framed, tmp_path):
    footprints = {"72 P/14": SHEET.corners + 0.25, "72 P/15": SHEET.corners}
    framed.add_layer(QgsVectorLayer(str(write_index(tmp_path / "i.gpkg", footprints)), "index"))

    def answer(dialog):
        tabs = dialog.tabs.tabBar()
        user.click(tabs.mapToGlobal(tabs.tabRect(1).center()))
        dialog.field.setField("sheet")
        assert dialog.sheet.currentText() == "72 P/15"

    from_the_menu(framed, "Place the frame", answer)
    assert framed.points.target == pytest.approx(SHEET.corners)


@pytest.mark.parametrize(("place", "crs"), [((9.25, 47), 4326), ((510_000, 5_212_000), 32632)])
def test_a_click_snaps_to_a_corner_and_to_a_crossing(user, framed, place, crs):
    true = SHEET.pixels([place], crs)[0] * UP
    user.click(framed.on_image(true) + QPoint(2, -2))
    framed.settle()
    assert framed.editing.picking.begun.position == pytest.approx(true, abs=1)


def test_a_real_sheet(user, scene, real_data, tmp_path):
    name = "su-200k-m44-01.gif"
    truth = json.loads((real_data / "sheets/truth.json").read_text())[name]
    scene.open_panel(scene.add_layer(shutil.copyfile(real_data / "sheets" / name, tmp_path / name)))
    from_the_menu(scene, "Find the map's frame")

    def answer(dialog):
        typing(user, *truth["degrees"])(dialog)
        in_crs("EPSG:4284")(dialog)

    from_the_menu(scene, "Place the frame", answer)
    from_the_menu(scene, "Find the grid", in_crs(truth["grid_crs"]))
    pixels, places = np.hsplit(np.array(truth["crossings"]), 2)
    assert np.hypot(*(scene.model.inverse(places) - pixels * UP).T).mean() < 0.8
    assert scene.georeference().isValid()
    user.pause(1)
    user.wait_for_map()
