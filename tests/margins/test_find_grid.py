"""A printed grid gives its crossings with their coordinates, or an error that says why not."""

import json

import numpy as np
import pytest
import rbnc
from gridded_sheets import UP, Quad
from rasters import write

CONIC = "+proj=lcc +lat_1=40 +lat_2=55 +lon_0=10 +datum=WGS84"
ATLAS = Quad((0, 40, 20, 52), CONIC, "EPSG:4326", (2, 2))
CLICKS = [(502_000, 5_208_000), (516_000, 5_216_000)]


@pytest.fixture
def scanned(tmp_path):
    return lambda sheet, **options: write(tmp_path / "a.tif", sheet.scan(), **options)


def steps(grid):
    return [np.diff(np.unique(values.round(9))).min() for values in grid.target.T]


@pytest.mark.parametrize("style", ["lines", "crosses", "dotted"])
@pytest.mark.parametrize("turn", [1, 35, 180])
def test_every_style_at_any_turn(scanned, style, turn):
    sheet = Quad(style=style, turn=turn, seed=turn)
    grid = rbnc.find_grid(scanned(sheet), sheet.points(), "EPSG:32632")
    assert steps(grid) == [2000, 2000]
    assert len(grid) > 50  # of 63
    assert np.median(sheet.misses(grid)) < 0.25
    assert sheet.misses(grid).max() < 2


def test_the_crossings_take_out_what_four_corners_leave(scanned):
    sheet = Quad(step=(1000, 1000), warp=3)
    grid = rbnc.find_grid(scanned(sheet), sheet.points(), "EPSG:32632")
    assert steps(grid) == [1000, 1000]
    assert sheet.error(rbnc.fit(grid)) < 0.4 < 1.2 < sheet.error(rbnc.fit(sheet.points()))


def test_two_rough_clicks_are_enough(scanned):
    sheet = Quad()
    grid = rbnc.find_grid(scanned(sheet), sheet.points(CLICKS, 32632, off=[(3, -2), (-2, -3)]))
    assert len(grid) > 50
    assert sheet.misses(grid).max() < 1.5


@pytest.mark.parametrize(
    "places", [ATLAS.corners, [(4, 42), (16, 44), (10, 50)], [(6, 44), (14, 48)]]
)
def test_a_curved_graticule_of_an_unknown_projection(scanned, places):
    grid = rbnc.find_grid(scanned(ATLAS), ATLAS.points(places))
    assert steps(grid) == [2, 2]
    assert len(grid) >= 45  # within the frame
    assert ATLAS.misses(grid).max() < 1.5


def test_meridians_may_lie_farther_apart_than_parallels(scanned):
    sheet = Quad((9, 60, 10.5, 60.5), grid_crs="EPSG:4326", step=(1 / 4, 1 / 12))
    assert steps(rbnc.find_grid(scanned(sheet), sheet.points())) == pytest.approx([1 / 4, 1 / 12])


def test_a_graticule_across_180_degrees(scanned):
    sheet = Quad((179.5, -17, 180.5, -16.5), "EPSG:32760", "EPSG:4326", (0.1, 0.1))
    given = sheet.points()
    typed = rbnc.ControlPoints.of(given.source, (given.target + 180) % 360 - 180, 4326)
    grid = rbnc.find_grid(scanned(sheet), typed)
    assert len(grid) >= 36
    assert sheet.error(rbnc.fit(grid)) < 1.5


def test_a_step_that_is_not_round_can_be_given(scanned):
    sheet = Quad(step=(1609.344, 1609.344))
    image = scanned(sheet)
    with pytest.raises(rbnc.RbncError, match=r"grid|lines"):
        rbnc.find_grid(image, sheet.points(), 32632)
    assert sheet.misses(rbnc.find_grid(image, sheet.points(), 32632, 1609.344)).max() < 1.5


def test_a_placed_scan_gets_its_points_in_map_coordinates(scanned):
    sheet = Quad()
    image, given = scanned(sheet, geotransform=(5000, 2, 0, 9000, 0, -2)), sheet.points()
    grid = rbnc.find_grid(
        image, rbnc.ControlPoints.of(2 * given.source + (5000, 9000), given.target, 4326), 32632
    )
    pixels = (grid.source - (5000, 9000)) / 2 * UP
    assert np.abs(pixels - sheet.pixels(grid.target, 32632)).max() < 1.5


def test_a_crossing_under_a_blot_is_left_out(tmp_path):
    sheet, place = Quad(), (510_000, 5_212_000)
    scan, (column, row) = sheet.scan(), sheet.pixels([place], 32632)[0].astype(int)
    scan[row - 30 : row + 30, column - 30 : column + 30] = 40
    grid = rbnc.find_grid(write(tmp_path / "a.tif", scan), sheet.points(), 32632)
    assert len(grid) > 50
    assert list(place) not in grid.target.tolist()


def test_a_patch_is_refused_unless_the_mask_keeps_to_it(tmp_path):
    sheet, scan = Quad(step=(1000, 1000)), Quad(style="none").scan()
    scan[:500, :560] = sheet.scan()[:500, :560]
    image = write(tmp_path / "a.tif", scan)
    clicks = sheet.points([(501_000, 5_218_000), (507_000, 5_213_000)], 32632)
    with pytest.raises(rbnc.RbncError, match="Only a patch"):
        rbnc.find_grid(image, clicks)
    rbnc.save_mask(image, [(130, -140), (560, -140), (560, -500), (130, -500)])
    assert sheet.misses(rbnc.find_grid(image, clicks)).max() < 1.5


@pytest.mark.parametrize(
    ("sheet", "crs", "off", "complaint"),
    [
        (Quad(style="none"), 32632, 0, "No printed grid"),
        (Quad(), 3857, 0, "No printed grid|too far|patch"),
        (Quad(), 32632, (45, 0), "No printed grid|too far|patch"),  # near half a cell
        (Quad(warp=0.5), 32632, (6, 0), "another datum"),
    ],
)
def test_it_refuses_and_says_why(scanned, sheet, crs, off, complaint):
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.find_grid(scanned(sheet), sheet.points(off=off), crs)


@pytest.mark.parametrize("share", [0.15, 0.25, 1 / 3, 0.4, 0.5, 0.6, 0.75])
def test_points_that_are_a_part_of_a_cell_off_never_give_wrong_numbers(scanned, share):
    sheet = Quad(seed=round(100 * share))
    clicks = sheet.points(CLICKS, 32632, off=(100 * share, 100 * share * (share > 0.45)))
    with pytest.raises(rbnc.RbncError):
        rbnc.find_grid(scanned(sheet), clicks)


@pytest.mark.parametrize("step", [0, -5, "wide", (1, 2, 3), np.nan, 1])
def test_a_bad_step(scanned, step):
    with pytest.raises(rbnc.RbncError, match="step"):
        rbnc.find_grid(scanned(Quad(width=400)), Quad(width=400).points(), 32632, step)


@pytest.mark.parametrize("name", ["su-o37-122.jpg", "forest-rautjarvi.jpg", "os-stockton.png"])
def test_real_lines_crosses_and_dots(real_data, name):
    truth = json.loads((real_data / "sheets/truth.json").read_text())[name]
    pixels, places = np.hsplit(np.array(truth["crossings"]), 2)
    clicks = rbnc.ControlPoints.of(pixels[[0, -1]] * UP + 1, places[[0, -1]], truth["grid_crs"])
    model = rbnc.fit(rbnc.find_grid(real_data / "sheets" / name, clicks))
    assert np.hypot(*(model.inverse(places) - pixels * UP).T).mean() < 1.2
