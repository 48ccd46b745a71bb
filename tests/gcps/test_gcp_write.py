"""Writing control points."""

import csv
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rbnc
from gcp_samples import SOURCE, TARGET, image, listening, saved
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from qgis.core import QgsNewsFeedParser
from rbnc.rbnc_plugin.coordinates.crs import to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

TRICKY = (
    "=1+1",
    "'=1",
    "@A1",
    "-1",
    " a ",
    "",
    "#CRS: 1",
    "#1",
    "a;=1",
    'a,"b"\nc',
    "'s-Graven",
    "007",
)
LETTERS = st.characters(blacklist_categories=["Cs"], blacklist_characters="\0\r\ufffd")
NUMBER, SIGMA = st.floats(-1e14, 1e14), st.floats(1e-4, 1e4)
POINT = st.tuples(
    st.sampled_from(TRICKY) | st.text(LETTERS, max_size=8),
    st.tuples(NUMBER, NUMBER, NUMBER, NUMBER),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.tuples(SIGMA, SIGMA, st.floats(-0.9, 0.9)),
)


@pytest.mark.parametrize("name", ["a.points", "a.csv"])
@given(
    rows=st.lists(POINT, min_size=1, max_size=5),
    crs=st.sampled_from([None, 3879, 4326, "+proj=tmerc +lon_0=7.1 +ellps=bessel"]),
)
def test_a_round_trip_loses_nothing(tmp_path_factory, name, rows, crs):
    ids, *arrays = zip(*rows)
    xy, flags, (x, y, rho) = np.array(arrays[0]), np.array(arrays[1]), np.array(arrays[2]).T
    covariance = np.column_stack([x * x, x * y * rho, x * y * rho, y * y]).reshape(-1, 2, 2)
    points = rbnc.ControlPoints.of(
        xy[:, :2],
        xy[:, 2:],
        crs,
        ids=ids,
        target_sigma=covariance,
        source_sigma=x,
        **dict(zip(("enabled", "check", "keep"), flags.T)),
    )
    path = tmp_path_factory.getbasetemp() / name
    rbnc.write_gcps(points, path)
    back = rbnc.read_gcps(path)
    assert (back.ids, back.crs) == (points.ids, points.crs)
    for field in ("source", "target", "enabled", "check", "keep"):
        assert_array_equal(getattr(back, field), getattr(points, field))
    for field in ("source_covariance", "target_covariance"):
        assert_allclose(getattr(back, field), getattr(points, field), rtol=1e-14, atol=1e-300)


@pytest.mark.parametrize("frame", [SourceFrame("pixel"), SourceFrame("map", to_wkt(21781))])
def test_csv_keeps_what_the_sources_mean(tmp_path, frame):
    rbnc.write_gcps(rbnc.ControlPoints.of(SOURCE, TARGET, frame=frame), tmp_path / "a.csv")
    back = rbnc.read_gcps(tmp_path / "a.csv").frame
    assert (back.kind, back.crs) == (frame.kind, frame.crs)


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula(tmp_path, separator):
    xy = np.ones((len(TRICKY), 2))
    rbnc.write_gcps(rbnc.ControlPoints.of(xy, xy, ids=TRICKY), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert any("=1+1" in cell for cell in cells)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_models_blunders_are_disabled_in_rows_of_five_cells(tmp_path):
    model = rbnc.fit(rbnc.ControlPoints.of(SOURCE, TARGET, 25832, ids="abcde"))
    rbnc.write_gcps(replace(model, outliers=(3,)), tmp_path / "a.points")
    crs, _, *rows = (tmp_path / "a.points").read_text("utf-8").splitlines()
    assert crs == f"#CRS: {model.crs}"
    assert [row.split(",")[4:] for row in rows] == [["1"], ["1"], ["1"], ["0"], ["1"]]


def test_ids_are_not_given_to_other_points_after_an_edit(tmp_path):
    (log, feedback), path = listening(), tmp_path / "a.points"
    rbnc.write_gcps(rbnc.ControlPoints.of(SOURCE, TARGET, ids="abcde"), path)
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *rows[::-1]]))
    points = rbnc.read_gcps(path, feedback=feedback)
    assert_array_equal(points.source, SOURCE[::-1])
    assert points.ids[0] == "1" and "edited" in log[0]


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(rbnc.RbncError, match=r"\.points, \.csv"):
        rbnc.write_gcps(rbnc.ControlPoints.of(SOURCE, TARGET), tmp_path / "a.tif")


@pytest.mark.skipif(
    not all(map(shutil.which, ["qgis", "xvfb-run"])), reason="needs qgis and xvfb-run"
)
def test_the_georeferencer_opens_our_file_with_blunders_disabled(tmp_path):
    sheet = image(tmp_path / "sheet.tif")
    model = rbnc.fit(rbnc.ControlPoints.of(SOURCE, TARGET, 25832, ids=TRICKY[5:10], target_sigma=2))
    rbnc.write_gcps(replace(model, outliers=(3,)), f"{sheet}.points")
    probe = Path(__file__).parents[1] / "support" / "georeferencer_probe.py"
    feed = QgsNewsFeedParser.keyForFeed("https://feed.qgis.org/").replace("/", "\\")
    offline = saved(tmp_path / "offline.ini", f"[core]\n{feed}\\disabled=true\n")
    command = ["xvfb-run", "-a", "timeout", "90", "qgis", "--nologo", "--noplugins"]
    command += ["--noversioncheck", "--lang", "en_US"]
    command += ["--globalsettingsfile", offline, "--profiles-path", tmp_path, "--code", probe]
    environment = {**os.environ, "IMAGE": str(sheet), "QT_QPA_PLATFORM": "xcb"}
    subprocess.run(command, env=environment, check=True)
    shown = json.loads(Path(f"{sheet}.json").read_text())
    expected = np.column_stack([[1, 1, 1, 0, 1], SOURCE, TARGET]).tolist()
    assert_allclose(sorted(shown), sorted(expected), atol=0.01, rtol=0)
