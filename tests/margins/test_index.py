"""With an index of footprints a scan needs no points, and is never placed on a guess."""

import json
import shutil

import numpy as np
import pytest
import rbnc
from gridded_sheets import UP, Quad, write_index
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from rasters import write
from rbnc.rbnc_plugin.coordinates.crs import in_crs, to_wkt
from rbnc.rbnc_plugin.margins.index import SheetIndex
from rbnc.rbnc_plugin.margins.names import key_of, keys_in

WEST, EAST = Quad(warp=1), Quad((9.25, 47.0, 9.5, 47.125), turn=-2, warp=1, seed=1)
SERIES = {"72 P/15": WEST.corners, "72 P/16": EAST.corners}


@pytest.fixture
def run(tmp_path):
    """Georeference scans, which are given by their names. Gives each one's row and model."""

    def run(scans, footprints=SERIES, crs=4326, **options):
        (folder := tmp_path / "scans").mkdir(exist_ok=True)
        for name, scan in scans.items():
            write(folder / f"{name}.tif", np.ascontiguousarray(scan))
        index = write_index(tmp_path / "index.gpkg", footprints, crs)
        rows = rbnc.georeference_folder(
            folder, tmp_path / "out", index=index, index_field="sheet", **options
        )
        files = [tmp_path / "out" / row.image.replace(".tif", ".rbnc.json") for row in rows]
        return [(row, rbnc.load(file) if file.exists() else None) for row, file in zip(rows, files)]

    return run


@pytest.mark.parametrize(
    ("file", "names", "meant"),
    [
        ("72P15", ["72 P/15", "72 P/1", "72 P/16"], "72 P/15"),
        ("72_p_15_1924", ["72 P/15", "72 P", "15"], "72 P/15"),
        ("soi-72p05-1924 (ed. 2)", ["72 P/5", "72 P/15"], "72 P/5"),
        ("su-200k-m44-01", ["M-44-1", "M-44-10"], "M-44-1"),
        ("ams-nd43-15", ["N-D 43-15"], "N-D 43-15"),
        ("Blatt7226", [7226, 722], "7226"),
        ("tk25_7226", [7226.0, 1.5], "7226"),
        ("WA_Snoqualmie Pass_1989", ["Snoqualmie", "Snoqualmie Pass"], "Snoqualmie Pass"),
        ("zurich", ["Zürich"], "Zürich"),
        ("О-37-122", ["о-37-122"], "о-37-122"),
    ],
)
def test_names_match_as_people_write_them(tmp_path, file, names, meant):
    footprints = {name: WEST.corners + n for n, name in enumerate(names)}
    assert (
        SheetIndex.read(write_index(tmp_path / "i.gpkg", footprints), "SHEET").entry(file).name
        == meant
    )


@pytest.mark.parametrize(
    ("file", "names", "complaint"),
    [
        ("7226_1924", ["7226", "1924"], "any of '7226', '1924'"),
        ("72_p_15", ["72 P"], "only a part"),
        ("72_p_15", ["15"], "only a part"),
        ("72p15_NW", ["72 P/15"], "only a part"),
        ("72p15", ["72 P", "15", "72 P/1"], "No name in the index matches '72p15'.*'72 P'"),
        ("72p15", ["72 P/15", "72P15"], "several different footprints"),
    ],
)
def test_an_unclear_name_is_named(tmp_path, file, names, complaint):
    footprints = {name: WEST.corners + n for n, name in enumerate(names)}
    with pytest.raises(rbnc.RbncError, match=complaint):
        SheetIndex.read(write_index(tmp_path / "i.gpkg", footprints), "sheet").entry(file)


@given(st.text(max_size=30))
def test_any_name_finds_itself(name):
    key = key_of(name)
    assert keys_in(name, {key}) == ([key] if key else [], True)


def test_a_series_goes_from_its_index_to_a_mosaic_without_a_gap(tmp_path, run):
    scans = {"72p15": WEST.scan(), "72_P_16_1924": EAST.scan(), "colophon": WEST.scan()[:200]}
    outputs = {"mosaic": tmp_path / "all.tif", "grid_crs": 32632}
    (east, east_model), (west, west_model), (other, _) = run(scans, **outputs)
    assert WEST.error(west_model) < 0.4
    assert EAST.error(east_model) < 0.4
    assert west.points > 40
    assert 0.03 < east.mean_error / east_model.ground_scale < 0.6
    assert (other.status, "No name in the index" in other.message) == ("no control points", True)
    assert not list((tmp_path / "scans").glob("*.geojson"))

    mosaic = gdal.Open(str(outputs["mosaic"]))
    across = np.random.default_rng(0).uniform((9.249, 47.002), (9.251, 47.123), (5000, 2))
    left, width, _, top, _, height = mosaic.GetGeoTransform()
    columns, rows = (
        (in_crs(across, to_wkt(4326), west_model.crs) - (left, top)) / (width, height)
    ).T
    assert (
        mosaic.GetRasterBand(1)
        .GetMaskBand()
        .ReadAsArray()[rows.astype(int), columns.astype(int)]
        .all()
    )

    assert {row.status for row, model in run({}, **outputs) if model} == {"skipped"}
    moved = {**SERIES, "72 P/16": EAST.corners + 1e-5}
    assert [row.status for row, model in run({}, moved, **outputs) if model] == ["done", "skipped"]


def test_the_frame_alone_places_a_sheet_with_an_honest_error(run):
    ((row, model),) = run({"72p15": WEST.scan()})
    assert (row.status, model.points.ids) == ("done", ("NW", "NE", "SE", "SW"))
    assert WEST.error(model) < 1.2
    assert model.image_error / model.ground_scale > WEST.error(model) / 3


@pytest.mark.parametrize("crs", [4326, 3857])
def test_edges_that_are_straight_in_the_index_may_be_drawn_curved(run, crs):
    conic = "+proj=lcc +lat_1=50 +lat_2=54 +lon_0=12 +datum=WGS84"
    sheet = Quad((9, 50, 15, 54), conic, style="none", warp=0)
    corners = in_crs(sheet.corners.astype(float), to_wkt(4326), to_wkt(crs))
    ((_, model),) = run({"a": sheet.scan()}, {"a": corners[::-1]}, crs)
    assert sheet.error(model) < 1


def test_a_footprint_that_is_split_at_180_degrees(run):
    sheet = Quad((179.75, -17, 180.25, -16.75), "EPSG:32760", style="none", warp=0)
    east = [(-180, -17), (-179.75, -17), (-179.75, -16.75), (-180, -16.75)]
    parts = [[(179.75, -17), (180, -17), (180, -16.75), (179.75, -16.75)], east]
    ((_, model),) = run({"fiji": sheet.scan()}, {"Fiji": parts})
    assert sheet.error(model) < 1


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_grid_shows_which_way_up_a_scan_lies(run, turns):
    upright = WEST.scan()
    ((row, model),) = run({"72p15": np.rot90(upright, turns)}, grid_crs=32632)
    assert "The scan lies" in row.message
    place = np.array([[505_000.0, 5_215_000]])
    pixel, (rows, columns) = WEST.pixels(place, 32632)[0], upright.shape
    for _ in range(turns):
        pixel, rows, columns = np.array([pixel[1], columns - pixel[0]]), columns, rows
    assert model.inverse(place)[0] * UP == pytest.approx(pixel, abs=1)


@pytest.mark.parametrize(("turns", "side"), [(1, "left"), (3, "right")])
def test_converging_meridians_show_on_which_side_a_scan_lies(run, turns, side):
    sheet = Quad((8, 50, 10, 51), style="none", warp=1)
    ((row, _),) = run({"a": np.rot90(sheet.scan(), turns)}, {"a": sheet.corners})
    assert (row.status, f"on its {side} side" in row.message) == ("done", True)


@pytest.mark.parametrize(
    ("scan", "options", "reason"),
    [
        (lambda: np.rot90(Quad(warp=0).scan()), {}, "lies on its side"),
        (lambda: Quad((9, 47, 9.25, 47.15)).scan(), {}, "times as wide as high"),
        (lambda: WEST.scan()[:, :900], {}, "Not sure where its neatline is"),
        (EAST.scan, {"grid_crs": 32632}, "grid|lines"),  # its neighbour, under the wrong name
    ],
)
def test_a_sheet_that_fails_is_listed_with_its_reason(run, scan, options, reason):
    (bad, model), (good, _) = run({"72p15": scan(), "72p16": EAST.scan()}, **options)
    assert (bad.status, model, good.status) == ("failed", None, "done")
    assert any(words in bad.message for words in reason.split("|"))


def test_a_drawn_mask_is_the_frame_and_picked_points_outrank_the_index(tmp_path, run):
    (folder := tmp_path / "scans").mkdir()
    for name in "72p15", "72p16":
        write(folder / f"{name}.tif", Quad(style="none", warp=0).scan()[:, :1070])
    rbnc.save_mask(folder / "72p15.tif", WEST.pixels(WEST.corners) * UP)
    rbnc.write_gcps(WEST.points(), folder / "72p16.tif.points")
    assert all(WEST.error(model) < 1.5 for _, model in run({}))


def test_own_points_still_place_a_sheet_whose_grid_cannot_be_read(tmp_path, run):
    (folder := tmp_path / "scans").mkdir()
    for name, style in ("a", "none"), ("b", "lines"):
        write(folder / f"{name}.tif", Quad(style=style).scan())
        rbnc.write_gcps(WEST.points(), folder / f"{name}.tif.points")
    (blank, _), (gridded, _) = run({}, grid_crs=32632)
    assert (blank.status, blank.points, "not by its grid" in blank.message) == ("done", 4, True)
    assert gridded.points > 40


def test_a_bad_index_stops_the_run_before_it_starts(tmp_path, run):
    index = write_index(tmp_path / "i.gpkg", SERIES)
    write(tmp_path / "a.tif", WEST.scan())
    for options, complaint in (
        ({"index": index, "index_field": "name"}, "It has: sheet"),
        ({"index": write_index(tmp_path / "j.gpkg", SERIES, None)}, "no CRS"),
        ({"index": 5}, "vector file or layer"),
        ({"index": index, "footprints": index}, "input"),
    ):
        with pytest.raises(rbnc.RbncError, match=complaint):
            rbnc.georeference_folder(tmp_path, tmp_path / "out", **options)


def test_two_real_neighbours(real_data, tmp_path):
    truth = json.loads((real_data / "sheets/truth.json").read_text())
    names, footprints = ("su-200k-m44-01", "su-200k-m44-02"), {}
    (folder := tmp_path / "scans").mkdir()
    for name, label in zip(names, ("M-44-1", "M-44-2")):
        shutil.copyfile(real_data / f"sheets/{name}.gif", folder / f"{name}.gif")
        footprints[label] = Quad(tuple(truth[f"{name}.gif"]["degrees"])).corners
    index = write_index(tmp_path / "index.gpkg", footprints, 4284)
    rbnc.georeference_folder(folder, tmp_path / "out", index=index, grid_crs=28414)
    for name in names:
        pixels, places = np.hsplit(np.array(truth[f"{name}.gif"]["crossings"]), 2)
        model = rbnc.load(tmp_path / f"out/{name}.rbnc.json")
        assert np.hypot(*(model.inverse(places) - pixels * UP).T).mean() < 0.8
