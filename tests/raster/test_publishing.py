"""Web tiles: their page and their description, and sheets across 180°."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import rbnc
import rigs
from osgeo import gdal
from rasters import Result, fitted, turned, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt

WORLD = 2 * np.pi * 6_378_137
TITLE = "Plan </script><b>1798</b>"


@pytest.fixture
def halves(tmp_path):
    planes = np.repeat(np.array([[60, 200]], np.uint8), 100, axis=1).repeat(100, axis=0)
    return write(tmp_path / "scan.tif", planes)


def test_tiles_are_a_format_with_a_title_and_an_address(run, halves, tmp_path):
    fitted(halves, turned(0), nodes=2).save(tmp_path / "m.json")
    given = {"INPUT": halves, "MODEL": tmp_path / "m.json", "TITLE": TITLE, "ATTRIBUTION": "A & B"}
    folder = run(
        "warpraster",
        **given,
        FORMAT="XYZ tiles",
        BASE_URL="https://example.org/a/",
        OUTPUT="TEMPORARY_OUTPUT",
    )["OUTPUT"]
    with open(f"{folder}/tiles.json") as file:
        described = json.load(file)
    assert described["tiles"] == ["https://example.org/a/{z}/{x}/{y}.png"]
    assert (described["name"], described["attribution"]) == (TITLE, "A &amp; B")
    run("warpraster", **given, OUTPUT=tmp_path / "a.mbtiles")
    with closing(sqlite3.connect(tmp_path / "a.mbtiles")) as database:
        assert dict(database.execute("SELECT name, value FROM metadata"))["name"] == TITLE


def test_a_page_of_ones_own_is_kept(halves, tmp_path):
    (page := tmp_path / "a.tiles/index.html").parent.mkdir()
    page.write_text("mine")
    for _ in range(2):
        rbnc.warp_raster(fitted(halves, turned(0), nodes=2), halves, page.parent)
    assert page.read_text() == "mine" and (page.parent / "tiles.json").exists()


def across_180(xy):
    return reprojection(to_wkt(32760), to_wkt(4326))(xy * 500 + (770_000, 8_150_000))


def test_the_page_shows_the_map_and_its_title_as_text(halves, tmp_path):
    if (browser := shutil.which("chromium")) is None:
        rigs.missing("the page needs Chromium")
    model, folder = fitted(halves, across_180, 4326, nodes=3), tmp_path / "a.tiles"
    rbnc.warp_raster(model, halves, folder, creation_options={"TITLE": TITLE})
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    command = [browser, "--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=800,600", "--dump-dom"]
    command += [f"--screenshot={tmp_path / 'page.png'}", "--virtual-time-budget=20000"]
    plain = {"PATH": os.defpath, "HOME": str(tmp_path)}  # not the libraries of a conda environment
    page = (folder / "index.html").as_uri()
    done = subprocess.run([*command, page], capture_output=True, check=True, env=plain)
    assert b"<h1>Plan &lt;/script&gt;&lt;b&gt;1798&lt;/b&gt;</h1>" in done.stdout
    assert gdal.Open(str(tmp_path / "page.png")).ReadAsArray()[0, 260, [200, 600]].tolist() == [
        60,
        200,
    ]


@pytest.mark.parametrize("crs", [4326, 32760])
def test_a_sheet_across_180_is_in_one_piece_in_web_mercator(halves, tmp_path, crs):
    truth = lambda xy: reprojection(to_wkt(4326), to_wkt(crs))(across_180(xy))  # noqa: E731
    model = fitted(halves, truth, crs, nodes=3)
    rbnc.warp_raster(model, halves, tmp_path / "a.tif", crs=3857)
    rbnc.mosaic([(halves, model)], tmp_path / "b.tif", crs=3857)
    for name in "a.tif", "b.tif":
        shown = Result(tmp_path / name).shown
        assert shown.shape[1] < 230 and shown.mean() > 0.9


def test_its_tiles_lie_on_both_sides_at_every_level(halves, tmp_path):
    rbnc.warp_raster(fitted(halves, across_180, 4326, nodes=3), halves, tmp_path / "a.tiles")
    ends = reprojection(to_wkt(4326), to_wkt(3857))(across_180(np.array([[40.0, -50], [160, -50]])))
    levels = sorted(int(each.name) for each in (tmp_path / "a.tiles").iterdir() if each.is_dir())
    assert levels[-1] == 9 and levels[0] <= 2
    for zoom in levels:
        columns = {int(each.name) for each in (tmp_path / f"a.tiles/{zoom}").iterdir()}
        assert columns == {0, 2**zoom - 1}
    for zoom in range(4, 10):
        pixels = ((ends * (1, -1) / WORLD + 0.5) * 256 * 2**zoom).astype(int)
        for (x, y), value in zip(pixels, (60, 200)):
            tile = gdal.Open(str(tmp_path / f"a.tiles/{zoom}/{x // 256}/{y // 256}.png"))
            assert tile.ReadAsArray()[0, y % 256, x % 256] == pytest.approx(value, abs=2)


def test_a_wide_sheet_across_180_shares_the_one_tile_of_the_top_level(halves, tmp_path):
    model = fitted(halves, lambda xy: xy * 0.3 + (150, 15), 4326, nodes=3)
    rbnc.warp_raster(model, halves, tmp_path / "a.tiles")
    grey, *_, alpha = gdal.Open(str(tmp_path / "a.tiles/0/0/0.png")).ReadAsArray()[:, 128]
    assert grey[[245, 10]].tolist() == [60, 200] and not alpha[30:225].any()
