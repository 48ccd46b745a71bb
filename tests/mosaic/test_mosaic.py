"""Where a mosaic puts its sheets, and what happens along their seams."""

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along, flat, joined, scene, sheet
from rasters import fitted, warped, write
from rbnc.rbnc_plugin.raster import blocks
from rbnc.rbnc_plugin.series.mosaic import painting as shelf


def errors(result):
    return np.abs(result.planes[:3] - scene(result.centres)).max(axis=0)


def inner(result, width, height, margin=1):
    x, y = np.moveaxis((result.centres - ORIGIN) * (1, -1), -1, 0)
    return (x > margin) & (x < width - margin) & (y > margin) & (y < height - margin)


@pytest.mark.parametrize(
    "options",
    [{}, {"resolution": 0.4}, {"resolution": 2.7}, {"resampling": "lanczos"}, {"blend": 10}],
    ids=str,
)
def test_sheets_that_abut_leave_no_gap_and_no_trace_of_their_collars(tmp_path, options):
    places = [(0, 0, 3), (100, 0, -7), (0, 80, 0.4), (100, 80, 31)]
    sheets = [sheet(tmp_path / f"{turn}.tif", x, y, turn=turn) for x, y, turn in places]
    result = joined(sheets, **options)
    assert result.frame.bounds == pytest.approx(
        np.tile(ORIGIN, 2) + np.array([0, -160, 200, 0]), abs=3
    )
    assert result.shown[inner(result, 200, 160)].all()
    assert not result.shown[~inner(result, 200, 160, -0.1)].any()
    assert errors(result)[result.shown].max() < 6
    assert errors(result)[result.shown].mean() < 0.8


def test_a_sheet_is_resampled_as_the_warp_does_it(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (3, 90, 120), np.uint8)
    image = write(tmp_path / "a.tif", noise)
    model = fitted(image, lambda xy: xy @ [[2, 0.3], [-0.3, 2]] + ORIGIN)
    alone, result = warped(model, image), joined([(image, model)])
    assert result.frame.geotransform == alone.frame.geotransform
    assert np.abs(result.planes.astype(int) - alone.planes).max() <= 2


@pytest.mark.parametrize("edge", [100, 254, 255, 256])
@pytest.mark.parametrize(("gap", "closed"), [(1, True), (3, True), (6, False)])
def test_a_hairline_is_closed_also_on_a_blocks_edge(tmp_path, monkeypatch, edge, gap, closed):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 0)
    west = sheet(tmp_path / "w.tif", 0, size=(edge, 80), paint=flat(50))
    result = joined([west, sheet(tmp_path / "e.tif", edge + gap, paint=flat(90))])
    assert result.shown[:, edge : edge + gap].mean() == closed
    assert set(np.unique(result.planes[0][result.shown])) == {50, 90}


def test_a_narrow_hole_in_one_sheet_stays_open(tmp_path):
    sheets = [sheet(tmp_path / f"{x}.tif", x) for x in (0, 100)]
    outer, slit = (
        [(left, -top), (right, -top), (right, -bottom), (left, -bottom)]
        for left, top, right, bottom in ((10, 10, 110, 90), (40, 30, 42, 60))
    )
    result = joined(sheets, masks={sheets[0][0]: [outer, slit]})
    assert (~result.shown).sum() == 60


@pytest.fixture
def pair(tmp_path):
    """They overlap from 60 to 100 m."""
    return [sheet(tmp_path / f"{x}.tif", x, paint=flat(value)) for x, value in ((0, 40), (60, 240))]


def test_sheets_meet_midway_in_whichever_order(pair):
    for sheets in (pair, pair[::-1]):
        assert along(joined(sheets), [61, 78, 82, 99]) == [40, 40, 240, 240]
    assert along(joined(pair, overlap="first"), [61, 99, 101]) == [40, 40, 240]
    assert along(joined(pair, overlap="last"), [59, 61, 99]) == [40, 240, 240]


@pytest.mark.parametrize(("blend", "start", "end"), [(20, 70, 90), (500, 60, 100)])
def test_a_blend_fades_evenly_within_the_overlap(pair, blend, start, end):
    result, xs = joined(pair, blend=blend, resampling="bilinear"), np.arange(55.5, 105)
    ramp = np.interp(xs, [start, end], [40, 240])
    assert along(result, xs) == pytest.approx(ramp, abs=3)
    assert result.shown.all()


def test_a_finer_inset_lies_on_top_and_keeps_its_detail(tmp_path):
    inset = sheet(tmp_path / "town.tif", 40, 30, (20, 20), pixel=0.5, paint=flat(200))
    sheets = [inset, sheet(tmp_path / "county.tif", 0, paint=flat(100))]
    result = joined(sheets)
    assert result.frame.pixel_size == 0.5
    assert along(result, [39, 41, 59, 61]) == [100, 200, 200, 100]
    faded = joined(sheets, blend=8, resampling="bilinear")
    assert along(faded, [39, 42, 50]) == pytest.approx([100, 156, 200], abs=3)


def test_a_sheet_that_is_covered_is_named(tmp_path):
    sheets = [sheet(tmp_path / "big.tif", 0), sheet(tmp_path / "small.tif", 40, 30, (20, 20))]
    warnings = []
    joined(sheets, feedback=rbnc.Feedback(warn=warnings.append))
    assert len(warnings) == 1 and warnings[0].endswith("lie under others: small.")


def test_sheets_in_different_crss_meet(tmp_path):
    from rbnc.rbnc_plugin.coordinates.crs import reprojection

    west, (image, model) = sheet(tmp_path / "w.tif", 0), sheet(tmp_path / "e.tif", 100)
    degrees = reprojection("EPSG:32632", "EPSG:4326")
    east = image, fitted(image, lambda xy: degrees(model.forward(xy)), 4326)
    result = joined([west, east])
    assert result.frame.crs and "32N" in result.frame.crs
    assert result.shown[inner(result, 200, 80)].all() and errors(result)[result.shown].max() < 6


@pytest.mark.parametrize("extent", [None, (178, 9, 182, 10), (-182, 9, -178, 10)])
def test_a_series_across_180_degrees_stays_together(tmp_path, extent):
    sheets = []
    for value, west in enumerate((178, 179, -180, -179), 1):
        image = write(tmp_path / f"{value}.tif", np.full((50, 50), value, np.uint8))
        sheets.append((image, fitted(image, lambda xy, x=west: xy / 50 + np.array([x, 10]), 4326)))
    result = joined(sheets, extent=extent)
    assert result.frame.size == pytest.approx((200, 50), abs=1)
    assert result.planes[0, 25, 25::50].tolist() == [1, 2, 3, 4]
    assert result.shown[1:-1, 1:-1].all()


def test_a_world_in_two_halves_keeps_its_cut(tmp_path):
    sheets = []
    for west in (0, -180):
        place = west, 2, 0, 60, 0, -2
        planes = np.full((60, 90), west + 200, np.uint8)
        sheets.append(
            (write(tmp_path / f"{west}.tif", planes, geotransform=place, crs="EPSG:4326"), None)
        )
    assert joined(sheets).frame.bounds == pytest.approx((-180, -60, 180, 60))


def test_an_extent_leaves_other_sheets_unread(pair):
    box = np.tile(ORIGIN, 2)
    assert joined(pair, extent=box + np.array([110, -50, 130, -20])).frame.size == (20, 30)
    with pytest.raises(rbnc.RbncError, match="outside all sheets"):
        joined(pair, extent=box + np.array([500, -50, 530, -20]))


def test_blocks_that_wait_on_disk_give_the_same_mosaic(tmp_path, monkeypatch):
    places = [(x, y) for x in (0, 190) for y in (0, 150)]
    sheets = [sheet(tmp_path / f"{x} {y}.tif", x, y, (200, 160), turn=2) for x, y in places]
    whole = joined(sheets, "whole.tif", blend=6)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 0)
    monkeypatch.setattr(shelf, "MEMORY_BYTES", 0)
    result = joined(sheets, blend=6)
    assert np.abs(result.planes.astype(int) - whole.planes).max() <= 1
    assert not list(tmp_path.glob(".rbnc*"))
