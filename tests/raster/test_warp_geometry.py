"""A warped image lies where the model says."""

import numpy as np
import pytest
import rbnc
from rasters import corrected, fitted, own_coordinates, tilted, turned, warped, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection, spatial_reference, to_wkt
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.raster import geolocation
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

SIZE = (400, 300)


@pytest.fixture
def image(tmp_path):
    return own_coordinates(tmp_path / "own.tif", *SIZE)


def creases(xy):
    return 9 * np.sin(xy[:, ::-1] / 31) * np.cos(xy / 47)


def assert_in_place(model, image, result, *, whole=True, within=0.1):
    """Each pixel holds the position that the model puts there, and the footprint is right."""
    frame, shown = raster_frame(open_raster(image)), result.shown.ravel()
    targets = result.centres.reshape(-1, 2)
    if result.frame.crs and model.crs:
        targets = reprojection(result.frame.crs, model.crs)(targets)
    sample = slice(None, None, len(targets) // 20_000 + 1)
    held, targets, shown = result.planes.reshape(2, -1).T[sample], targets[sample], shown[sample]
    true = frame.to_pixels(model.inverse(targets))
    depth = np.nan_to_num(np.minimum(true, frame.size - true).min(axis=1), nan=-9)
    assert shown[depth > 0.1].all()
    assert not shown[depth < -0.1].any()
    assert (depth > 1).sum() > 100
    assert np.hypot(*(held - true)[depth > 1].T).max() < within
    if whole:
        rim = frame.from_pixels(np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0]]) * frame.size)
        landed = result.frame.to_pixels(model.forward(rim))
        assert ((landed > -0.1) & (landed < np.add(result.frame.size, 0.1))).all()
        rows, columns = np.nonzero(result.shown)
        assert max(rows.min(), columns.min()) <= 3


@pytest.mark.parametrize("angle", [0, 33, 180])
def test_pixels_agree_with_the_model(image, angle):
    model = corrected(fitted(image, turned(angle)), creases)
    result = warped(model, image)
    assert_in_place(model, image, result, within=0.06)
    assert result.frame.pixel_size == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("power", [2, 3])
def test_a_bend_is_followed_though_a_rows_middle_may_not_show_it(image, power):
    model = corrected(fitted(image, turned(0)), lambda xy: ((xy - (200, -150)) / 200) ** power)
    assert_in_place(model, image, warped(model, image), within=0.06)


@pytest.mark.parametrize("method", ["auto", "tps"])
def test_a_learnt_correction(image, method):
    model = fitted(image, lambda xy: turned(20)(xy) + creases(xy), nodes=11, method=method)
    assert model.corrected
    assert_in_place(model, image, warped(model, image))


def test_blocks_meet_without_a_seam(tmp_path):
    image = own_coordinates(tmp_path / "wide.tif", 2300, 1100)
    model = corrected(fitted(image, turned(5)), creases)
    result = warped(model, image, creation_options=["COMPRESS=NONE"])
    assert_in_place(model, image, result, within=0.06)
    for plane in result.planes:
        assert np.nanmax(np.abs(np.diff(plane[400:1100, 300:2000], 2, axis=1))) < 0.05


def test_the_route_for_old_gdal_versions_gives_the_same_picture(image, monkeypatch):
    model = corrected(fitted(image, turned(33)), creases)
    usual = warped(model, image)
    monkeypatch.setattr(geolocation, "_DIRECT", False)
    old = warped(model, image, "old.tif")
    assert_in_place(model, image, old, within=0.2)
    np.testing.assert_allclose(old.planes, usual.planes, atol=1e-3)


def test_a_mirrored_image(image):
    model = fitted(image, lambda xy: turned(10)(xy * (1, -1)))
    assert_in_place(model, image, warped(model, image))


def test_strong_perspective_is_whole_and_right_to_its_edges(image):
    model = fitted(image, tilted(horizon=110))
    assert_in_place(model, image, warped(model, image), within=0.2)


def test_a_horizon_gives_the_useful_part_and_no_mirrored_sky(image):
    model = fitted(image, tilted(horizon=-60), part=(0, 0.45, 1, 1))
    result = warped(model, image)
    assert_in_place(model, image, result, whole=False, within=0.2)
    assert result.shown.size < 16 * np.prod(SIZE)
    assert 60 < np.nanmin(result.planes[1]) < 0.45 * SIZE[1]
    assert np.nanmax(result.planes[1]) > SIZE[1] - 3


def test_an_extent_around_the_camera_shows_no_sky(image):
    model = fitted(image, tilted(horizon=-60), part=(0, 0.45, 1, 1))
    box = (490_000, 5_390_000, 510_000, 5_410_000)
    result = warped(model, image, extent=box, resolution=40, resampling="near")
    assert result.frame.bounds == pytest.approx(box)
    assert_in_place(model, image, result, whole=False, within=0.8)


def test_a_fold_draws_no_pixel_twice(tmp_path):
    image = write(tmp_path / "ids.tif", np.arange(1, 120_001, dtype=np.int32).reshape(300, 400))

    def pleat(xy):
        return np.tanh((xy[:, :1] - 200 - 0.2 * xy[:, 1:]) / 15) * (-70, 0)

    model = corrected(fitted(image, turned(0)), pleat)
    assert len(model.folds)
    result = warped(model, image, resampling="near")
    rows, columns = np.divmod(result.planes[0][result.shown] - 1, 400)
    drawn_from = np.column_stack([columns + 0.5, -rows - 0.5])
    # A pixel that is only ever drawn at its own place cannot be drawn twice.
    assert np.hypot(*(model.forward(drawn_from) - result.centres[result.shown]).T).max() < 2
    assert result.shown[3:-3, 3:-3].all()
    columns = (result.planes[0, 3:-3, 3:-3] - 1) % 400
    assert (np.diff(columns) >= 0).all()  # one seam, and nothing from the back of the fold


def test_two_by_two_pixels_stay_in_place(tmp_path):
    pixels = np.array([[10, 20], [30, 40]], dtype=np.float32)
    image = write(tmp_path / "tiny.tif", pixels)
    result = warped(fitted(image, turned(0, scale=10), nodes=2), image)
    assert result.frame.geotransform == pytest.approx((500_000, 10, 0, 5_400_000, 0, -10), abs=1e-6)
    np.testing.assert_allclose(result.planes[0], pixels, atol=1e-4)


@pytest.mark.parametrize("cells", [(2, 0, 0, -3), (1.6, 1.2, 1.2, -1.6)])
def test_a_georeferenced_raster_moves_five_metres(tmp_path, cells):
    geotransform = (500_000, *cells[:2], 5_400_000, *cells[2:])
    image = own_coordinates(
        tmp_path / "map.tif", *SIZE, geotransform=geotransform, crs="EPSG:32632"
    )
    model = fitted(image, lambda xy: xy + 5)
    result = warped(model, image)
    assert_in_place(model, image, result)
    if not cells[1]:
        assert result.frame.geotransform == pytest.approx((500_005, 2, 0, 5_400_005, 0, -3))
        assert result.frame.size == SIZE
    with pytest.raises(rbnc.RbncError, match="corner at 500000, 5400000"):
        warped(model, image.with_name("out.tif"), "again.tif")


@pytest.mark.parametrize("resolution", [0.7, 9.0, (4.0, 6.0)])
def test_other_resolutions(image, resolution):
    model = corrected(fitted(image, turned(33)), creases)
    result = warped(model, image, resolution=resolution)
    assert np.abs(result.frame.geotransform[1::4]) == pytest.approx(np.ones(2) * resolution)
    assert_in_place(model, image, result, whole=False, within=0.2)


def test_a_coarse_output_does_not_alias(tmp_path):
    stripes = write(tmp_path / "stripes.tif", np.indices((300, 400), dtype=np.float32)[1] % 2)
    result = warped(fitted(stripes, turned(7)), stripes, resolution=10)
    assert np.abs(result.planes[0, 15:-15, 15:-15] - 0.5).max() < 0.05


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3035"])
def test_another_crs(image, crs):
    model = corrected(fitted(image, turned(33)), creases)
    result = warped(model, image, crs=crs)
    assert spatial_reference(result.frame.crs).GetAuthorityCode(None) == crs[5:]
    assert_in_place(model, image, result, whole=False)


def test_a_northing_first_crs_is_kept(image):
    model = fitted(image, lambda xy: np.add(xy, (25_497_000, 6_673_000)), "EPSG:3879")
    result = warped(model, image)
    assert spatial_reference(result.frame.crs).GetAuthorityCode(None) == "3879"
    assert result.frame.bounds == pytest.approx((25_497_000, 6_672_700, 25_497_400, 6_673_000))


def test_no_crs_is_assumed(image):
    assert warped(fitted(image, turned(33), None), image).frame.crs is None


def test_a_photo_in_degrees_at_60_north_is_not_squashed(image):
    to_degrees = reprojection(to_wkt(32632), to_wkt(4326))
    model = fitted(
        image, lambda xy: to_degrees(np.add(turned(25)(xy), (0, 1_251_400))), "EPSG:4326"
    )
    result = warped(model, image)
    assert_in_place(model, image, result)
    width, height = np.abs(result.frame.geotransform[1::4])
    assert (width * 55_800, height * 111_412) == pytest.approx((2, 2), rel=0.01)


def test_a_graticule_sheet_keeps_its_pixels(image):
    model = fitted(image, lambda xy: xy / 400 + (10, 60.75), "EPSG:4326", nodes=2)
    result = warped(model, image)
    assert result.frame.size == SIZE
    assert result.frame.bounds == pytest.approx((10, 60, 11, 60.75))


def test_a_sheet_across_180_degrees_is_one_degree_wide(image):
    def lonlat(xy):
        return (xy / 400 + (179.5, -16) + 180) % 360 - 180

    model = fitted(image, lonlat, "EPSG:4326", nodes=4)
    result = warped(model, image)
    assert np.ptp(result.frame.bounds[::2]) == pytest.approx(1, abs=0.01)
    assert_in_place(model, image, result)
    assert_in_place(model, image, warped(model, image, crs="EPSG:32760"), whole=False)


def test_a_projected_sheet_across_180_degrees_comes_out_in_one_piece(image):
    model = fitted(image, lambda xy: xy * 500 + (720_000, 8_200_000), "EPSG:32760")
    result = warped(model, image, crs="EPSG:4326")
    assert np.ptp(result.frame.bounds[::2]) < 2.1
    assert_in_place(model, image, result, whole=False)


def test_a_world_map_is_360_degrees_wide(image):
    model = fitted(image, lambda xy: xy * (0.9, 0.6) + (-180, 90), "EPSG:4326", nodes=3)
    result = warped(model, image)
    assert result.frame.bounds == pytest.approx((-180, -90, 180, 90), abs=1e-6)
    assert result.shown.all()


@pytest.mark.parametrize(
    "corner", [(-180, 90), (-180.001, 90 - 1e-9), (-179.7, 90 + 1e-9), (0, 90)]
)
def test_a_world_map_in_mercator_stops_short_of_the_poles(image, corner):
    model = fitted(image, lambda xy: xy * (0.9, corner[1] / 150) + corner, "EPSG:4326", nodes=3)
    result = warped(model, image, crs="EPSG:3857")
    assert result.frame.bounds[::2] == pytest.approx((-2.0037e7, 2.0037e7), rel=0.01)
    assert 1.2e7 < result.frame.bounds[3] < 2.5e7
    assert_in_place(model, image, result, whole=False, within=0.2)


def test_averaging_leaves_no_stray_pixels(image):
    model = corrected(fitted(image, turned(33)), creases)
    result = warped(model, image, resampling="average", resolution=5)
    assert_in_place(model, image, result, whole=False, within=1)


def test_a_polar_sheet_in_degrees_reaches_the_pole(image):
    model = fitted(image, lambda xy: (xy - (170, -140)) * 5000, "EPSG:3413")
    result = warped(model, image, crs="EPSG:4326")
    assert result.frame.bounds[3] == 90
    assert np.ptp(result.frame.bounds[::2]) == pytest.approx(360, abs=2)
    assert result.shown[0, :-1].all()


@pytest.mark.parametrize("name", ["basel-1798.jpg", "zhang-1.png", "hamburg-square.png"])
def test_real_models(real_data, tmp_path, name):
    photo = real_data / "images" / name
    model = rbnc.fit(rbnc.read_gcps(photo, crs=25832 if "hamburg" in name else None))
    image = own_coordinates(tmp_path / "own.tif", *model.frame.size)
    result = warped(model, image, creation_options=["COMPRESS=NONE"])
    assert_in_place(model, image, result, whole="hamburg" not in name, within=0.2)
