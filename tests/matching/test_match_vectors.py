"""`match_points` on vector layers. Errors are taken at corners, of which a line gives no link."""

import json

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import Bounds
from rbnc.rbnc_plugin.coordinates.crs import in_crs, to_wkt
from rbnc.rbnc_plugin.matching.linework import Linework
from scipy.spatial import cKDTree
from towns import CORNER, SIDE, UTM, bent, cut, in_feet, parcels, regular_town, streets, write

PARCELS, STREETS = parcels(), streets()
CORNERS = np.unique(PARCELS.reshape(-1, 2), axis=0)


@pytest.fixture
def reference(tmp_path):
    return write(tmp_path / "streets.gpkg", STREETS)


def error(points, misplace, corners=CORNERS):
    return np.median(lengths(rbnc.fit(points).forward(misplace(corners)) - corners))


def test_parcels_are_linked_across_streets(tmp_path, reference):
    layer = write(tmp_path / "old.gpkg", bent(cut(PARCELS)))
    points = rbnc.match_points(layer, reference, count=200)
    assert len(points) == 200
    assert points.frame.kind == "map" and points.frame.size is None
    assert error(points, bent) < 0.1
    # Each target lies on a street, and its ellipse runs along that street.
    starts, spans = STREETS[:, 0] @ [1, 1j], np.diff(STREETS, axis=1)[:, 0] @ [1, 1j]
    relative = ((points.target @ [1, 1j])[:, None] - starts) / spans
    street = np.where(np.abs(relative.real - 0.5) <= 0.5, np.abs(relative.imag), 1).argmin(axis=1)
    assert np.abs(relative[np.arange(200), street].imag).max() < 1e-8
    sizes, axes = np.linalg.eigh(points.target_covariance)
    assert (sizes[:, 1] > 50 * sizes[:, 0]).all()
    assert np.abs(np.sin(np.angle((axes[:, :, 1] @ [1, 1j]) / spans[street]))).max() < 0.01


@pytest.mark.parametrize("start", ["clicks", "nothing", "mirrored"])
def test_a_drawing_in_feet_is_found(tmp_path, reference, start):
    def misplace(xy):
        return in_feet(xy) * [1, -1 if start == "mirrored" else 1]

    layer, clicks = write(tmp_path / "plan.gpkg", misplace(cut(PARCELS)), None), None
    if start == "clicks":
        places = CORNER + np.array([[100, 100], [900, 200], [400, 900]])
        clicks = rbnc.ControlPoints.of(misplace(places), places + 4 * np.eye(3, 2), UTM)
    assert error(rbnc.match_points(layer, reference, clicks, count=150), misplace) < 0.2


def test_layers_in_degrees(tmp_path):
    def degrees(xy):
        return in_crs(xy.reshape(-1, 2), to_wkt(UTM), to_wkt(4326)).reshape(xy.shape)

    layer = write(tmp_path / "old.gpkg", degrees(bent(cut(PARCELS))), 4326)
    points = rbnc.match_points(
        layer, write(tmp_path / "new.gpkg", degrees(STREETS), 4326), count=150
    )
    placed = in_crs(rbnc.fit(points).forward(degrees(bent(CORNERS))), points.crs, to_wkt(UTM))
    assert np.median(lengths(placed - CORNERS)) < 0.2


def test_features_that_only_one_layer_has_do_no_harm(tmp_path):
    west = STREETS[STREETS[:, 0, 0] < CORNER[0] + 0.7 * SIDE]
    reference = write(tmp_path / "new.gpkg", [*west, *streets(1)[::4]])
    layer = write(tmp_path / "old.gpkg", bent(cut(np.concatenate([STREETS, streets(2)[::4]]))))
    assert error(rbnc.match_points(layer, reference, count=200), bent, west[:, 0]) < 0.2


def test_a_raster_is_a_reference_too(tmp_path, reference):
    options = "-burn 0 -init 255 -ot Byte -tr 1 1 -at -a_nodata 1"
    gdal.Rasterize(str(tmp_path / "map.tif"), str(reference), options=options)
    layer = write(tmp_path / "old.gpkg", bent(cut(STREETS)))
    points = rbnc.match_points(layer, tmp_path / "map.tif", count=100)
    assert points.frame.size is None
    assert error(points, bent) < 1


@pytest.mark.parametrize("swapped", [False, True])
def test_a_few_unnamed_points_meet_their_corners_exactly(tmp_path, swapped):
    surveyed = CORNERS[::5] + np.random.default_rng(0).normal(0, 0.2, CORNERS[::5].shape)
    strays = CORNER + np.random.default_rng(1).uniform(0, SIDE, (10, 2))
    files = (
        write(tmp_path / "old.gpkg", bent(PARCELS)),
        write(tmp_path / "new.gpkg", [*surveyed, *strays]),
    )
    order = slice(None, None, -1 if swapped else 1)
    points = rbnc.match_points(*files[order])
    corners, marks = (points.source, points.target)[order]
    apart, which = cKDTree(surveyed).query(marks)
    assert len(points) > 0.8 * len(surveyed) and not apart.any()
    assert (corners == bent(CORNERS[::5])[which]).all()
    model = rbnc.fit(points, exact=True)
    assert lengths(model.forward(points.source) - points.target).max() < 1e-6


def test_points_are_found_at_any_turn(tmp_path):
    layer = write(tmp_path / "plan.gpkg", in_feet(CORNERS), None)
    points = rbnc.match_points(layer, write(tmp_path / "new.gpkg", CORNERS))
    assert len(points) > 0.8 * len(CORNERS)
    assert lengths(in_feet(points.target) - points.source).max() < 1e-6


@pytest.mark.parametrize("shapes", [streets(3), parcels(3)[:, 0]], ids=["lines", "points"])
def test_another_town_is_refused(tmp_path, reference, shapes):
    with pytest.raises(rbnc.RbncError, match="no better than chance"):
        rbnc.match_points(write(tmp_path / "other.gpkg", shapes), reference)


def test_a_regular_town_needs_clicks(tmp_path):
    inner, off = regular_town(16) + 300, np.array([58, 5])
    layer = write(tmp_path / "old.gpkg", inner + off)  # nearer to the next street
    reference = write(tmp_path / "new.gpkg", regular_town(30))
    with pytest.raises(rbnc.RbncError, match="more than one place"):
        rbnc.match_points(layer, reference)
    places, warnings = inner[[0, 0, 16], [0, 1, 0]], []
    clicks = rbnc.ControlPoints.of(places + off, places + 3, UTM)
    points = rbnc.match_points(
        layer, reference, clicks, feedback=rbnc.Feedback(warn=warnings.append)
    )
    assert error(points, lambda xy: xy + off, inner.mean(axis=1)) < 0.2
    assert "pattern repeats" in warnings[0]


def test_bad_input_is_named(tmp_path, reference):
    with pytest.raises(rbnc.RbncError, match=r"empty\.gpkg has no shapes"):
        rbnc.match_points(write(tmp_path / "empty.gpkg", []), reference)
    with pytest.raises(rbnc.RbncError, match="no layer 'roads'"):
        rbnc.match_points(f"{reference}|layername=roads", reference)
    with pytest.raises(rbnc.RbncError, match="without a DEM"):
        rbnc.match_points(reference, reference, dem="heights.tif")
    with pytest.raises(rbnc.RbncError, match="no better than chance"):
        rbnc.match_points(write(tmp_path / "one.gpkg", regular_town(1)[:1]), reference)
    with pytest.raises(rbnc.Cancelled):
        rbnc.match_points(reference, reference, feedback=rbnc.Feedback(cancelled=lambda: True))


def test_arcs_are_followed(tmp_path):
    dataset = ogr.Open(str(write(tmp_path / "arc.gpkg", [])), 1)
    feature = ogr.Feature(dataset.GetLayer(0).GetLayerDefn())
    feature.SetGeometry(ogr.CreateGeometryFromWkt("CIRCULARSTRING (9 0, 0 9, -9 0)"))
    dataset.GetLayer(0).CreateFeature(feature)
    del dataset
    places = Linework.read(tmp_path / "arc.gpkg", rbnc.Feedback()).sample
    assert lengths(places) == pytest.approx(9, abs=0.01)


@settings(max_examples=50)
@given(st.lists(st.tuples(*[st.integers(-9, 9)] * 2), min_size=2, max_size=9), st.integers(-8, 8))
def test_two_halves_hold_all_of_a_line(vertices, middle):
    joined = np.arange(len(vertices)) < len(vertices) - 1
    line = Linework("line", None, np.array(vertices, float), joined, np.ones(2))
    halves = Bounds(-10, -10, middle + 0.5, 10), Bounds(middle + 0.5, -10, 10, 10)
    assert sum(map(line.length, halves)) == pytest.approx(line.length())
    for half in halves:
        places = line.along(0.1, half)[0]
        assert len(places) == pytest.approx(10 * line.length(half), abs=1)
        assert ((places >= half.low - 1e-9) & (places <= half.high + 1e-9)).all()


@pytest.mark.parametrize("name", ["male-roads", "korea-railways"])
def test_real_pairs_come_closer_than_they_were_published(real_data, name):
    files = [real_data / "shapes" / name / f"{part}.geojson" for part in ("layer", "reference")]
    features = json.loads(files[0].read_text())["features"]
    vertices = np.vstack([each["geometry"]["coordinates"] for each in features])
    lines = cKDTree(Linework.read(files[1], rbnc.Feedback()).along(0.2)[0])
    vertices = vertices[lines.query(vertices)[0] < 15]
    placed = rbnc.fit(rbnc.match_points(*files)).forward(vertices)
    assert np.median(lines.query(placed)[0]) < 0.6 * np.median(lines.query(vertices)[0])
    assert np.median(lengths(placed - vertices)) < 15
