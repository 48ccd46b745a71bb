"""Longitude and latitude, ground metres, and coordinates that contradict their CRS."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from planted import covered, log_of, noise, pixels
from rbnc.rbnc_plugin.coordinates.crs import globe_of, reprojection, same_crs
from rbnc.rbnc_plugin.engine.geometric.planes import Tangent

LOCAL = "+proj=aeqd +lat_0=60 +lon_0=25 +datum=WGS84"
CORNERS = np.array([[0.0, 0], [1000, 0], [1000, -1000], [0, -1000]])


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3879", "EPSG:4807"])
def test_errors_are_ground_metres_at_sixty_degrees_north(crs):
    to_crs, source, fresh = reprojection(LOCAL, crs), pixels(200), pixels(2000, 4)
    model = rbnc.fit(source, to_crs(source * 40 + noise(200, 3)), crs=crs)
    assert model.accuracy.rmse == pytest.approx(3 * np.sqrt(2), rel=0.12)
    assert model.ground_scale == pytest.approx(40, rel=0.01)
    assert np.sqrt(np.diagonal(model.covariance([500, -500])[0])) == pytest.approx(3, rel=0.25)
    assert 0.91 < covered(model, fresh, to_crs(fresh * 40 + noise(2000, 3, 8))) < 0.99
    assert np.abs(model.inverse(model.forward(fresh)) - fresh).max() < 1e-5
    assert same_crs(model.crs, crs)


def test_a_photo_in_degrees_is_fitted_in_metres():
    source = pixels(8)
    model = rbnc.fit(source, reprojection(LOCAL, "EPSG:4326")(source * 50), crs=4326)
    assert "local metres" in log_of(model)
    assert reprojection("EPSG:4326", LOCAL)(model.forward(CORNERS)) == pytest.approx(
        CORNERS * 50, abs=1
    )


@pytest.mark.parametrize(
    ("west", "east", "south", "north", "middle"),
    [
        (24, 25, 60, 61, 24.5),
        (179.5, -179.5, 0, 1, 180),
        (-180, 180, -90, 90, 0),
        (-170, 170, -60, 80, 0),
        (359, 1, 50, 52, 0),
    ],
)
@pytest.mark.parametrize("count", [4, 6])
def test_a_graticule_sheet_keeps_its_middle(west, east, south, north, middle, count):
    source = np.vstack([CORNERS, [[0, -250], [1000, -750]]])[:count]
    target = np.column_stack(
        [np.where(source[:, 0], east, west), north + source[:, 1] / 1000 * (north - south)]
    )
    model = rbnc.fit(source, target, crs=4326)
    longitude, latitude = model.forward([500, -500])[0]
    assert ((longitude - middle + 180) % 360 - 180, latitude) == pytest.approx(
        (0, (south + north) / 2), abs=1e-7
    )
    assert np.ptp(model.forward(CORNERS)[:, 0]) == pytest.approx((east - west) % 360 or 360)
    assert model.inverse(target) == pytest.approx(source, abs=1e-5)


def test_a_map_around_the_pole_is_fitted():
    source, to_degrees = pixels(40), reprojection("EPSG:3413", "EPSG:4326")
    model = rbnc.fit(source, to_degrees((source - (500, -500)) * 1000), crs=4326)
    placed = reprojection("EPSG:4326", "EPSG:3413")(model.forward(CORNERS))
    assert placed == pytest.approx((CORNERS - (500, -500)) * 1000, abs=20)


@given(st.floats(-180, 180), st.floats(-89, 89), st.floats(-3e6, 3e6), st.floats(-3e6, 3e6))
def test_the_tangent_plane_goes_both_ways(longitude, latitude, east, north):
    plane = Tangent(globe_of("EPSG:4326"), np.array([longitude, latitude]))
    place = np.array([[east, north]])
    assert plane.from_target(plane.to_target(place)) == pytest.approx(place, abs=1e-5)


def test_degrees_declared_as_metres_are_refused_and_the_reverse():
    source = pixels(8)
    with pytest.raises(rbnc.RbncError, match="look like degrees"):
        rbnc.fit(source, source / 1000 + (9, 53), crs=25832)
    with pytest.raises(rbnc.RbncError, match="in metres"):
        rbnc.fit(source, source + np.array([500_000, 5_900_000]), crs=4326)


def test_without_a_crs_nothing_is_assumed():
    source = pixels(8)
    model = rbnc.fit(source, source / 1000 + (9, 53))
    assert (model.crs, model.unit) == (None, "target units")
    assert model.ground_scale == pytest.approx(1e-3)
