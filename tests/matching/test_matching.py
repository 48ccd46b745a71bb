"""`match_points` on pairs whose true mapping is known."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from matched_pair import COPY, CORNER, LAND, UTM, VALUES, on_the_map
from osgeo import gdal
from rasters import write
from rbnc.benchmarks.pairs import Copy, grey, landscape, save
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, same_crs, to_wkt
from rbnc.rbnc_plugin.matching import picture
from rbnc.rbnc_plugin.matching.guide import agreeing, in_one_piece
from rbnc.rbnc_plugin.raster import picture_reader
from scipy import ndimage


@pytest.fixture
def reference(tmp_path):
    return save(tmp_path / "reference.tif", LAND)


@pytest.fixture
def image(tmp_path):
    return save(tmp_path / "image.tif", VALUES)


def check(copy, points, least=100, within=0.1):
    errors = copy.errors(points.source, points.target)
    assert len(points) >= least
    assert errors.mean() < within
    assert (errors > 1).mean() < 0.01


def model_error(copy, points):
    grid = copy.textured()
    return copy.errors(grid, rbnc.fit(points).forward(grid)).mean()


def test_five_rough_clicks_give_a_model_within_a_tenth_of_a_pixel(image, reference):
    points = rbnc.match_points(image, reference, COPY.clicks())
    check(COPY, points, least=200)
    assert model_error(COPY, points) < 0.1
    assert (points.frame.kind, points.frame.size, points.crs) == ("pixel", (560, 420), None)
    gaps = lengths(COPY.textured()[:, None] - points.source).min(axis=1)
    assert gaps.max() < 50
    assert (points.take([3, 5]).quality == points.quality[[3, 5]]).all()
    assert np.array_equal(rbnc.match_points(image, reference, COPY.clicks()).target, points.target)


def test_deviation_and_quality_follow_the_noise(tmp_path, reference):
    qualities = []
    for noise in 4, 12:
        copy = Copy(LAND, noise=noise)
        points = rbnc.match_points(
            save(tmp_path / "a.tif", copy.values()), reference, copy.clicks()
        )
        stated = np.trace(points.target_covariance, axis1=1, axis2=2)
        ratio = np.sqrt(np.mean(copy.errors(points.source, points.target) ** 2 / stated))
        assert 0.7 < ratio < 1.4
        qualities.append(np.median(points.quality))
    assert 1 > qualities[0] > qualities[1] > 0


@settings(max_examples=5)
@given(x=st.floats(-6, 6), y=st.floats(-6, 6))
def test_a_plain_shift_is_found_without_a_pull_to_whole_pixels(tmp_path_factory, x, y):
    folder, still = tmp_path_factory.mktemp("shift"), LAND[:300, :300]
    moved = ndimage.shift(still, (y, x), order=5, mode="mirror")
    points = rbnc.match_points(
        on_the_map(folder / "a.tif", moved), on_the_map(folder / "b.tif", still)
    )
    assert np.median(points.target - points.source, axis=0) == pytest.approx((-x, y), abs=0.03)


@pytest.mark.parametrize(("turn", "scale"), [(0, 1), (90, 2), (137, 0.5), (200, 1.4), (305, 0.7)])
def test_no_start_is_needed_at_any_rotation(tmp_path, reference, turn, scale):
    copy = Copy(LAND, turn, scale)
    points = rbnc.match_points(save(tmp_path / "a.tif", copy.values()), reference)
    check(copy, points, least=40, within=0.1 * max(scale, 1))


def test_no_start_is_needed_for_a_mirrored_negative_of_a_part(tmp_path):
    image = save(tmp_path / "a.tif", 255 - VALUES[::-1, :400])
    points = rbnc.match_points(image, save(tmp_path / "b.tif", LAND[:, 150:]))
    source = points.source * [1, -1] - [0, 420]
    assert len(points) > 60
    assert COPY.errors(source, points.target + np.array([150, 0])).mean() < 0.1


@pytest.mark.parametrize(
    ("crs", "size", "start"),
    [
        (4326, 1.2e-5, "none"),
        (4326, 1.2e-5, "georeferencing"),
        (3857, 4, "clicks"),
        (3035, 0.4, "georeferencing"),
    ],
)
def test_the_reference_has_any_crs_and_resolution(tmp_path, image, crs, size, start):
    reference, wkt, clicks = tmp_path / "warped.tif", to_wkt(crs), COPY.clicks(3)
    options = f"-t_srs EPSG:{crs} -tr {size} {size} -r cubic -et 0 -dstalpha"
    gdal.Warp(str(reference), str(on_the_map(tmp_path / "map.tif", LAND)), options=options)
    rough = rbnc.ControlPoints.of(clicks.source, clicks.target + CORNER, UTM)
    if start == "georeferencing":
        image = on_the_map(tmp_path / "placed.tif", VALUES, shift=5)
    points = rbnc.match_points(image, reference, rough if start == "clicks" else None)

    assert same_crs(points.crs, wkt)
    source = points.frame.to_pixels(points.source) * [1, -1]
    errors = COPY.errors(source, reprojection(wkt, UTM)(points.target) - CORNER)
    assert len(points) > 40
    assert errors.mean() < 0.12
    metres = np.sqrt(np.trace(points.target_covariance, axis1=1, axis2=2))
    assert 0.4 < np.median(errors / metres) < 2


def test_rasters_with_embedded_gcps_start_from_them(tmp_path):
    def tied(name, values, source, target):
        gcps = [gdal.GCP(x, y, 0, u, -v) for (u, v), (x, y) in zip(source, target + CORNER)]
        return write(tmp_path / name, values, edit=lambda dataset: dataset.SetGCPs(gcps, UTM))

    clicks, log = COPY.clicks(), []
    image = tied("a.tif", VALUES, clicks.source, clicks.target)
    reference = tied("b.tif", LAND, clicks.source, clicks.source)
    points = rbnc.match_points(image, reference, feedback=rbnc.Feedback(info=log.append))
    assert "own georeferencing" in log[-1]
    assert same_crs(points.crs, UTM)
    assert COPY.errors(points.source, points.target - CORNER).mean() < 0.1


def test_a_wrong_start_gives_way_to_features(tmp_path, reference):
    copy, warnings = Copy(LAND, turn=180), []
    image, feedback = save(tmp_path / "a.tif", copy.values()), rbnc.Feedback(warn=warnings.append)
    check(copy, rbnc.match_points(image, reference, COPY.clicks(), feedback=feedback))
    assert "No match lies near the rough control points" in warnings[0]


def crop_rows(seed):
    rows, columns = np.indices(LAND.shape)
    return 128 + 70 * np.sin(0.5 * columns + 0.4 * rows) + 0.4 * (landscape(560, 420, seed) - 128)


@pytest.mark.parametrize("clicked", [True, False])
def test_crop_rows_do_not_slip(tmp_path, clicked):
    copy = Copy(crop_rows(0), noise=3)
    image, field = save(tmp_path / "a.tif", copy.values()), save(tmp_path / "b.tif", copy.original)
    check(copy, rbnc.match_points(image, field, copy.clicks() if clicked else None), within=0.15)


def test_another_band_may_be_dark_where_this_one_is_bright(tmp_path, reference):
    rows, columns = np.indices(LAND.shape)
    band = np.where(np.sin(columns / 60) * np.sin(rows / 50) > 0, LAND, 255 - LAND)
    planes = np.stack([landscape(560, 420, 6), Copy(band).values()])
    image = save(tmp_path / "a.tif", planes)
    check(COPY, rbnc.match_points(image, reference, COPY.clicks(), image_band=2), within=0.15)
    with pytest.raises(rbnc.RbncError, match="does not match"):
        rbnc.match_points(image, reference, COPY.clicks(), image_band=1)


def test_a_palette_is_matched_by_its_colours(tmp_path, reference):
    order, table = np.random.default_rng(0).permutation(256), gdal.ColorTable()
    for value, index in enumerate(order.tolist()):
        table.SetColorEntry(index, (value, value, value, 255))
    image = write(
        tmp_path / "a.tif",
        order[VALUES].astype(np.uint8),
        edit=lambda dataset: dataset.GetRasterBand(1).SetColorTable(table),
    )
    check(COPY, rbnc.match_points(image, reference, COPY.clicks()))


@pytest.mark.parametrize("kind", ["nodata", "nan", "blank", "changed"])
def test_no_point_comes_from_a_spoilt_part(tmp_path, reference, kind):
    values, hole = VALUES.astype(np.float32), np.s_[150:270, 200:320]
    fillings = {"nodata": -9, "nan": np.nan, "blank": 200, "changed": LAND[:120, :120]}
    values[hole] = fillings[kind]
    image = write(
        tmp_path / "a.tif", values, edit=lambda dataset: dataset.GetRasterBand(1).SetNoDataValue(-9)
    )
    points = rbnc.match_points(image, reference, COPY.clicks())
    check(COPY, points, least=150)
    assert np.abs(points.source - (260, -210)).max(axis=1).min() > 40


def test_things_that_moved_give_no_points(tmp_path, reference):
    values = VALUES.copy()
    for row, column in (80, 100), (200, 380), (300, 180):
        values[row : row + 56, column : column + 56] = VALUES[row + 5 :, column + 6 :][:56, :56]
    check(COPY, rbnc.match_points(save(tmp_path / "a.tif", values), reference, COPY.clicks()))


@pytest.mark.parametrize("clicked", [True, False])
@pytest.mark.parametrize("kind", ["landscape", "rows", "blank", "same frame"])
def test_unrelated_images_are_refused(tmp_path, kind, clicked):
    framed = LAND.copy()
    framed[15:-15, 15:] = landscape(545, 390, 1)
    ours, theirs = {
        "landscape": (landscape(560, 420, 1), LAND),
        "rows": (crop_rows(1), crop_rows(2)),
        "blank": (0 * LAND, LAND),
        "same frame": (framed, LAND),
    }[kind]
    rough = rbnc.ControlPoints.of(*[COPY.clicks().source] * 2) if clicked else None
    with pytest.raises(rbnc.RbncError, match="near the rough" if clicked else "three or more"):
        rbnc.match_points(save(tmp_path / "a.tif", ours), save(tmp_path / "b.tif", theirs), rough)


def test_a_raster_too_large_to_hold_gives_the_same_points(image, reference, monkeypatch):
    held = rbnc.match_points(image, reference, COPY.clicks())
    monkeypatch.setattr(picture, "HELD_PIXELS", 100_000)
    monkeypatch.setattr(picture, "_SKETCH_PIXELS", 100_000)
    monkeypatch.setattr(picture_reader, "_STRIP_VALUES", 50_000)
    windowed = rbnc.match_points(image, reference, COPY.clicks())
    check(COPY, windowed, least=0.95 * len(held))


def test_only_the_reference_near_the_start_is_read(tmp_path, image):
    """The rest of this mosaic is a file that does not exist."""
    tiles = on_the_map(tmp_path / "near.tif", LAND), on_the_map(tmp_path / "far.tif", LAND, 90_000)
    gdal.BuildVRT(str(tmp_path / "mosaic.vrt"), [*map(str, tiles)]).FlushCache()
    tiles[1].unlink()
    clicks = COPY.clicks()
    rough = rbnc.ControlPoints.of(clicks.source, clicks.target + CORNER)
    points = rbnc.match_points(image, tmp_path / "mosaic.vrt", rough)
    assert COPY.errors(points.source, points.target - CORNER).mean() < 0.1


def test_neighbours_drop_a_false_match_and_a_slipped_patch_but_keep_distortion():
    source = grid_over((0, 0, 600, 600), 20, 20)
    shift = 3 * np.sin(source / 90) + np.random.default_rng(0).normal(0, 0.05, source.shape)
    shift[[45, 210]] += 3
    assert np.flatnonzero(~agreeing(source, shift, np.ones(400))).tolist() == [45, 210]
    slipped = (source > 400).all(axis=1)
    assert (
        in_one_piece(source, source + shift + 20 * slipped[:, None], np.ones(400)) == ~slipped
    ).all()


def test_bad_input_is_named(tmp_path, image, reference):
    off_the_image = rbnc.ControlPoints.of(COPY.clicks().source + 5000, COPY.clicks().target)
    far = on_the_map(tmp_path / "far.tif", landscape(200, 200, 1), 9000)
    for arguments, options, complaint in (
        ((image, tmp_path / "none.tif"), {}, "Cannot read"),
        ((save(tmp_path / "small.tif", LAND[:20]), reference), {}, "too small"),
        ((image, reference), {"count": 10**6}, "from 25 to 5,000"),
        ((image, reference), {"reference_band": 2}, "bands 1 to 1"),
        ((image, reference, [[1, 2]]), {}, "rough points"),
        ((image, reference, off_the_image), {}, "miss the image"),
        ((far, on_the_map(tmp_path / "map.tif", LAND)), {}, "lies outside the reference"),
    ):
        with pytest.raises(rbnc.RbncError, match=complaint):
            rbnc.match_points(*arguments, **options)


def test_progress_rises_and_cancelling_stops_it(image, reference):
    seen = []
    rbnc.match_points(image, reference, feedback=rbnc.Feedback(progress=seen.append))
    assert (np.diff(seen) > -1e-9).all()
    assert seen[-1] == 1
    seen.clear()
    with pytest.raises(rbnc.Cancelled):
        feedback = rbnc.Feedback(seen.append, lambda: max(seen, default=0) > 0.4)
        rbnc.match_points(image, reference, feedback=feedback)
    assert max(seen) < 0.6


@pytest.mark.parametrize(
    "name", ["zhang-1.png", "basel-1798.jpg", "hamburg-square.png", "seneca-447.jpg"]
)
def test_spoilt_copies_of_real_images(real_data, tmp_path, name):
    original = real_data / "images" / name
    copy = Copy(grey(original)[:1500, :2000])
    points = rbnc.match_points(save(tmp_path / "a.tif", copy.values()), original, copy.clicks())
    check(copy, points, least=200)
    assert model_error(copy, points) < 0.1


def test_two_drone_frames_align_without_clicks(real_data):
    points = rbnc.match_points(*(real_data / f"images/seneca-{n}.jpg" for n in (447, 448)))
    projective = rbnc.fit(points, method="geometric", geometry="projective")
    assert len(points) >= 200
    assert rbnc.fit(points).accuracy.mean_error <= projective.accuracy.mean_error / 2


def test_unrelated_real_images_are_refused(real_data):
    with pytest.raises(rbnc.RbncError, match="does not match"):
        rbnc.match_points(real_data / "images/basel-1798.jpg", real_data / "images/zhang-1.png")
