"""Photos of hilly ground: matched through a DEM, and started from GPS tags."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from hillside import CRS, MIDDLE, SIZE, Photo, hills, miss, write_dem
from osgeo import gdal
from rasters import write
from rbnc.benchmarks.pairs import landscape, save
from rbnc.rbnc_plugin.base.arrays import lengths, solve_pairs
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95
from scipy import ndimage
from scipy.spatial import Delaunay

CELL, REACH = 1.6, 720
GROUND = landscape(900, 900, 5)


@pytest.fixture
def ortho(tmp_path):
    geotransform = MIDDLE[0] - REACH, CELL, 0, MIDDLE[1] + REACH, 0, -CELL
    return write(
        tmp_path / "ortho.tif", GROUND.astype(np.uint8), geotransform=geotransform, crs=CRS
    )


def taken_by(photo):
    """The picture: each pixel's ray is followed down until it meets the hills."""
    pixels = (np.indices(SIZE[::-1])[::-1].reshape(2, -1).T + 0.5) * [1, -1]
    rays = (
        np.column_stack([(pixels - photo.centre) / photo.focal, -np.ones(len(pixels))]) @ photo.axes
    )
    heights = np.full(len(pixels), 500.0)
    for _ in range(12):
        xy = (
            photo.position[:2] + rays[:, :2] * ((heights - photo.position[2]) / rays[:, 2])[:, None]
        )
        heights = 0.3 * heights + 0.7 * hills(xy)
    at = ((xy - MIDDLE) * [1, -1] + REACH) / CELL - 0.5
    return ndimage.map_coordinates(GROUND, at.T[::-1], order=1).reshape(SIZE[::-1])


def test_the_reference_is_matched_as_the_camera_sees_it(tmp_path, ortho):
    photo, log = Photo(tilt=10), []
    image, dem = save(tmp_path / "photo.tif", taken_by(photo)), write_dem(tmp_path / "dem.tif")
    draped = rbnc.match_points(image, ortho, dem=dem, feedback=rbnc.Feedback(info=log.append))
    flat = rbnc.match_points(image, ortho)
    errors = [lengths(photo(p.target, hills(p.target)) - p.source).mean() for p in (draped, flat)]
    assert "through the DEM" in log[0]
    assert errors[0] < min(0.05, errors[1])
    assert miss(rbnc.fit(draped, dem=dem), photo) < 0.05


def test_gps_tags_give_the_start(tmp_path, ortho):
    photo, log = Photo(tilt=10, swing=0), []
    image = save(tmp_path / "photo.tif", taken_by(photo))
    longitude, latitude = reprojection(CRS, "EPSG:4326")(photo.position[None, :2])[0]
    tags = {"GPSLongitude": longitude, "GPSLatitude": latitude, "FocalLengthIn35mmFilm": 36}
    dataset = gdal.Open(str(image), gdal.GA_Update)
    dataset.SetMetadata({f"EXIF_{name}": f"({value})" for name, value in tags.items()})
    aim = 'a:RelativeAltitude="+886" a:GimbalPitchDegree="-80" a:GimbalYawDegree="+1.5"'
    dataset.SetMetadata([f'<Description xmlns:a="drone" {aim}/>'], "xml:XMP")
    dataset = None
    points = rbnc.match_points(image, ortho, feedback=rbnc.Feedback(info=log.append))
    assert "Starting from the photo's GPS tags" in log[0]
    assert lengths(photo(points.target, hills(points.target)) - points.source).mean() < 0.2


def test_a_photo_of_a_map_matches_though_it_was_taken_elsewhere(tmp_path, ortho):
    image, warnings = save(tmp_path / "photo.tif", GROUND[200:600, 300:700]), []
    dataset = gdal.Open(str(image), gdal.GA_Update)
    dataset.SetMetadata({"EXIF_GPSLongitude": "(14) (25) (3)", "EXIF_GPSLatitude": "(50) (5) (9)"})
    dataset = None
    assert len(rbnc.match_points(image, ortho, feedback=rbnc.Feedback(warn=warnings.append))) > 100
    assert not warnings


def test_a_dem_needs_a_georeferenced_reference(tmp_path):
    image = save(tmp_path / "photo.tif", GROUND[:100, :100])
    with pytest.raises(rbnc.RbncError, match="needs a georeferenced reference"):
        rbnc.match_points(image, image, dem=write_dem(tmp_path / "dem.tif", cell=50))


def test_a_real_frame_is_right_all_over_from_a_neighbour_that_shows_a_third(real_data):
    folder = real_data / "terrain"
    dem, truth = (
        folder / "baviaans-dem.tif",
        np.loadtxt(folder / "aerial-0182.csv", delimiter=",", skiprows=1),
    )
    points = rbnc.match_points(
        folder / "aerial-0182.jpg", folder / "aerial-0184-ortho.tif", dem=dem
    )
    placed = rbnc.fit(points, dem=dem).inverse(truth[:, 2:4])
    assert lengths(placed - truth[:, :2] * [1, -1]).mean() < 0.6


def test_without_a_dem_the_log_asks_for_one_and_the_saved_ellipses_hold(real_data, tmp_path):
    folder, warnings = real_data / "terrain", []
    rasters = folder / "aerial-0182.jpg", folder / "aerial-0184-ortho.tif"
    points = rbnc.match_points(*rasters, feedback=rbnc.Feedback(warn=warnings.append))
    assert "needs a DEM" in warnings[0]
    rbnc.write_gcps(points, tmp_path / "matched.csv")
    rbnc.fit(rbnc.read_gcps(tmp_path / "matched.csv")).save(tmp_path / "model.json")
    model = rbnc.load(tmp_path / "model.json")
    truth = np.loadtxt(folder / "aerial-0182.csv", delimiter=",", skiprows=1) * [1, -1, 1, 1, 1]
    truth = truth[Delaunay(points.source).find_simplex(truth[:, :2]) >= 0]
    errors = model.residuals_at(truth[:, :2], truth[:, 2:4])
    squares = (errors * solve_pairs(model.covariance(truth[:, :2]), errors)).sum(axis=1)
    assert 0.9 <= (squares < CHI2_95).mean() < 1


@pytest.mark.parametrize("relief", [0, 1.5])
def test_errors_grow_in_a_gap_between_matches_only_on_rough_ground(relief):
    rng, source = np.random.default_rng(0), grid_over((0, 0, 300, 300), 11, 11)
    source = source[lengths(source - 150) > 50]
    target = source + rng.normal(0, 0.05 + relief, source.shape)
    clicked = rbnc.ControlPoints.of(source, target, target_sigma=0.05)
    matched = replace(clicked, quality=np.ones(len(source)))
    plain, widened = (
        rbnc.fit(points).covariance([[150, 150], [45, 45]])[:, 0, 0]
        for points in (clicked, matched)
    )
    in_gap, among = np.sqrt(widened / plain)
    assert in_gap > 1.5 > among > 1 if relief else in_gap == among == 1
