"""However its rings were drawn, a mask is one valid geometry."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import ogr
from rasters import Result, fitted, write


def box(left, top, right, bottom):
    return [(left, -top), (right, -top), (right, -bottom), (left, -bottom)]


FRAME = box(20, 20, 180, 140)
NOTCHED = [(20, -20), (180, -20), (180, -140), (100, -140), (100, -80), (20, -80)]


def area(mask):
    shape = ogr.CreateGeometryFromWkt(mask.wkt)
    assert shape.IsValid()
    return shape.GetArea()


@pytest.mark.parametrize(
    ("rings", "expected"),
    [
        ([FRAME, box(140, 110, 195, 150)], 19200 - 40 * 30),  # a legend across the corner
        ([FRAME, box(20, 50, 60, 80)], 19200 - 40 * 30),  # touching on the left
        ([FRAME, box(140, 50, 180, 80)], 19200 - 40 * 30),  # and on the right
        ([FRAME, box(180, 50, 195, 80)], 19200 + 15 * 30),  # beside it
        ([FRAME, box(40, 40, 120, 120), box(60, 60, 80, 80)], 19200 - 6400 + 400),  # an island
        ([box(50, 50, 80, 80), FRAME], 19200),
        ([[FRAME[0], FRAME[1], FRAME[3], FRAME[2]]], 19200),  # in reading order
        ([FRAME * 2], 19200),
        ([NOTCHED * 2], 19200 - 80 * 60),
    ],
)
def test_the_file_keeps_what_the_rings_mean(tmp_path, rings, expected):
    image = write(tmp_path / "a.tif", np.full((160, 200), 200, np.uint8))
    model = fitted(image, lambda xy: xy + np.array([500_000, 5_400_000]), geometry="affine")
    rbnc.warp_raster(model, image, tmp_path / "out.tif", mask=rings)
    assert Result(tmp_path / "out.tif").shown.sum() == area(rbnc.Mask.of_rings(rings)) == expected


def test_a_ring_that_goes_round_twice_by_hand_or_overshoots_is_the_map():
    second = np.add(FRAME, [(1, 2), (-2, 1), (2, 2), (-1, -1)]).tolist()
    assert area(rbnc.Mask.of([[FRAME + second]])) == pytest.approx(19200, rel=0.03)
    assert area(rbnc.Mask.of([[[*FRAME, (21, -17)]]])) == pytest.approx(19200, rel=0.01)


@pytest.mark.parametrize(
    ("ring", "fault"),
    [
        ([(0, 0), (100, 0), (0, -90), (50, -80), (100, -90)], "crosses itself"),
        ([(0, 0), (5, -5), (9, -9)], "encloses nothing"),
    ],
)
def test_a_ring_without_one_meaning_is_refused(ring, fault):
    with pytest.raises(rbnc.RbncError, match=fault):
        rbnc.Mask.of([[ring]])


def test_many_holes():
    holes = [box(x, y, x + 4, y + 4) for x in range(24, 174, 5) for y in range(30, 130, 10)]
    assert area(rbnc.Mask.of_rings([FRAME, *holes])) == 19200 - 300 * 16


corner = st.tuples(st.integers(0, 12), st.integers(0, 12))


@given(st.lists(st.lists(corner, min_size=3, max_size=7), min_size=1, max_size=4))
def test_any_rings_give_a_refusal_or_one_valid_geometry_that_contains_agrees_with(rings):
    try:
        mask = rbnc.Mask.of_rings(rings)
    except rbnc.RbncError:
        return
    assert area(mask) > 0
    places = np.random.default_rng(0).uniform(0, 12, (40, 2))
    shape = ogr.CreateGeometryFromWkt(mask.wkt)
    by_geos = [shape.Contains(ogr.CreateGeometryFromWkt(f"POINT ({x} {y})")) for x, y in places]
    assert mask.contains(places).tolist() == by_geos
