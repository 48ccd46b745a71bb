"""A drone's photo in the panel is placed by its tags, and a click corrects it."""

import numpy as np
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRectangle
from rbnc.scripts.flown import CRS, ORIGIN, MadeUpFlight


def test_a_photo_is_placed_by_its_tags_and_then_by_a_point(user, scene, tmp_path):
    flight = MadeUpFlight(1, 1, gps=3)
    scene.truth = lambda source: flight.landed(0, source * (1, -1))
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(CRS))
    scene.open_panel(scene.add_layer(flight.write(tmp_path)[0]))
    user.canvas.setExtent(QgsRectangle(*(ORIGIN - 60), *(ORIGIN + 60)))
    user.canvas.refresh()
    scene.settle()
    user.screenshot("photo-by-its-tags")
    assert scene.panel.summary.detail.text().startswith("Its tags alone")
    assert "heading tag" in scene.panel.summary.warning.text()
    west, _, _, north = gdal.Open(scene.georeference().source()).GetGeoTransform()[:4]
    assert np.abs([west, north] - scene.truth(np.zeros((1, 2)))).max() < 15

    before = scene.model.image_error
    scene.pick((240, -180))
    assert scene.panel.summary.detail.text().startswith("Its tags and 1 point")
    assert np.hypot(*scene.model.offsets[0]) < 0.5 and scene.model.image_error < before
