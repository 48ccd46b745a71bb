"""What happens to geometries, through the Python function and through Processing alike."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, spatial_reference, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from vector_cases import (
    ORIGIN,
    PIXELS,
    SIZE,
    SWISS,
    control_points,
    creased,
    distances,
    oblique_model,
    point_wkts,
    sheet_model,
    vertices,
)


def positions(points):
    return np.vstack([vertices(point) for point in points])


def line_wkt(xy):
    return "LINESTRING ({})".format(", ".join(f"{x!r} {y!r}" for x, y in xy.tolist()))


def draw_crosses(path, centres):
    image = np.zeros(SIZE[::-1], np.uint8)
    for column, row in (np.abs(centres) - 0.5).astype(int):
        image[row - 3 : row + 4, column] = image[row, column - 3 : column + 4] = 255
    raster = gdal.GetDriverByName("GTiff").Create(str(path), *SIZE)
    raster.WriteArray(image)
    return raster


def cross_near(path, place):
    """The centre of brightness within 16 m of a place, on a north-up raster."""
    raster = gdal.Open(str(path))
    left, width, _, top, _, height = raster.GetGeoTransform()
    rows, columns = np.nonzero(values := raster.GetRasterBand(1).ReadAsArray())
    xy = np.column_stack([left + (columns + 0.5) * width, top + (rows + 0.5) * height])
    return np.average(xy, axis=0, weights=values[rows, columns] * (lengths(xy - place) < 16))


def test_a_cross_lands_with_the_image_also_outside_the_hull(move, tmp_path):
    model, centres = sheet_model(), np.array([[200.5, -150.5], [6.5, -5.5], [393.5, -294.5]])
    draw_crosses(tmp_path / "sheet.tif", centres)
    rbnc.warp_raster(model, tmp_path / "sheet.tif", tmp_path / "warped.tif", resampling="bilinear")
    placed = positions(move(model, point_wkts(centres)))
    assert move.code == "2056"
    assert placed == pytest.approx(model.forward(centres), abs=1e-6)
    for place in placed:
        assert cross_near(tmp_path / "warped.tif", place) == pytest.approx(place, abs=0.3)


def test_a_layer_traced_on_a_raster_with_embedded_gcps_lands_with_it(move, tmp_path):
    points, path = control_points(), str(tmp_path / "gcps.tif")
    raster = draw_crosses(path, np.array([[120.5, -90.5]]))
    gcps = [gdal.GCP(x, y, 0, u, -v) for u, v, x, y in np.hstack([points.source, points.target])]
    raster.SetGCPs(gcps, to_wkt(SWISS))
    gdal.Translate(str(tmp_path / "shown.tif"), gdal.AutoCreateWarpedVRT(raster, None, None, 1))
    del raster
    model = rbnc.fit(rbnc.read_gcps(path))
    rbnc.warp_raster(model, path, tmp_path / "warped.tif", resampling="bilinear")
    traced = cross_near(tmp_path / "shown.tif", creased(np.array([[120.5, -90.5]])))
    placed = positions(move(model, point_wkts([traced]), SWISS))
    assert lengths(placed - traced) > 2
    assert placed[0] == pytest.approx(cross_near(tmp_path / "warped.tif", placed), abs=0.5)
    back = positions(move(model, point_wkts(placed), SWISS, inverse=True))
    assert (back[0], move.code) == (pytest.approx(traced, abs=0.01), "2056")


@pytest.mark.parametrize("ends", [[[0, -150], [400, -150]], [[-300, 100], [900, -700]]])
def test_a_long_line_bends_within_the_tolerance(move, ends):
    model, ends = sheet_model(), np.array(ends, float)
    bent = vertices(move(model, [line_wkt(ends)])[0])
    along = np.vstack([np.linspace(*pair, 9) for pair in zip(bent, bent[1:])])
    assert distances(model.inverse(along), ends).max() < 0.05
    assert 10 < len(bent) < 200


def test_the_inverse_bends_too_and_has_no_crs_on_a_raw_scan(move):
    model, ends = sheet_model(), ORIGIN + np.array([[30.0, -40], [760, -560]])
    bent = vertices(move(model, [line_wkt(ends)], SWISS, inverse=True)[0])
    assert distances(model.inverse(np.linspace(*ends, 999)), bent).max() < 0.05
    assert move.code is None


def test_a_projective_model_leaves_lines_with_their_own_vertices(move):
    assert len(vertices(move(oblique_model(), ["LINESTRING (0 -300, 400 -60)"])[0])) == 2


def test_neighbours_still_share_their_edge(move):
    west = "POLYGON ((10 -10, 10 -290, 203.1 -290.7, 171.3 -10.9, 10 -10))"
    east = "POLYGON ((171.3 -10.9, 203.1 -290.7, 390 -290, 390 -10, 171.3 -10.9))"
    west, east = move(sheet_model(), [west, east])
    shared = west.Intersection(east)
    assert shared.GetDimension() == 1
    assert shared.Length() > 560
    assert west.Union(east).GetGeometryCount() == 1  # one ring: no slivers


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("count", [9, 900])
def test_an_edge_gets_the_very_same_vertices_in_either_direction(move, count, inverse):
    ends = np.random.default_rng(0).uniform((-200, -500), (600, 200), (count, 2, 2))
    ends = creased(ends.reshape(-1, 2)).reshape(ends.shape) if inverse else ends
    wkts = [*map(line_wkt, ends), *map(line_wkt, ends[:, ::-1])]
    lines = [vertices(line) for line in move(sheet_model(), wkts, inverse=inverse)]
    assert all(np.array_equal(a, b[::-1]) for a, b in zip(lines, lines[count:]))


def test_z_and_m_are_interpolated_on_new_vertices(move):
    model = sheet_model()
    (line,) = move(model, ["LINESTRING ZM (0 -100 10 0, 400 -100 50 800)"], kind=3002)
    nodes = np.array([line.GetPointZM(index) for index in range(line.GetPointCount())])
    x = model.inverse(nodes[:, :2])[:, 0]
    assert len(x) > 10
    assert nodes[:, 2:] == pytest.approx(np.column_stack([10 + x / 10, 2 * x]), abs=1e-3)


def test_every_type_is_kept_and_comes_back(move):
    wkts = [
        None,
        "POINT EMPTY",
        "POLYGON EMPTY",
        "GEOMETRYCOLLECTION EMPTY",
        "POINT M (5 -6 7)",
        "MULTIPOINT Z ((5 -6 1), (50 -60 2))",
        "LINESTRING (9 -9, 9 -9)",
        "POLYGON ((0 0, 90 -90, 90 0, 0 -90, 0 0))",  # invalid, as traced ones can be
        "COMPOUNDCURVE ((10 -10, 100 -10), CIRCULARSTRING (100 -10, 150 -60, 100 -110))",
        "MULTISURFACE (CURVEPOLYGON (CIRCULARSTRING (99 -99, 299 -99, 99 -99)))",
        "GEOMETRYCOLLECTION (POINT (1 -2), GEOMETRYCOLLECTION (LINESTRING (0 0, 300 -200)))",
    ]
    placed = move(sheet_model(), wkts)
    texts = [None if each is None else each.ExportToIsoWkt() for each in placed]
    back = move(sheet_model(), texts, SWISS, inverse=True)
    assert placed[0] is None
    for wkt, returned in zip(wkts[1:], back[1:]):
        original = ogr.CreateGeometryFromWkt(wkt)
        assert returned.GetGeometryType() == original.GetGeometryType()
        assert returned.IsEmpty() == original.IsEmpty()
        if not original.IsEmpty():
            assert returned.GetEnvelope() == pytest.approx(original.GetEnvelope(), abs=0.1)


@pytest.mark.parametrize(
    "arc",
    ["300 -150, 200 -50, 100 -150", "100 -150, 300 -150, 100 -150", "260 -70, 280 -90, 200 -50"],
)
def test_arcs_stay_arcs_and_follow_the_model(move, arc):
    model, wkt = sheet_model(), f"CIRCULARSTRING ({arc})"
    (bent,) = move(model, [wkt], kind=ogr.wkbCircularString)
    source = model.inverse(vertices(bent.GetLinearGeometry(0.2)))
    assert bent.GetGeometryName() == "CIRCULARSTRING"
    assert lengths(source - (200, -150)) == pytest.approx(100, abs=0.05)
    length = lengths(np.diff(source, axis=0)).sum()
    assert length == pytest.approx(ogr.CreateGeometryFromWkt(wkt).Length(), rel=1e-3)


def test_features_beyond_a_horizon_keep_their_attributes_and_are_counted(move):
    wkts = ["POINT (200 -200)", "POINT (200 -10)", "LINESTRING (200 -200, 200 -10)", None]
    placed = move(oblique_model(), wkts)
    assert [each is None for each in placed] == [False, True, True, True]
    assert "2 of 4 features" in move.log


def test_a_layer_in_another_crs_is_reprojected_first_both_ways(move):
    points = control_points()
    frame = SourceFrame("map", to_wkt(21781))
    old = 2 * points.source + (600_000, 200_000)
    model = rbnc.fit(rbnc.ControlPoints.of(old, points.target, SWISS, frame=frame))
    lonlat = reprojection(frame.crs, to_wkt(4326))(old[:3])
    placed = positions(move(model, point_wkts(lonlat), 4326))
    assert placed == pytest.approx(model.forward(old[:3]), abs=0.01)
    lonlat = reprojection(model.crs, to_wkt(4326))(placed)
    back = positions(move(model, point_wkts(lonlat), 4326, inverse=True))
    assert (back, move.code) == (pytest.approx(old[:3], abs=0.01), "21781")


@pytest.mark.parametrize("label", [4326, 3857, 'LOCAL_CS["Undefined Cartesian SRS"]', None])
def test_a_layer_traced_on_a_raw_scan_is_taken_as_it_is(move, label):
    placed = positions(move(sheet_model(), ["POINT (30 -40)"], label))
    assert placed == pytest.approx(sheet_model().forward([30, -40]), abs=1e-6)
    assert ("is ignored" in move.log) == isinstance(label, int)


def test_a_northing_first_crs_gets_eastings_first(move):
    helsinki = control_points(lambda xy: np.add(xy, (25_496_000, 6_673_000)), crs=3879)
    placed = positions(move(rbnc.fit(helsinki, method="geometric"), ["POINT (30 -40)"]))
    assert (placed[0], move.code) == (pytest.approx([25_496_030, 6_672_960], abs=1), "3879")
    assert spatial_reference("EPSG:3879").EPSGTreatsAsNorthingEasting()


@pytest.mark.parametrize("inverse", [False, True])
def test_a_corner_has_the_same_coordinates_in_a_small_layer_and_a_large_one(move, inverse):
    model = sheet_model()
    source = np.random.default_rng(0).uniform((-100, -400), (500, 100), (40_000, 2))
    given = model.forward(source) if inverse else source
    wkts = [f"MULTIPOINT ({line_wkt(some)[12:-1]})" for some in np.split(given, 40)]
    large = positions(move(model, wkts, inverse=inverse))
    for rows in ([7], slice(0, None, 999)):
        small = positions(move(model, point_wkts(given[rows]), inverse=inverse))
        assert np.array_equal(small, large[rows])
    assert lengths((large if inverse else model.inverse(large)) - source).max() < 0.001


@pytest.mark.parametrize("inverse", [False, True])
def test_a_large_layer_stays_within_the_tolerance_and_its_batches_agree(move, inverse):
    model = sheet_model()
    source = grid_over((-150, -420, 560, 130), 300, 220)
    given = model.forward(source) if inverse else source
    lines = [line_wkt(row) for row in given.reshape(220, 300, 2)]
    placed = move(model, [*lines, *[None] * 4096, lines[99]], inverse=inverse)
    ends = np.vstack([vertices(line)[[0, -1]] for line in placed[:220]])
    found = np.vstack([vertices(line) for line in placed[:220:20]])
    ends, found = (ends, found) if inverse else (model.inverse(ends), model.inverse(found))
    assert ends == pytest.approx(source.reshape(220, 300, 2)[:, [0, -1]].reshape(-1, 2), abs=0.02)
    assert np.abs(found[:, 1:] - source[::6000, 1]).min(axis=1).max() < 0.05
    assert np.array_equal(vertices(placed[-1]), vertices(placed[99]))


@pytest.mark.parametrize("others", [0, 40_000])
def test_a_vertex_on_a_point_of_an_exact_model_gets_its_official_coordinates(move, others):
    model = rbnc.fit(points := control_points(noise=0.5), exact=True)
    crowd = np.random.default_rng(0).uniform((0, -300), (400, 0), (others + 1, 2))
    placed = move(model, [line_wkt(points.source), f"MULTIPOINT ({line_wkt(crowd)[12:-1]})"])
    assert lengths(vertices(placed[0]) - points.target[:, None]).min(axis=1).max() < 1e-8


def test_an_exact_warp_draws_each_point_at_its_target(tmp_path):
    source = np.floor(grid_over((20, -280, 380, -20), 10, 8)) + 0.5
    target = creased(source) + np.random.default_rng(0).normal(0, 1, source.shape)
    model = rbnc.fit(rbnc.ControlPoints.of(source, target, SWISS, frame=PIXELS), exact=True)
    draw_crosses(tmp_path / "sheet.tif", source)
    rbnc.warp_raster(model, tmp_path / "sheet.tif", tmp_path / "warped.tif", resampling="bilinear")
    drawn = np.array([cross_near(tmp_path / "warped.tif", place) for place in target])
    assert lengths(drawn - target).mean() < 0.35 * lengths(model.residuals).mean()
