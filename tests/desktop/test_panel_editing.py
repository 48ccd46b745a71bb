"""Every way to make and change a point."""

import time

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsSnappingConfig,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtWidgets import QApplication
from rasters import write
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.matching import matcher
from rbnc.rbnc_plugin.panel import jobs, table

NEW = np.array([480.0, -750.0])
SCREEN_PIXEL = 6000  # metres on the map, about; on the image it is four of the photo's


def test_the_map_jumps_to_the_expected_place_and_shows_its_ellipse(user, placed):
    user.click(placed.on_image(NEW))
    placed.settle()
    truth = placed.truth(placed.editing.picking.begun.position[None])[0]
    ellipse = placed.editing.marks[placed.editing.map].shown.ellipse
    centre = user.canvas.center()
    assert [centre.x(), centre.y()] == pytest.approx(ellipse[:-1].mean(axis=0))
    assert (ellipse.min(axis=0) < truth).all() and (truth < ellipse.max(axis=0)).all()
    user.press("Escape")
    assert placed.editing.picking.begun is None and len(placed.points) == 12


def test_a_point_can_begin_on_the_preview(user, placed):
    shown_at = placed.model.forward([NEW])[0]
    user.click(placed.on_map(shown_at))
    user.click(placed.on_map(shown_at + 30_000))
    assert placed.points.source[12] == pytest.approx(NEW, abs=3)
    assert placed.points.target[12] == pytest.approx(shown_at + 30_000, abs=SCREEN_PIXEL)


def test_with_the_preview_off_a_point_begins_on_the_map_and_the_image_jumps(user, placed):
    user.click(placed.cell("1", table.STATUS))
    user.press("p")
    user.click(placed.on_map(placed.truth(NEW[None])[0]))
    placed.settle()
    centre = placed.panel.canvas.center()
    assert [centre.x(), centre.y()] == pytest.approx(NEW, abs=15)
    assert len(placed.editing.marks[placed.editing.image].shown.ellipse)
    user.click(placed.on_image(NEW))
    assert placed.points.source[12] == pytest.approx(NEW, abs=3)


def test_a_click_on_the_map_snaps(user, placed):
    x, y = target = placed.truth(NEW[None])[0]
    towns, town = QgsVectorLayer("Point?crs=EPSG:3035", "towns", "memory"), QgsFeature()
    town.setGeometry(QgsGeometry.fromWkt(f"Point({x} {y})"))
    towns.dataProvider().addFeature(town)
    placed.add_layer(towns)
    snapping = QgsProject.instance().snappingConfig()
    snapping.setEnabled(True)
    snapping.setMode(QgsSnappingConfig.SnappingMode.AllLayers)
    QgsProject.instance().setSnappingConfig(snapping)
    user.click(placed.on_image(NEW))
    placed.settle()
    user.move(placed.on_map(target) + QPoint(6, 0))
    user.wait_until(lambda: user.canvas.snappingUtils().locatorForLayer(towns).hasIndex())
    user.click(placed.on_map(target) + QPoint(4, 3))
    assert placed.points.target[12] == pytest.approx(target, abs=1e-6)


def test_coordinates_are_typed_in_any_crs(user, placed):
    user.click(placed.on_image(NEW))
    user.type("12 ft\t5\n")
    assert "neither a number nor an angle" in placed.message and len(placed.points) == 12
    user.screenshot("typing")
    placed.panel.prompt.crs.setCrs(QgsCoordinateReferenceSystem("EPSG:4258"))
    user.fill(placed.panel.prompt.east, "0 30 W")
    user.fill(placed.panel.prompt.north, "42d45'36\"N\n")
    expected = reprojection("EPSG:4258", "EPSG:3035")(np.array([[-0.5, 42.76]]))[0]
    assert placed.points.target[12] == pytest.approx(expected, abs=1e-3)


def test_a_cell_can_be_typed_over(user, placed):
    before = placed.points.target[1].tolist()
    user.double_click(placed.cell("2", table.MAP_Y))
    user.press("ctrl+a")
    user.type("2700000,5\n")
    assert placed.points.target[1].tolist() == [before[0], 2700000.5]


def test_an_end_is_dragged_and_nudged_and_the_nudges_are_one_step(user, placed):
    start = placed.points
    user.drag(placed.on_image(start.source[4]), placed.on_image(start.source[4] + (60, 0)))
    dragged = placed.points.source[4]
    assert dragged == pytest.approx(start.source[4] + (60, 0), abs=3)
    user.press("Up", "Up", "shift+Left")
    step = placed.panel.canvas.mapUnitsPerPixel()
    assert placed.points.source[4] == pytest.approx(dragged + step * np.array([-10, 2]))
    user.click(placed.on_map(start.target[4]))
    user.press("Right")
    moved = placed.points.target[4] - start.target[4]
    assert moved == pytest.approx([user.canvas.mapUnitsPerPixel(), 0], abs=1e-3)
    user.press("ctrl+z", "ctrl+z")
    assert placed.points.source[4].tolist() == dragged.tolist()
    user.press("ctrl+z")
    assert placed.points is start


def test_dragging_elsewhere_pans(user, placed):
    before = user.canvas.center().x()
    start = placed.on_map(placed.truth(NEW[None])[0])
    user.drag(start, start + QPoint(50, 0))
    assert before - user.canvas.center().x() == pytest.approx(50 * user.canvas.mapUnitsPerPixel())
    assert placed.editing.picking.begun is None


def test_points_are_marked_deleted_and_brought_back(user, placed):
    for point, key in ("1", "d"), ("5", "c"), ("3", "k"), ("4", "Delete"):
        user.click(placed.cell(point, table.STATUS))
        user.press(key)
    user.click(placed.cell("6", table.ID) - QPoint(placed.panel.table.columnWidth(0) // 2 - 10, 0))
    placed.settle()
    user.screenshot("marked")
    assert placed.column(table.ID)[:5] == ["1", "2", "3", "5", "6"]
    assert placed.column(table.STATUS)[:5] == ["Disabled", "Used", "Kept", "Check", "Disabled"]
    assert "at check points" in placed.panel.summary.detail.text()
    for _ in range(5):
        placed.use(placed.panel.actions.undo)
    placed.settle()
    assert placed.column(table.STATUS) == ["Used"] * 12


def test_the_worst_point_is_found_by_sorting_and_zoomed_to(user, placed):
    header = placed.panel.table.horizontalHeader()
    at = header.mapToGlobal(QPoint(header.sectionViewportPosition(table.ERROR) + 20, 8))
    user.click(at)
    user.pause(0.05)
    user.click(at)
    worst = int(np.hypot(*placed.model.residuals.T).argmax())
    assert placed.column(table.ID)[0] == placed.points.ids[worst]
    sizes = {canvas: canvas.mapUnitsPerPixel() for canvas in (user.canvas, placed.panel.canvas)}
    user.click(placed.cell(placed.points.ids[worst], table.ERROR), "right")
    placed.choose(user.wait_until(QApplication.activePopupWidget), "Zoom")
    placed.settle()
    placed.panel.table.sortByColumn(table.ID, Qt.SortOrder.AscendingOrder)
    for canvas, ends in (
        (user.canvas, placed.points.target),
        (placed.panel.canvas, placed.points.source),
    ):
        assert [canvas.center().x(), canvas.center().y()] == pytest.approx(ends[worst])
        assert canvas.mapUnitsPerPixel() < sizes[canvas] / 3


def test_a_click_off_the_image_is_refused(user, placed):
    placed.panel.canvas.zoomByFactor(2)
    user.click(placed.on_image((-300, -600)))
    assert "outside the image" in placed.message and placed.editing.picking.begun is None


def test_quick_changes_end_with_the_fit_of_the_last(user, placed):
    user.click(placed.on_map(placed.points.target[4]))
    user.press(*["shift+Right"] * 8)
    placed.settle()
    np.testing.assert_array_equal(placed.model.points.target, placed.points.target)
    assert placed.model.to_recheck == (4,)


def test_a_mask_is_drawn_changed_and_cuts_the_result(user, placed, photo):

    corners = [(300, -220), (1400, -220), (1400, -1000), (200, -1000)]
    placed.use(placed.panel.actions.mask)
    for corner in corners:
        user.click(placed.on_image(corner))
    user.screenshot("mask-begun")
    user.click(placed.on_image(corners[3]), "right")
    user.drag(placed.on_image(corners[0]), placed.on_image((600, -220)))
    placed.settle()
    user.screenshot("mask")
    assert rbnc.read_mask(photo).vertices[:2] == pytest.approx(
        np.array([(600, -220), corners[1]]), abs=3
    )
    cut, kept = (QgsPointXY(*xy) for xy in placed.model.forward([(330, -330), (800, -600)]))
    assert placed.editing.preview.covers(kept) and not placed.editing.preview.covers(cut)
    result = placed.georeference().dataProvider()
    assert (result.sample(kept, 4)[0], result.sample(cut, 4)[0]) == (255, 0)
    user.click(placed.cell("1", table.STATUS))
    user.press("ctrl+z", "ctrl+z")
    assert rbnc.read_mask(photo) is None


def test_more_points_are_found_by_matching(user, placed):
    with user.answering(lambda menu: placed.choose(menu, "Europe")):
        placed.use(placed.panel.actions.find)
    assert user.wait_until(lambda: placed.message, 200).startswith("Found")
    placed.settle()
    assert len(placed.points) > 60 and len(np.unique(placed.points.source, axis=0)) == len(
        placed.points
    )
    found = placed.points.take(np.arange(12, len(placed.points)))
    assert np.median(np.hypot(*(found.target - placed.truth(found.source)).T)) < 1500
    user.screenshot("matched")
    placed.use(placed.panel.actions.undo)
    assert len(placed.points) == 12


def test_a_scans_frame_is_found(user, scene, photo):
    paper = np.full((1200, 1600), 240, np.uint8)
    paper[146:1054, 196:1404] = 20
    paper[150:1050, 200:1400] = gdal.Open(str(photo)).ReadAsArray(
        400, 350, 800, 500, buf_xsize=1200, buf_ysize=900
    )[0]
    scene.open_panel(scene.add_layer(write(photo.with_name("scan.tif"), paper)))
    button = scene.panel.toolbar.widgetForAction(scene.panel.actions.mask)
    with user.answering(lambda menu: scene.choose(menu, "Find the map")):
        user.click(button.mapToGlobal(QPoint(button.width() - 4, 10)))
    scene.settle()
    assert scene.points.frame.mask.bounds == pytest.approx((200, -1050, 1400, -150), abs=6)


def test_matching_can_be_cancelled_and_ends_with_its_layer(user, placed, monkeypatch):
    def once_cancelled(start, count, feedback, attempt=matcher.attempt):
        """Or a fast machine could finish the match before the click."""
        deadline = time.monotonic() + 60
        while not feedback.cancelled() and time.monotonic() < deadline:
            time.sleep(0.01)
        return attempt(start, count, feedback)

    monkeypatch.setattr(matcher, "attempt", once_cancelled)
    for end in lambda: user.click(placed.panel.footer.cancel), placed.panel.close:
        points = placed.points
        jobs.find_points(placed.editing, placed.panel.runner, placed.base_map, rbnc.Feedback())
        user.pause(0.1)
        user.screenshot("running")
        session = placed.editing.session
        end()
        user.wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
        placed.settle()
        assert session.points is points and placed.message == ""
