"""The panel, from the first click to the georeferenced layer."""

import numpy as np
import rbnc
from qgis.core import QgsProject
from qgis.utils import iface
from rbnc.rbnc_plugin.panel import table

SPREAD = [
    (330, -330),
    (1280, -900),
    (1250, -330),
    (300, -900),
    (800, -600),
    (780, -250),
    (800, -950),
    (280, -620),
    (1300, -600),
    (560, -450),
    (1040, -760),
]


def test_an_image_from_no_points_to_a_reopened_project(user, scene, photo):
    scene.open_panel()
    user.screenshot("1-empty")
    with scene.name_file(photo):
        user.click(scene.panel.open)
    scene.settle()
    user.screenshot("2-no-points")
    assert scene.editing.preview.covers(user.canvas.center())

    for count, source in enumerate(SPREAD, 1):
        scene.editing.map.canvas.zoomToFullExtent()
        scene.pick(source, off=(5e5, 0) if count == 10 else (0, 0))
        assert len(rbnc.read_gcps(photo)) == count
        if count in (1, 2, 4):
            user.screenshot(f"3-{count}-points")
    user.click(scene.on_image((560, -760)))
    scene.settle()
    user.screenshot("4-ellipse")
    user.press("Escape")
    scene.editing.map.canvas.zoomToFullExtent()
    scene.settle()
    scene.panel.footer.output.setFilePath("photo_georeferenced.tif")  # for the manual's picture
    user.screenshot("5-blunder")
    assert scene.model.to_recheck == (9,) and scene.column(table.STATUS).count("Used") == 10
    assert "point 10" in scene.panel.summary.warning.text().replace("&nbsp;", " ")

    wrong, right = scene.points.target[9], scene.truth(scene.points.source)[9]
    user.drag(scene.on_map(wrong), scene.on_map(right))
    scene.settle()
    assert scene.model.to_recheck == ()
    user.press("ctrl+z")
    scene.settle()
    assert scene.model.to_recheck == (9,)
    assert rbnc.read_gcps(photo).target[9].tolist() == wrong.tolist()
    user.press("ctrl+shift+z")
    scene.settle()
    assert scene.model.to_recheck == ()

    result = scene.georeference()
    user.screenshot("6-georeferenced")
    assert result.crs().authid() == "EPSG:3035"
    points = scene.points
    QgsProject.instance().write(str(photo.with_name("work.qgz")))
    iface.newProject(False)
    assert scene.editing is None
    scene.panel.close()
    iface.addProject(str(photo.with_name("work.qgz")))
    scene.settle()
    assert scene.panel.isVisible()
    np.testing.assert_array_equal(scene.points.target, points.target)
    np.testing.assert_array_equal(scene.points.source, points.source)
    assert scene.panel.footer.output.filePath() == result_path(photo)
    assert scene.model is not None


def result_path(photo):
    return str(photo.with_name("photo_georeferenced.tif"))
