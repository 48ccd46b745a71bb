"""The preview shows what Georeference will write."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
)
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.panel.background import Rendering
from rbnc.scripts.creased_page import Photo


@pytest.fixture
def dots(photo):
    """Paint the photo over with soft dots on white, and give their source positions."""
    profile = np.exp(-(((np.arange(1600) + 0.5) % 100 - 50) ** 2) / 128)
    image = gdal.GetDriverByName("MEM").Create("", 1600, 1200)
    image.WriteArray(255 - 255 * np.outer(profile[:1200], profile))
    gdal.Translate(str(photo), image, creationOptions=["QUALITY=100"])
    return grid_over((50, -1150, 1550, -50), 16, 12)


@pytest.mark.parametrize(
    "crs, rotation, zoom", [("EPSG:3035", 0, 1), ("EPSG:3857", 30, 0.5), ("EPSG:4326", 0, 0.2)]
)
def test_the_preview_follows_the_model_within_half_a_pixel(user, dots, placed, crs, rotation, zoom):
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(crs))
    user.canvas.setRotation(rotation)
    user.canvas.zoomByFactor(zoom)
    placed.settle()
    ink, ratio = (
        255 - Rendering(placed.editing.preview.image, None).grey(),
        user.window.devicePixelRatioF(),
    )
    to_map = QgsCoordinateTransform(
        placed.base_map.crs(), QgsProject.instance().crs(), QgsProject.instance()
    )
    misses, reach = [], round(16 * ratio / zoom)
    for x, y in placed.model.forward(dots):
        at = user.canvas.getCoordinateTransform().transform(to_map.transform(x, y))
        expected = ratio * np.array([at.y(), at.x()])
        top, left = corner = expected.astype(int) - reach
        if (corner >= 0).all() and (corner + 2 * reach < ink.shape).all():
            blob = np.maximum(ink[top : top + 2 * reach, left : left + 2 * reach] - 40, 0)
            # On a narrow map, the next dot reaches into the window's corners.
            blob *= np.hypot(*(np.indices(blob.shape) + 0.5 - reach)) < reach
            centroid = (np.indices(blob.shape) * blob).sum(axis=(1, 2)) / blob.sum()
            misses.append(corner + centroid + 0.5 - expected)
    user.canvas.setRotation(0)
    assert len(misses) > 3 and np.hypot(*np.transpose(misses)).max() < 0.5


def test_without_points_the_image_follows_the_view_and_then_hangs_from_the_first(
    user, scene, photo
):
    scene.open_panel(scene.add_layer(photo))
    user.canvas.zoomByFactor(0.5)
    scene.settle()
    assert scene.editing.placing.source_under(centre(user)) == pytest.approx((800, -600), abs=0.1)
    scene.pick((700, -500))
    assert scene.editing.placing.source_under(scene.points.target[0]) == pytest.approx(
        scene.points.source[0]
    )


def centre(user):
    return np.array([user.canvas.center().x(), user.canvas.center().y()])


def test_the_slider_sets_the_opacity(user, placed):
    at = placed.on_map(placed.model.forward([(800, -60)])[0])  # the dark table, over white
    user.click(placed.panel.opacity)
    greys = []
    for key in "Home", "End":
        user.press(key)
        greys.append(
            user.screenshot("opacity", user.window)
            .pixelColor(at * user.window.devicePixelRatio())
            .green()
        )
    assert greys == pytest.approx([255, 62], abs=3)


def test_the_next_point_is_suggested_where_there_is_something_to_see(placed):
    suggestion = placed.editing.fitter.suggestion
    around = suggestion + 30 * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
    assert Photo(1600).on_page(around).any()
    assert np.hypot(*(placed.points.source - suggestion).T).min() > 60
