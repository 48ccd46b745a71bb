"""One photo from its tags, and what they say."""

import numpy as np
import pytest
import rbnc
from flights import as_source, errors, inside
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.photo_tags import PhotoTags
from rbnc.rbnc_plugin.engine.scaling import Scaling
from rbnc.rbnc_plugin.engine.terrain.camera import Camera, lens_prior, pose_of
from rbnc.rbnc_plugin.engine.terrain.sensor import Units
from rbnc.scripts.flown import CRS, MadeUpFlight, with_xmp

FLIGHT = MadeUpFlight(1, 1)


@pytest.fixture
def photo(tmp_path):
    return FLIGHT.write(tmp_path)[0]


def aimed(photo, **angles):
    with_xmp(photo, RelativeAltitude=60, **{f"Gimbal{k}Degree": v for k, v in angles.items()})
    return photo


def test_its_tags_place_it_with_a_large_error(photo, tmp_path):
    model = rbnc.fit(rbnc.read_gcps(photo))
    assert errors(FLIGHT, {0: model}).mean() < 4 < model.image_error < 20
    assert inside(FLIGHT, {0: model}) == 1
    assert "tags alone" in model.findings.warnings[0] and "going by its tags" in model.verdict()

    model.save(tmp_path / "a.json")
    loaded, xy = rbnc.load(tmp_path / "a.json"), grid_over(model.bounds, 3, 3)
    assert np.array_equal(loaded.forward(xy), model.forward(xy))
    assert np.array_equal(loaded.covariance(xy), model.covariance(xy))


@pytest.mark.parametrize("pitch", [-90, -55])
def test_a_roll_of_half_a_turn_is_the_same_as_none(photo, pitch):
    plain = PhotoTags.of(gdal.Open(str(aimed(photo, Yaw=30, Pitch=pitch, Roll=0))))
    assert (plain.heading, plain.dip) == (30, -pitch)
    assert PhotoTags.of(gdal.Open(str(aimed(photo, Yaw=-150, Pitch=pitch, Roll=180)))) == plain


def test_one_point_turns_a_wrong_heading_round(photo):
    corner = np.array([[40.0, 40]])
    frame = rbnc.read_gcps(aimed(photo, Yaw=180, Pitch=-90)).frame
    points = rbnc.ControlPoints.of(as_source(corner), FLIGHT.landed(0, corner), CRS, frame=frame)
    model = rbnc.fit(points)
    assert errors(FLIGHT, {0: model}).mean() < 4
    assert np.hypot(*model.offsets[0]) < 1


def test_tags_that_cannot_place_it_are_refused(photo, tmp_path):
    with pytest.raises(rbnc.RbncError, match="looks at the horizon"):
        rbnc.fit(rbnc.read_gcps(aimed(photo, Yaw=10, Pitch=-5)))
    (phone,) = MadeUpFlight(1, 1, gimbal=False).write(tmp_path / "phone")
    with pytest.raises(rbnc.RbncError, match=r"no control points.*do not tell its heading"):
        rbnc.read_gcps(phone)


def test_georeference_raster_needs_only_the_photo(run, photo, tmp_path):
    run("georeferenceraster", INPUT=photo, OUTPUT=tmp_path / "a.tif", REPORT=tmp_path / "a.html")
    assert "tags alone" in run.log
    assert gdal.Open(str(tmp_path / "a.tif")).GetSpatialRef().GetAuthorityCode(None) == "32632"
    assert "placed by its tags" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("with_dem", [False, True])
def test_a_real_oblique_photo(real_data, with_dem):
    folder = real_data / "terrain"
    dem = folder / "tuniu-dsm.tif" if with_dem else None
    model = rbnc.fit(rbnc.read_gcps(folder / "drone-0018-tags.tif"), dem=dem)
    truth = np.loadtxt(folder / "drone-0018.csv", delimiter=",", skiprows=1)
    misses = np.hypot(*(model.forward(as_source(truth[:, :2])) - truth[:, 2:4]).T)
    assert np.nanmedian(misses) < model.image_error < 40


@given(st.floats(-3, 3), st.floats(0.3, 1.57), st.floats(5, 500))
def test_a_posed_camera_stands_and_looks_as_asked(heading, dip, height):
    position = np.array([10.0, -20, height])
    ahead = np.array([np.sin(heading) * np.cos(dip), np.cos(heading) * np.cos(dip), -np.sin(dip)])
    units = Units(Scaling(np.zeros(2), np.ones(2)), position + 50 * ahead, 30.0)
    pose = pose_of(np.array([heading]), np.array([dip]), position[None])[0]
    viewpoints, directions = Camera.posed(units, pose, lens_prior(1.2)[0]).rays(np.zeros((1, 2)))
    np.testing.assert_allclose([viewpoints[0], directions[0]], [position, ahead], atol=1e-8)


def test_no_real_photo_is_placed_the_wrong_way_round(real_data):
    """Six of them were turned in a viewer, which left their heading tags as they were."""
    photos = sorted((real_data / "photos" / "brighton").glob("*.JPG"))
    flown, refused = rbnc.adjust_images(photos), 0
    for photo in photos:
        try:
            alone = rbnc.fit(rbnc.read_gcps(photo))
        except rbnc.RbncError as error:
            assert "saved again" in str(error)
            refused += 1
        else:
            xy = grid_over(alone.bounds, 3, 3)
            misses = alone.residuals_at(xy, flown[photo.stem].forward(xy))
            assert np.hypot(*misses.T).mean() < 2 * alone.image_error
    assert refused == 6


def test_an_edited_photo_that_nothing_ties_is_left_out_of_a_flight(real_data):
    photos = [real_data / "photos" / "brighton" / f"DJI_00{n}.JPG" for n in (18, 19, 24)]
    warnings = []
    models = rbnc.adjust_images(photos, feedback=rbnc.Feedback(warn=warnings.append))
    assert list(models) == ["DJI_0018", "DJI_0019"]
    assert any("DJI_0024" in each and "saved again" in each for each in warnings)
