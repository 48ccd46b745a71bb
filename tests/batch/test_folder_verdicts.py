"""Pass or fail for the sheets of a folder, and for their series."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from cut_sheets import sheet
from report_page import Page


@pytest.fixture
def scans(tmp_path):
    """Two sheets with points that are a pixel or two off."""
    (folder := tmp_path / "scans").mkdir()
    for name, left in ("a", 0), ("b", 100):
        image, model = sheet(folder / f"{name}.tif", left)
        noise = np.random.default_rng(left).normal(0, 1.5, (9, 2))
        rbnc.write_gcps(
            replace(model.points, target=model.points.target + noise), f"{image}.points"
        )
    return folder


def test_a_new_tolerance_is_judged_anew_and_a_missing_sheet_is_no_pass(scans, tmp_path):
    out = tmp_path / "out"

    def verdicts(tolerance):
        results = rbnc.georeference_folder(scans, out, report=out / "all.html", tolerance=tolerance)
        return [result.verdict for result in results]

    assert verdicts(0.01) == ["fail", "fail"]
    assert "Failed: a.tif, b.tif." in Page(out / "all.html").text
    (scans / "b.tif.points").unlink()
    for _fresh_and_then_skipped in range(2):
        assert verdicts(50) == ["pass", None]
    series = Page(out / "all.html").text
    assert "Not tested Required: every point within 50 m" in series and "1 of 2" in series
    with pytest.raises(rbnc.RbncError, match="Name a file for it"):
        rbnc.georeference_folder(scans, out, tolerance=1)


def test_processing_names_the_client_on_every_page(run, scans, tmp_path):
    out, given = tmp_path / "out", {"CLIENT": "<b>Archive", "TOLERANCE": 50}
    run("georeferencefolder", INPUT=scans, OUTPUT=out, REPORT=tmp_path / "all.html", **given)
    for page in map(Page, (tmp_path / "all.html", out / "a.html")):
        assert page.row("Client")[0] == "<b>Archive"
        assert "Pass Required: every point within 50 m" in page.text
