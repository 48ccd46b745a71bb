"""Our annotations, as Allmaps' own parser and transformer place them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rbnc
import rigs
from rasters import tilted, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

PACKAGES = "@allmaps/annotation@1.0.0-beta.38", "@allmaps/project@1.0.0-beta.10"
SCRIPT = Path(__file__).parents[1] / "support/allmaps.mjs"
URL = "https://example.org/iiif/3/scan"
SIZE = 4000, 3000
PLACES = np.array([(x, -y) for y in (200, 1500, 2800) for x in (200, 2000, 3800)], float)


@pytest.fixture(scope="module")
def allmaps(tmp_path_factory):
    """Takes an annotation's file and source positions, and gives longitudes and latitudes."""
    if not shutil.which("npm"):
        rigs.missing("Allmaps needs Node.js and npm")
    folder = tmp_path_factory.mktemp("allmaps")
    install = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run([*install, *PACKAGES], check=True, capture_output=True)
    script = shutil.copy(SCRIPT, folder)

    def place(path, source):
        given = {"annotation": json.loads(path.read_text()), "pixels": (source * (1, -1)).tolist()}
        done = subprocess.run(
            ["node", script], input=json.dumps(given), capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return np.array(json.loads(done.stdout))

    return place


def degrees(crs, xy):
    return reprojection(to_wkt(crs), to_wkt(4326))(xy)


def pixels_off(allmaps, path, model, source=PLACES * 0.9 + (150, -100)):
    landed = reprojection(to_wkt(4326), model.crs)(allmaps(path, source))
    return np.hypot(*(model.inverse(landed) - source).T)


def lambert(xy):
    return degrees(2154, xy * 30 + (640_000, 6_900_000))


CASES = {
    "a Lambert sheet of 120 km": (PLACES, lambert, 4326, 2154),
    "a far datum": (PLACES, lambda xy: xy * 30 + (400_000, 4_300_000), 2100, None),
    "a photo": (PLACES, tilted(2500), 32632, None),
    "two points": (PLACES[[0, 8]], lambda xy: xy * 2 + (500_000, 5_400_000), 32632, None),
    "across 180°": (PLACES, lambda xy: degrees(32760, xy * 30 + (760_000, 8_150_000)), 4326, None),
}


@pytest.mark.parametrize("case", CASES)
def test_allmaps_puts_the_map_where_we_do(allmaps, tmp_path, case):
    source, truth, crs, map_crs = CASES[case]
    frame = SourceFrame("pixel", size=SIZE)
    model = rbnc.fit(
        rbnc.ControlPoints.of(source, truth(source), crs, frame=frame, map_crs=map_crs)
    )
    rbnc.write_gcps(model, tmp_path / "a.json", image_url=URL)
    assert pixels_off(allmaps, tmp_path / "a.json", model).max() < 1


def test_the_projection_comes_back(tmp_path):
    frame, corners = SourceFrame("pixel", size=SIZE), PLACES[[0, 2, 6, 8]]
    points = rbnc.ControlPoints.of(corners, lambert(corners), 4326, frame=frame, map_crs=2154)
    rbnc.write_gcps(points, tmp_path / "a.json", image_url=URL)
    model = rbnc.fit(rbnc.read_gcps(tmp_path / "a.json"))
    assert np.abs(model.inverse(lambert(PLACES)) - PLACES).max() < 0.01


def test_processing_gives_the_same_and_leaves_a_blunder_out(allmaps, run, tmp_path):
    image = write(tmp_path / "scan.tif", np.zeros(SIZE[::-1], np.uint8))
    target = lambert(PLACES)
    target[4] += 0.2
    rbnc.write_gcps(rbnc.ControlPoints.of(PLACES, target, 4326), tmp_path / "a.csv")
    layer = run("importgcps", INPUT=tmp_path / "a.csv", OUTPUT="memory:")["OUTPUT"]
    options = {"SOURCE": image, "MAP_CRS": "EPSG:2154", "IMAGE_URL": URL}
    run("exportgcps", INPUT=layer, OUTPUT=tmp_path / "a.json", **options)
    assert np.abs(allmaps(tmp_path / "a.json", PLACES) - lambert(PLACES)).max() < 1e-5


@pytest.mark.parametrize("name", ["basel-1798.jpg", "hamburg-square.png"])
def test_the_log_gives_the_true_miss(allmaps, real_data, tmp_path, name):
    model, log = rbnc.fit(rbnc.read_gcps(real_data / "images" / name, crs=21781)), []
    rbnc.write_gcps(
        model, tmp_path / "a.json", image_url=URL, feedback=rbnc.Feedback(info=log.append)
    )
    stated = float(re.search(r"\(([\d.,]+) px\) as a rule", log[-1])[1].replace(",", ""))
    left, bottom, right, top = model.bounds
    source = np.random.default_rng(0).uniform((left, bottom), (right, top), (400, 2))
    source = np.vstack([source[model.usable(source)], model.points.source[model.used]])
    landed = reprojection(to_wkt(4326), model.crs)(allmaps(tmp_path / "a.json", source))
    misses = np.hypot(*model.residuals_at(source, landed).T) / model.ground_scale
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(stated, rel=0.35)
