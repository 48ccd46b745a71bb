"""Each map in the panel has its own points, mask and output, whatever becomes of its layer."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QPoint
from qgis.utils import iface

NEW, OTHER = (480, -750), (1100, -480)
FRAME = [(300, -280), (1300, -280), (1300, -940), (300, -940)]


def pixels(points):
    return points.frame.to_pixels(points.source)


def outline(scene, corners):
    if not scene.editing.drawing_mask:
        scene.use(scene.panel.actions.mask)
    for corner in corners:
        scene.user.click(scene.on_image(corner))
    scene.user.click(scene.on_image(corners[-1]), "right")
    scene.user.press("Escape")
    scene.settle()


def come_back(scene):
    """From the map to the panel."""
    scene.user.move(scene.user.canvas)
    scene.user.move(scene.panel.canvas)
    scene.settle()


def choose_map(scene, text):
    maps = scene.panel.maps
    scene.user.click(maps)
    scene.user.wait_until(maps.view().isVisible)
    row = next(row for row in range(maps.count()) if maps.itemText(row).startswith(text))
    maps.view().setCurrentIndex(maps.model().index(row, 0))
    scene.user.press("Return")
    scene.settle()


@pytest.mark.parametrize("when", ["reopened", "open"])
def test_points_stay_on_their_pixels_after_a_world_file(placed, photo, when):
    before = pixels(placed.points)
    affine = rbnc.fit(placed.points, method="geometric", geometry="affine")
    rbnc.export_model(affine, photo.with_suffix(".jgw"))
    if when == "reopened":
        placed.reopen(photo.with_name("work.qgs"))
    else:
        come_back(placed)
    assert placed.points.frame.kind == "map" and placed.editing.source.layer.extent().width() > 1e5
    placed.user.click(placed.on_image(placed.points.frame.from_pixels(np.array([480, 750]))))
    placed.settle()
    placed.user.click(placed.on_map(placed.truth(np.array([NEW], float))[0]))
    placed.settle()
    saved = pixels(rbnc.read_gcps(photo))
    assert saved[:12] == pytest.approx(before, abs=1e-3)
    assert saved[12] == pytest.approx((480, 750), abs=6)


@pytest.mark.parametrize("text", ["", "mapX,mapY,sourceX,sourceY,enable\n", "\0\0 no points"])
def test_the_projects_copy_serves_for_a_file_that_has_lost_its_points(placed, photo, text):
    placed.pick(NEW)
    Path(f"{photo}.points").write_text(text)
    placed.reopen(photo.with_name("work.qgs"))
    assert len(placed.points) == 13 and "project's copy" in placed.message
    placed.pick(OTHER)
    assert len(rbnc.read_gcps(photo)) == 14


def test_another_data_source_has_its_own_points_and_output(placed, photo):
    placed.pick(NEW)
    first = Path(placed.georeference().source())
    before, other = first.read_bytes(), Path(shutil.copy(photo, photo.with_name("b.jpg")))
    rbnc.write_gcps(placed.points.take([0, 2, 11]), f"{other}.points")
    layer = placed.editing.source.layer
    for path, count in (shutil.copy(photo, photo.with_name("c.jpg")), 0), (other, 3):
        layer.setDataSource(str(path), layer.name(), "gdal")
        placed.settle()
        assert len(placed.points) == count
    assert Path(placed.georeference().source()).name == "b_georeferenced.tif"
    assert first.read_bytes() == before and len(rbnc.read_gcps(photo)) == 13


def test_a_duplicated_layer_is_a_second_map(placed, photo):
    outline(placed, FRAME)
    first = (original := placed.editing.source.layer).id()
    files = {file: file.read_bytes() for file in photo.parent.glob("photo.jpg.*")}
    placed.panel.edit(placed.add_layer(original.clone()))
    placed.settle()
    assert len(placed.points) == 0 and "one of several maps" in placed.message
    placed.pick(NEW)
    placed.pick(OTHER)
    result = placed.georeference()
    beyond = QgsPointXY(*placed.model.forward([(200, -600)])[0])
    assert result.dataProvider().sample(beyond, 4)[0] == 255  # the first map's mask is not its own
    assert files == {file: file.read_bytes() for file in files}
    placed.reopen(photo.with_name("work.qgs"))
    assert len(placed.points) == len(rbnc.read_gcps(photo, pick=2)) == 2
    placed.panel.edit(QgsProject.instance().mapLayer(first))
    assert len(placed.points) == 12 and placed.points.frame.mask


def test_an_inset_is_added_by_name_and_joins_the_mosaic(user, placed, photo, run):
    outline(placed, FRAME)
    with user.answering(lambda dialog: (user.focus(dialog), user.type("\n"))):
        placed.panel.maps.activated.emit(1)  # the open list would pass for the dialog
    placed.settle()
    placed.pick(NEW)
    placed.pick(OTHER)
    outline(placed, [(400, -400), (1200, -400), (400, -850)])
    placed.reopen(photo.with_name("work.qgs"))
    assert placed.panel.maps.currentText() == "inset" and len(placed.points) == 2
    assert len(placed.points.frame.mask.vertices) == 3
    choose_map(placed, "Main map")
    assert len(placed.points) == 12 and len(placed.points.frame.mask.vertices) == 4
    outputs = run("mosaic", INPUT=[str(photo)], OUTPUT="TEMPORARY_OUTPUT", FOOTPRINTS="memory:")
    assert [each["points"] for each in outputs["FOOTPRINTS"].getFeatures()] == [12, 2]


def test_a_page_has_its_own_points(scene, photo):
    book = photo.with_name("book.tif")
    gdal.Translate(str(book), str(photo), width=400, height=300)
    gdal.Translate(str(book), str(photo), creationOptions=["APPEND_SUBDATASET=YES"])
    scene.open_panel(scene.add_layer(book))
    choose_map(scene, "Page 2")
    for source in NEW, OTHER:
        scene.pick(source)
    assert not scene.panel.unsaved.isVisible()
    assert Path(scene.georeference().source()).name == "book (page 2)_georeferenced.tif"
    assert len(rbnc.read_gcps(f"GTIFF_DIR:2:{book}")) == 2
    choose_map(scene, "Page 1")
    assert len(scene.points) == 0


@pytest.mark.parametrize("noticed", [True, False])
def test_a_mask_that_is_edited_outside_is_reloaded_or_backed_up(placed, photo, noticed):
    outline(placed, FRAME)
    file = Path(f"{photo}.mask.geojson")
    document = json.loads(file.read_text())
    del document["features"][0]["geometry"]["coordinates"][0][1]
    file.write_text(edited := json.dumps(document))
    if noticed:
        come_back(placed)
        assert len(placed.points.frame.mask.vertices) == 3 and file.read_text() == edited
    placed.editing.outlining.set_mask("Mask", rbnc.Mask.of([[FRAME]]))
    assert Path(f"{file}.bak").read_text() == edited


@pytest.mark.parametrize("picked_here", [True, False])
def test_points_are_not_used_on_a_larger_copy_of_the_scan(placed, photo, picked_here):
    if picked_here:
        placed.pick(NEW)
    points = Path(f"{photo}.points").read_bytes()
    project = str(photo.with_name("work.qgs"))
    assert QgsProject.instance().write(project)
    iface.newProject(False)
    gdal.Translate(str(photo), str(shutil.copy(photo, photo.with_name("small.jpg"))), width=3200)
    iface.addProject(project)
    placed.settle()
    assert len(placed.points) == 0 and "1600 × 1200" in placed.message
    placed.pick(NEW)
    assert points in [file.read_bytes() for file in photo.parent.glob("*.bak")]


def test_the_crs_of_typed_corners_is_remembered_and_shown(user, scene, photo):
    def type_corner(source, east, north):
        user.click(scene.on_image(source))
        user.fill(scene.panel.prompt.east, east)
        user.fill(scene.panel.prompt.north, f"{north}\n")
        scene.settle()

    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    scene.open_panel(scene.add_layer(photo))
    scene.panel.prompt.crs.setCrs(QgsCoordinateReferenceSystem("EPSG:4144"))
    type_corner(FRAME[0], "87 30 E", "24 30 N")
    scene.panel.prompt.crs.setCrs(QgsCoordinateReferenceSystem())  # as in a QGIS just started
    scene.reopen(photo.with_name("work.qgs"))
    assert scene.panel.prompt.crs.crs().authid() == "EPSG:4144"
    type_corner(FRAME[2], "87 45 E", "24 15 N")
    scene.panel.prompt.crs.setCrs(QgsCoordinateReferenceSystem())
    assert scene.points.target == pytest.approx(np.array([[87.5, 24.5], [87.75, 24.25]]), abs=1e-7)


def test_a_blunder_is_disabled_in_a_copy_of_the_points(placed, photo):
    placed.pick(NEW, off=(900_000, 0))
    assert placed.model.outliers == (12,)
    with placed.name_file(copy := photo.with_name("copy.csv")):
        placed.use(placed.panel.actions.save)
    assert rbnc.read_gcps(copy).enabled.tolist() == [True] * 12 + [False]


def test_a_legend_across_the_frame_is_cut_from_the_preview_and_the_file(user, placed):
    outline(placed, FRAME)
    outline(placed, [(1050, -720), (1450, -720), (1450, -1050), (1050, -1050)])
    places = placed.model.forward([(700, -600), (1180, -830), (1380, -830)])
    placed.panel.opacity.setValue(100)
    placed.settle()
    shown = placed.editing.preview.image
    on_screen = placed.editing.map.pixels(places) * shown.width() / user.canvas.width()
    in_preview = [shown.pixelColor(QPoint(*map(int, at))).alpha() for at in on_screen]
    provider = placed.georeference().dataProvider()
    in_file = np.nan_to_num([provider.sample(QgsPointXY(*at), 4)[0] for at in places]).tolist()
    assert in_preview == in_file == [255, 0, 0]


def test_points_that_release_two_kept_in_the_project_alone_are_there(scene, photo):
    layer = scene.add_layer(photo)
    text = "mapX,mapY,sourceX,sourceY,enable\n4e6,3e6,480,-750,1\n"
    record = {"points": text, "points_problem": "read-only", "mask_problem": "read-only"}
    record["mask"] = [[[*map(list, FRAME), list(FRAME[0])]]]
    QgsProject.instance().writeEntry("rbnc", "layers", json.dumps({layer.id(): record}))
    scene.open_panel(layer)
    scene.reopen(photo.with_name("work.qgs"))
    assert scene.points.source.tolist() == [[480, -750]] and scene.points.frame.mask
