"""Turning the scan's view, a rough start by hand, and what the panel shows from the first click."""

import time

import numpy as np
import pytest
import rbnc
from hillside import write_dem
from osgeo import gdal
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QPoint
from qgis.PyQt.QtWidgets import QFileDialog
from rbnc.rbnc_plugin.panel import fitter, table


def is_ticked(layer):
    return QgsProject.instance().layerTreeRoot().findLayer(layer).itemVisibilityChecked()


def test_a_turned_view_shows_the_whole_scan_takes_clicks_and_is_remembered(user, placed, photo):
    placed.use(placed.panel.actions.turn)
    placed.settle()
    top_left, bottom_right = placed.on_image((0, 0)), placed.on_image((1600, -1200))
    assert top_left.x() > bottom_right.x() and top_left.y() < bottom_right.y()
    placed.pick((500, -480))
    assert placed.points.source[-1] == pytest.approx((500, -480), abs=6)
    placed.reopen(photo.with_name("work.qgs"))
    assert placed.panel.canvas.rotation() == 90


def test_the_view_turns_to_match_the_map(user, placed):
    user.canvas.setRotation(40)
    placed.panel.actions.turn_like_map.trigger()
    placed.settle()
    user.screenshot("like-the-map")
    ends = np.array([(780, -610), (810, -610)], float)
    on_map = placed.editing.map.direction(*placed.model.forward(ends))
    user.canvas.setRotation(0)
    assert placed.editing.image.direction(*ends) == pytest.approx(on_map, abs=3)


def test_the_preview_is_moved_turned_and_scaled_by_hand_and_starts_a_match(user, scene, photo):
    scene.open_panel(scene.add_layer(photo))
    user.canvas.setExtent(scene.base_map.extent())
    scene.use(scene.panel.actions.by_hand)
    scene.settle()
    placing, step = scene.editing.placing, user.canvas.mapUnitsPerPixel()
    before = placing.rough_corners()
    middle = user.on_map(*before.mean(axis=0))
    user.drag(middle, middle + QPoint(20, -10))
    moved = placing.rough_corners()
    assert (moved - before) / step == pytest.approx(np.tile([20, 10], (4, 1)), abs=1.5)
    goal = moved[2] + np.array([-30, 10]) * step
    user.drag(user.on_map(*moved[2]), user.on_map(*goal))
    scene.settle()
    user.screenshot("by-hand")
    assert placing.rough_corners()[2] == pytest.approx(goal, abs=2 * step)
    assert placing.rough_corners().mean(axis=0) == pytest.approx(moved.mean(axis=0))
    with user.answering(lambda menu: scene.choose(menu, "Europe")):
        scene.use(scene.panel.actions.find)
    assert user.wait_until(lambda: scene.message, 200).startswith("Found")
    scene.settle()
    misses = np.hypot(*(scene.points.target - scene.truth(scene.points.source)).T)
    assert np.median(misses) < 1500 and not scene.editing.moving_by_hand


def test_a_placed_raster_is_improved_from_where_it_lies(user, scene, photo):
    image, corners = photo.with_name("placed.tif"), [4_000_000, 3_000_000, 4_003_200, 2_997_600]
    gdal.Translate(str(image), str(photo), outputSRS="EPSG:3035", outputBounds=corners)
    scene.open_panel()
    scene.panel.edit(scene.add_layer(image))
    scene.settle()
    assert scene.panel.summary.headline.text() == "Placed by its own georeferencing"
    assert user.canvas.extent().width() < 10_000
    user.click(scene.on_image((4_000_800, 2_999_400)))
    scene.settle()
    centre = user.canvas.center()
    assert (centre.x(), centre.y()) == pytest.approx(scene.editing.picking.begun.position, abs=1)


def test_an_earlier_result_makes_way_for_the_base_map(user, placed):
    result = placed.georeference()
    assert is_ticked(result)
    placed.pick((500, -480))
    assert not is_ticked(result)
    placed.panel.messages.clearWidgets()
    assert placed.georeference() is result and is_ticked(result)
    placed.pick((1100, -750))
    placed.panel.close()
    user.wait_until(lambda: is_ticked(result))


def test_two_points_show_the_crs_residuals_scale_and_rotation(scene, photo):
    source, turn = np.array([(300.0, -300), (1300, -900)]), np.radians(30)
    matrix = 2 * np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    target = source @ matrix + (500_000, 5_000_000)
    rbnc.write_gcps(rbnc.ControlPoints.of(source, target, 32632), f"{photo}.points")
    scene.open_panel(scene.add_layer(photo))
    assert scene.panel.summary.detail.text().endswith("2 m/px, turned 30.0°")
    assert scene.column(table.ERROR) == ["(0.0)", "(0.0)"]
    header = scene.panel.table.horizontalHeader()
    assert "EPSG:32632" in header.model().headerData(table.MAP_X, header.orientation())


def test_show_point_scrolls_to_a_point_that_is_selected_already(user, placed):
    rows = placed.panel.table
    placed.editing.session.select([11])
    rows.scrollToTop()
    placed.panel.pages.turn_to(None)
    placed.panel.summary.warning.linkActivated.emit("11")
    placed.settle()
    assert rows.isVisible()
    assert rows.viewport().rect().contains(rows.visualRect(rows.model().index(11, 0)).center())


def test_only_heights_are_offered_as_a_dem(placed, photo):
    placed.add_layer(write_dem(photo.with_name("hills.tif")))
    dems = placed.panel.options.dem
    assert [dems.itemText(row) for row in range(1, dems.count())] == ["hills"]


def test_a_long_fit_shows_and_can_be_cancelled(user, placed, monkeypatch):
    def endless(points, feedback, **_):
        while True:
            feedback.step(0)
            time.sleep(0.01)

    monkeypatch.setattr(fitter, "fit", endless)
    user.click(placed.cell("1", table.STATUS))
    user.press("d")
    user.wait_until(placed.panel.footer.cancel.isVisible)
    user.screenshot("long-fit")
    user.click(placed.panel.footer.cancel)
    placed.settle()
    assert placed.model is None and "cancelled" in placed.panel.summary.warning.text()


def test_a_pdf_asks_for_its_page_and_resolution(user, scene, tmp_path, monkeypatch):
    if not (driver := gdal.GetDriverByName("PDF")) or not driver.GetMetadataItem("DCAP_OPEN"):
        pytest.skip("this GDAL reads no PDF")
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages(tmp_path / "atlas.pdf") as pages:
        for inches in 2, 3:
            pages.savefig(Figure((inches, 2)))

    def answer(dialog):
        user.fill(dialog.page, 2)
        user.fill(dialog.dpi, 300)
        user.screenshot("pdf", dialog)
        user.press("Return")

    scene.open_panel()
    chosen = str(tmp_path / "atlas.pdf"), ""
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: chosen)  # two dialogs in a row
    with user.answering(answer):
        user.click(scene.panel.open)
    scene.settle()
    assert scene.editing.source.frame.size == (900, 600)
