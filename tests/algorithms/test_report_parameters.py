"""The report's parameters, in each algorithm that has them."""

import numpy as np
import pytest
from report_page import Page

PARTIES = {"PROJECT": "<i>Mill lane</i>", "AUTHOR": "Survey office", "CLIENT": "Land registry"}


@pytest.mark.parametrize("name", ["georeferenceraster", "fitmodel", "checkmodel"])
def test_the_report_has_the_image_the_parties_and_the_verdict(run, workspace, name):
    image, path = workspace / "sheet.jpg", workspace / "report.html"
    given = {
        "georeferenceraster": {"INPUT": image, "OUTPUT": workspace / "a.tif"},
        "fitmodel": {"SOURCE": image, "MODEL": workspace / "a.json"},
        "checkmodel": {"SOURCE": image, "MODEL": workspace / "sheet.rbnc.json"},
    }[name]
    made = run(name, REPORT=path, TOLERANCE=50_000, CRITERION=2, **given, **PARTIES)
    assert made["VERDICT"] == "pass"
    assert "Tolerance of 50000 m for the RMSE: pass" in run.log
    page = Page(path)
    assert all(text in page.text for text in PARTIES.values())
    assert "Pass Required: a root mean square error (RMSE) of at most 50 km" in page.text
    first = next(iter(page.pictures.values()))
    assert (np.min(first[..., :3], axis=-1) < 0.98).mean() > 0.25  # dots and arrows cover far less


def test_the_verdict_needs_a_tolerance_but_no_report(run, workspace):
    given = {"SOURCE": workspace / "sheet.jpg", "MODEL": workspace / "a.json"}
    assert run("fitmodel", TOLERANCE=1e-6, **given)["VERDICT"] == "fail"
    assert "VERDICT" not in run("fitmodel", **given)


def test_a_comparison_names_the_parties(run, workspace):
    path = workspace / "report.html"
    given = {"SOURCE": workspace / "sheet.jpg", "METHODS": [1, 2], "OUTPUT": "TEMPORARY_OUTPUT"}
    run("comparemethods", REPORT=path, **given, **PARTIES)
    assert Page(path).row("Project") == [PARTIES["PROJECT"]]
