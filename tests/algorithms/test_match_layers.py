"""Web maps and vector layers as the reference of a match."""

import threading
from pathlib import Path

import numpy as np
import pytest
import rbnc
from map_server import CORNER, PIXEL, ZOOM, serving
from matched_pair import COPY, LAND, VALUES
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop
from rbnc import as_reference
from rbnc.algorithms.support import reference
from rbnc.benchmarks.pairs import Copy, save
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.ground import ground_offsets
from rbnc.rbnc_plugin.matching import drawn

pytestmark = pytest.mark.usefixtures("processing")


@pytest.fixture
def server():
    with serving(LAND) as running:
        yield running


@pytest.fixture
def image(tmp_path):
    return save(tmp_path / "photo.tif", VALUES)


def rough_points(copy=COPY):
    clicks = copy.clicks(4)
    return rbnc.ControlPoints.of(clicks.source, CORNER + PIXEL * clicks.target, 3857)


def pixels_off(points, copy=COPY):
    return copy.errors(points.source, (points.target - CORNER) / PIXEL).mean()


def test_only_the_tiles_around_the_start_are_fetched(run, server, image, tmp_path):
    rbnc.write_gcps(rough_points(), f"{image}.points")
    tiles = QgsRasterLayer(server.xyz(), "base map", "wms")
    server.requests.clear()
    output = run("matchpoints", INPUT=image, REFERENCE=tiles, OUTPUT=tmp_path / "m.gpkg")["OUTPUT"]
    points = rbnc.read_gcps(output)
    assert len(points) > 200
    assert pixels_off(points) < 0.25  # tiles are placed to a quarter of a pixel
    assert {path.split("/")[1] for path in server.requests} == {str(ZOOM)}
    assert len(server.requests) <= 20


@pytest.mark.parametrize("cause", ["the layer's deepest level", "the limit"])
def test_coarser_tiles_serve_where_finer_ones_cannot(server, image, monkeypatch, cause):
    if cause == "the limit":
        monkeypatch.setattr(drawn, "MOST_PIXELS", 200_000)
    tiles = QgsRasterLayer(server.xyz(19 if cause == "the limit" else ZOOM - 1), "base", "wms")
    server.requests.clear()
    assert pixels_off(rbnc.match_points(image, as_reference(tiles), rough_points())) < 0.3
    assert {path.split("/")[1] for path in server.requests} == {str(ZOOM - 1)}


@pytest.mark.parametrize("clicked", [True, False])
def test_a_wms_layer_serves_with_or_without_a_start(server, image, clicked):
    layer = as_reference(QgsRasterLayer(server.wms(), "orthophoto", "wms"))
    assert pixels_off(rbnc.match_points(image, layer, rough_points() if clicked else None)) < 0.15


@pytest.mark.parametrize("kind", ["xyz", "wms"])
@pytest.mark.parametrize("status", [403, 500])
def test_a_failing_server_is_named(run, server, image, kind, status):
    layer = QgsRasterLayer(getattr(server, kind)(), "base map", "wms")
    server.status = lambda path: status
    rbnc.write_gcps(rough_points(), f"{image}.points")
    with pytest.raises(QgsProcessingException, match=f"layer base map .* failed: HTTP {status}"):
        run("matchpoints", INPUT=image, REFERENCE=layer, OUTPUT="memory:")


def test_missing_tiles_are_left_out_with_a_warning(server, image):
    tiles, warnings = as_reference(QgsRasterLayer(server.xyz(), "base map", "wms")), []
    server.status = lambda path: 404 if int(path[:-4].split("/")[3]) % 3 == 0 else 200
    feedback = rbnc.Feedback(warn=warnings.append)
    assert pixels_off(rbnc.match_points(image, tiles, rough_points(), feedback=feedback)) < 0.25
    assert "layer base map" in warnings[0]


def test_a_slow_server_can_be_cancelled(server, image, monkeypatch):
    # Qt may yet send any request of the strip that is being drawn, so a strip gets few tiles.
    monkeypatch.setattr(reference, "_STRIP", 32)
    tiles = as_reference(QgsRasterLayer(server.xyz(), "base map", "wms"))
    over, answered = threading.Event(), []

    def stall(path):
        over.wait(60)  # runs out only if the match goes on waiting
        answered.append(path)
        return 500

    server.requests.clear()
    server.status = stall
    feedback = rbnc.Feedback(cancelled=lambda: bool(server.requests))
    try:
        with pytest.raises(rbnc.Cancelled):
            rbnc.match_points(image, tiles, rough_points(), feedback=feedback)
        assert not answered
    finally:
        over.set()
    assert len(server.requests) < 10  # those that were under way


def islands():
    """A layer of them, and a map on which they differ from the sea in hue alone."""
    rng, layer = np.random.default_rng(1), QgsVectorLayer("Polygon?crs=EPSG:3857", "land", "memory")
    places, land = np.indices((420, 560)) + 0.5, np.zeros((420, 560))
    for x, y in grid_over((70, 70, 490, 350), 4, 3) + rng.normal(0, 8, (12, 2)):
        heights = rng.normal(0, 3.5, (7, 2)) @ [1, 1j]

        def radius(angle, heights=heights):
            return 42 + (np.exp(1j * angle[..., None] * np.arange(2, 9)) @ heights).real

        offsets = places[1] - x + 1j * (places[0] - y)
        land += np.clip(radius(np.angle(offsets)) - np.abs(offsets) + 0.5, 0, 1)
        angles = np.linspace(0, 2 * np.pi, 200)
        coast = x + 1j * y + radius(angles) * np.exp(1j * angles)
        ring = [QgsPointXY(*CORNER + PIXEL * np.array([z.real, -z.imag])) for z in coast]
        feature = QgsFeature()
        feature.setGeometry(QgsGeometry.fromPolygonXY([ring]))
        layer.dataProvider().addFeature(feature)
    layer.updateExtents()
    copy = Copy(100 + 60 * land.clip(0, 1), noise=2)
    red = copy.values()
    return layer, copy, np.stack([red, Copy(LAND).values(), 280 - red])


def test_a_map_is_matched_to_land_against_sea_and_the_layer_keeps_its_style(tmp_path):
    layer, copy, colours = islands()
    style = layer.renderer().dump()
    image = save(tmp_path / "map.tif", colours)
    points = rbnc.match_points(image, as_reference(layer), rough_points(copy))
    assert len(points) > 60
    bias = (points.target - CORNER) / PIXEL - copy.truth(points.source)
    assert np.abs(bias.mean(axis=0)).max() < 0.1
    assert pixels_off(points, copy) < 0.6
    assert layer.renderer().dump() == style


@pytest.mark.parametrize("kind", ["tiles", "vectors"])
def test_a_layer_is_drawn_in_a_background_task_as_a_dialog_runs_it(server, tmp_path, kind):
    layer, copy, values = islands()
    if kind == "tiles":
        layer, copy, values = QgsRasterLayer(server.xyz(), "base map", "wms"), COPY, VALUES
    image, output = save(tmp_path / "map.tif", values), tmp_path / "m.gpkg"
    rbnc.write_gcps(rough_points(copy), f"{image}.points")
    algorithm = QgsApplication.processingRegistry().algorithmById("rbnc:matchpoints")
    parameters = {"INPUT": str(image), "REFERENCE": layer, "OUTPUT": str(output)}
    context, log, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, log)
    task.executed.connect(loop.quit)
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    assert output.exists(), log.textLog()
    assert pixels_off(rbnc.read_gcps(output), copy) < 0.6


def test_a_start_beside_the_layer_and_an_empty_layer_are_named(image):
    far = rbnc.ControlPoints.of(rough_points().source, rough_points().target + 1e5, 3857)
    with pytest.raises(rbnc.RbncError, match="lies outside the layer land"):
        rbnc.match_points(image, as_reference(islands()[0]), far)
    with pytest.raises(rbnc.RbncError, match="layer empty is empty"):
        rbnc.match_points(image, as_reference(QgsVectorLayer("Polygon", "empty", "memory")))


def test_four_clicks_on_an_atlas_leaf_are_bettered_by_the_world_map(real_data):
    world = Path(QgsApplication.pkgDataPath(), "resources", "data", "world_map.gpkg")
    countries = as_reference(QgsVectorLayer(f"{world}|layername=countries", "countries"))
    leaf = real_data / "series" / "australia-south-east.jpg"
    points = rbnc.read_gcps(leaf)
    unit = points.source / np.ptp(points.source, axis=0)
    corners = (unit @ [[1, 1, -1, -1], [1, -1, 1, -1]]).argmax(axis=0)
    clicked = np.isin(np.arange(len(points)), corners)
    clicks, others = points.take(clicked), points.take(~clicked)
    before, after = (
        lengths(ground_offsets(points.crs, rbnc.fit(some).forward(others.source), others.target))
        for some in (clicks, rbnc.match_points(leaf, countries, clicks))
    )
    assert after.mean() < 0.7 * before.mean()
