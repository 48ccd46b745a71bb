"""The report on a vector layer, as a surveyor checks it by hand."""

import numpy as np
import pytest
import rbnc
from osgeo import ogr
from report_page import Page
from towns import bent, parcels, write

WEST = np.array([-280_000, 0])  # of the zone's middle, where grid north is 2.7° off true north
RINGS = parcels(count=60)
CORNERS = np.unique(parcels().reshape(-1, 2), axis=0)[::3]


@pytest.fixture(scope="module")
def model():
    """Point 4 is 9 m off, and every fourth is a check point."""
    target = CORNERS + WEST + np.random.default_rng(0).normal(0, 0.1, CORNERS.shape)
    target[3, 1] += 9
    check = np.arange(len(CORNERS)) % 4 == 2
    return rbnc.fit(rbnc.ControlPoints.of(bent(CORNERS) + WEST, target, 32632, check=check))


def test_a_pass_says_which_points_it_is_about(model, tmp_path):
    assert rbnc.write_report(model, tmp_path / "report.html", tolerance=2) == "pass"
    summary = Page(tmp_path / "report.html").text.partition("The points and their errors")[0]
    assert "Pass Required: every check point within 2 m" in summary
    assert "1 control point lies beyond 2 m: 4 (" in summary
    assert summary.count("mean error") == 1


def test_offsets_run_along_the_grid(model, tmp_path):
    rbnc.write_report(model, tmp_path / "report.html")
    page, points = Page(tmp_path / "report.html"), model.points
    by_hand = points.target - model.forward(points.source)
    assert list(map(float, page.row("4")[4:6])) == pytest.approx(by_hand[3], abs=0.02)
    assert abs(model.residuals[3, 0] - by_hand[3, 0]) > 0.3


def areas(path):
    dataset = ogr.Open(str(path))
    return [feature.geometry().GetArea() for feature in dataset.GetLayer(0)]


@pytest.mark.parametrize("way", ["python", "processing"])
def test_files_layer_and_areas(way, request, model, tmp_path):
    layer, report = write(tmp_path / "old & new.gpkg", bent(RINGS) + WEST), tmp_path / "report.html"
    rbnc.write_gcps(model.points, common := tmp_path / "common.csv")
    if way == "python":
        model = rbnc.fit(rbnc.read_gcps(common, layer))
        rbnc.write_report(model, report, source=layer, inputs=[common])
    else:
        outputs = {"MODEL": tmp_path / "model.json", "REPORT": report}
        request.getfixturevalue("run")("fitmodel", SOURCE=layer, GCP_FILE=common, **outputs)
        model = rbnc.load(outputs["MODEL"])
    page = Page(report)
    assert "Input: common.csv, old & new.gpkg" in page.text and str(tmp_path) not in page.text
    for name, bend in ("bent", True), ("straight", False):
        rbnc.transform_vector(model, layer, tmp_path / f"{name}.gpkg", bend=bend)
    expected = [areas(each) for each in (layer, tmp_path / "bent.gpkg", tmp_path / "straight.gpkg")]
    listed = np.array([page.row(f"Feature {row + 1}") for row in range(len(RINGS))], float)
    assert pytest.approx(np.array(expected), abs=0.006) == listed[:, :3].T

    rbnc.write_report(model, tmp_path / "bare.html")
    pictures = (
        one.pictures["The points and their errors"] for one in (page, Page(tmp_path / "bare.html"))
    )
    with_layer, bare = (
        ((np.ptp(each[..., :3], axis=-1) < 0.02) & (each[..., 0] < 0.9)).sum() for each in pictures
    )
    assert with_layer > 1.1 * bare
