"""Maps in their own projections: named by `map_crs`, or told from longitude and latitude."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from planted import log_of, noise, pixels
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import globe_of, reprojection
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.engine.geometric.planes import Degrees, Mercator

CORNERS = np.array([[0.0, 0], [1000, 0], [1000, -1000], [0, -1000]])
IMAGE = grid_over((5, -995, 995, -5), 12, 12)
ALBERS = "+proj=aea +lat_1=30 +lat_2=60 +lon_0=10 +datum=WGS84"


def drawn_in(projection, corner, metres, crs="EPSG:4326"):
    """The true mapping of a map with its top left `corner` and its pixels of so many `metres`."""
    return lambda source: reprojection(projection, crs)(source * metres + corner)


def pixels_off(model, truth):
    return lengths(model.inverse(truth(IMAGE)) - IMAGE).max()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:4807"])
@pytest.mark.parametrize("count", [2, 4])
def test_the_corners_place_a_whole_map_in_its_own_projection(crs, count, tmp_path):
    truth = drawn_in(ALBERS, (-1e6, 6e6), 2500, crs)
    source = CORNERS[[0, 2, 1, 3]][:count]
    model = rbnc.fit(source, truth(source), crs=crs, map_crs=ALBERS)
    assert pixels_off(model, truth) < 0.05
    assert pixels_off(rbnc.fit(source, truth(source), crs=crs), truth) > 1
    assert "the map's own projection" in log_of(model)
    assert model.ground_scale == pytest.approx(2500, rel=0.01)
    model.save(tmp_path / "model.json")
    loaded = rbnc.load(tmp_path / "model.json")
    assert np.array_equal(loaded.forward(IMAGE), model.forward(IMAGE))
    assert np.array_equal(loaded.covariance(IMAGE), model.covariance(IMAGE))


def test_a_projected_map_across_the_date_line_stays_in_one_piece():
    truth = drawn_in("EPSG:32760", (700e3, 8200e3), 250)
    model = rbnc.fit(CORNERS, truth(CORNERS), crs=4326, map_crs=32760)
    assert np.ptp(model.forward(IMAGE)[:, 0]) < 3
    assert pixels_off(model, truth) < 0.01


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32635"])
def test_two_corners_place_a_grid_of_degrees_whatever_its_proportions(crs):
    truth = drawn_in("EPSG:4326", (24, 61), np.array([0.003, 0.001]), crs)
    assert pixels_off(rbnc.fit(CORNERS[::2], truth(CORNERS[::2]), crs, map_crs=4326), truth) < 1e-4


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"map_crs": 3857}, "without the CRS of the targets"),
        ({"crs": 4326, "map_crs": "+proj=ortho +lon_0=180 +datum=WGS84"}, "Point 1 lies where"),
        ({"crs": 4326, "map_crs": 'LOCAL_CS["site",UNIT["metre",1]]'}, "not tied to the globe"),
    ],
)
def test_a_projection_that_cannot_serve_is_refused(options, complaint):
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.fit(CORNERS, CORNERS / 1000 + (9, 50), **options)


@pytest.mark.parametrize(
    ("projection", "corner", "metres", "named"),
    [
        ("EPSG:3857", (-2e6, 11e6), 7000, "Mercator"),
        ("EPSG:3413", (-3e6, 3e6), 6000, "polar"),
        ("EPSG:3031", (-1e6, 3e6), 5000, "polar"),
        ("EPSG:4326", (-20, 75), 0.05, "plain degrees"),
    ],
)
@pytest.mark.parametrize("count", [4, 7, 40])
def test_the_plane_is_told_from_the_points(projection, corner, metres, named, count):
    truth = drawn_in(projection, corner, metres)
    source = CORNERS if count == 4 and named == "polar" else pixels(count, 1)
    model = rbnc.fit(source + noise(count, 0.1) * (count > 4), truth(source), crs=4326)
    assert pixels_off(model, truth) < 0.6
    assert named in log_of(model)


def world(middle):
    def lonlat(source):
        longitude = middle + (source[:, 0] - 500) * 0.36
        return np.column_stack([(longitude + 180) % 360 - 180, (source[:, 1] + 500) * 0.18])

    return lonlat


@pytest.mark.parametrize("middle", [-90, 150, 180])
@pytest.mark.parametrize("source", [CORNERS, pixels(6, 3), np.vstack([CORNERS, pixels(30)])])
def test_a_world_map_may_have_any_central_meridian(middle, source):
    frame = SourceFrame("pixel", size=(1000, 1000))
    model = rbnc.fit(rbnc.ControlPoints.of(source, world(middle)(source), 4326, frame=frame))
    assert model.outliers == ()
    assert pixels_off(model, world(middle)) < 1e-3
    assert np.ptp(model.forward(CORNERS)[:, 0]) == pytest.approx(360)


@pytest.mark.parametrize("middle", [-90, 150, 180])
def test_such_a_world_map_is_warped_whole(middle, tmp_path):
    image = gdal.GetDriverByName("GTiff").Create(str(tmp_path / "world.tif"), 1000, 1000)
    image.GetRasterBand(1).WriteArray(np.tile(1 + np.arange(1000) // 10, (1000, 1)))
    image = None
    source = pixels(8, 3)
    points = rbnc.ControlPoints.of(
        source, world(middle)(source), 4326, frame=SourceFrame("pixel", size=(1000, 1000))
    )
    rbnc.warp_raster(rbnc.fit(points), tmp_path / "world.tif", tmp_path / "placed.tif")
    placed = gdal.Open(str(tmp_path / "placed.tif"))
    assert set(range(1, 101)) <= set(np.unique(placed.ReadAsArray()))


@pytest.mark.parametrize("place", [(9.9, 53.5), (-119.2, 40.8)])
def test_swapped_longitude_and_latitude_in_one_row_are_named(place):
    local = "+proj=aeqd +lon_0={} +lat_0={} +datum=WGS84".format(*place)
    truth, source = drawn_in(local, (0, 0), 5), pixels(5)
    target = truth(source + noise(5, 0.3))
    target[3] = target[3, ::-1].copy()
    model = rbnc.fit(source, target, crs=4326)
    assert model.outliers == (3,)
    assert "x and y seem to be swapped" in log_of(model)
    assert pixels_off(model, truth) < 2


@given(st.floats(-180, 180), st.floats(-80, 80), st.floats(-170, 170), st.floats(-89, 89))
def test_the_mercator_plane_goes_both_ways(middle, parallel, east, latitude):
    plane = Mercator(Degrees(globe_of("EPSG:4326"), np.array([middle, parallel])))
    place = np.array([[middle + east, latitude]])
    assert plane.to_target(plane.from_target(place)) == pytest.approx(place, abs=1e-9)


def ozi_sheet(folder, projection, setup, source, lonlat):
    """An OziExplorer file beside its image, and GDAL's reading of it as pixel, line → degrees."""
    gdal.GetDriverByName("GTiff").Create(str(folder / "sheet.tif"), 1000, 1000).FlushCache()
    lines = ["OziExplorer Map Data File Version 2.2", "Sheet", "sheet.tif", "1 ,Map Code,"]
    lines += ["WGS 84,WGS 84,0.0,0.0,WGS 84", "Reserved 1", "Reserved 2", "Magnetic Variation,,,E"]
    lines.append(f"Map Projection,{projection},PolyCal,No,AutoCalOnly,No,BSBUseWPX,No")
    for number, ((x, y), (east, north)) in enumerate(zip(source, lonlat), 1):
        angles = f"{int(north)},{north % 1 * 60:.6f},N,{int(east)},{east % 1 * 60:.6f},E"
        lines.append(f"Point{number:02},xy,{x:.0f},{-y:.0f},in, deg,{angles}, grid,,,,N")
    lines += [f"Projection Setup,{setup}", "IWH,Map Image Width/Height,1000,1000"]
    (folder / "sheet.map").write_text("\n".join(lines) + "\n")
    sheet = gdal.Open(str(folder / "sheet.map"))
    frame = SourceFrame("map", geotransform=sheet.GetGeoTransform())
    return lambda xy: reprojection(sheet.GetProjection(), "EPSG:4326")(
        frame.from_pixels(xy * (1, -1))
    )


@pytest.mark.parametrize(
    ("name", "setup", "truth", "source"),
    [
        (
            "Lambert Conformal Conic",
            "40,20,,,,45,60,,,",
            drawn_in(
                "+proj=lcc +lat_0=40 +lon_0=20 +lat_1=45 +lat_2=60 +datum=WGS84", (-9e5, 27e5), 2000
            ),
            CORNERS,
        ),
        ("Mercator", "0,0,1,0,0,,,,,", drawn_in("EPSG:3395", (1e6, 9e6), 3000), CORNERS),
        (
            "Latitude/Longitude",
            ",,,,,,,,,",
            drawn_in("EPSG:4326", (24, 61), np.array([0.003, 0.001])),
            CORNERS[::2],
        ),
    ],
)
def test_an_oziexplorer_sheet_lands_where_gdal_puts_it(tmp_path, name, setup, truth, source):
    by_gdal = ozi_sheet(tmp_path, name, setup, source, truth(source))
    assert pixels_off(rbnc.fit(rbnc.read_gcps(tmp_path / "sheet.map")), by_gdal) < 0.1
