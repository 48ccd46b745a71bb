import sys
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from bent_sheet import measured
from rbnc.benchmarks.simulated_series import Series
from rbnc.rbnc_plugin.base.units import rounded
from rbnc.rbnc_plugin.report import maps, point_table
from report_page import Page


@pytest.fixture
def report(tmp_path):
    def report(model, **options):
        rbnc.write_report(model, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return report


@pytest.fixture
def no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.fixture(scope="module")
def model():
    """Point 1 is a blunder, 2 is disabled and far off, and the last ten are check points."""
    index = np.arange(90)
    ids = ["<script>$\\x$東", *map(str, index[1:] + 1)]
    points = measured(90, ids=ids, enabled=index != 1, check=index >= 80)
    points.target[:2] += [[150, 0], [1e6, 1e6]]
    return rbnc.fit(points)


@pytest.mark.filterwarnings("error::UserWarning")  # such as a missing glyph
def test_the_verdict_comes_first_and_the_page_stands_alone(model, report):
    page = report(model, subject="<b>Sheet 7</b>")
    verdict, mean = page.text.partition("The points and their errors")[0], model.accuracy.mean_error
    assert "Georeferencing report: <b>Sheet 7</b>" in verdict
    assert verdict.count("mean error") == 1
    assert f"mean error of {rounded(mean)} m (" in page.text
    assert float([row for row in page.rows if row[0] == "Mean error"][1][3]) == pytest.approx(
        mean / 2, rel=0.03
    )  # 2 m pixels
    assert f"{100 * (1 - mean / model.geometric_accuracy.mean_error):.0f} % smaller" in page.text
    assert "To re-check: Point <script>$\\x$東 (1" in verdict
    assert "At 10 independent check points" in verdict
    assert "script" not in page.tags
    assert all(link.startswith("data:image/png") for link in page.links)
    assert len(page.pictures) == 4
    for name, picture in page.pictures.items():
        assert (np.ptp(picture[..., :3], axis=-1) > 0.3).mean() > 0.002, f"{name} has no colour"


def test_the_tables_hold_the_models_numbers(model, report, no_matplotlib):
    page = report(model)
    *figures, status = page.row("5")
    expected = [*model.points.source[4], *model.points.target[4], *model.residuals[4]]
    assert list(map(float, figures[:6])) == pytest.approx(expected, abs=0.051)
    assert [status, page.row("2")[-1], page.row("90")[-1]] == ["fitted", "disabled", "check point"]
    for parameter in model.findings.parameters:
        value, deviation = page.row(parameter.name)
        assert float(value) == pytest.approx(parameter.value)
        assert deviation == rounded(parameter.deviation) != "unknown"
    assert float(page.row("CE90")[0]) == pytest.approx(
        np.quantile(np.linalg.norm(model.residuals[80:], axis=1), 0.9), abs=0.01
    )
    for words in ("Moran's I = ", "seed=0", "EPSG:25832", f"numpy {np.__version__}"):
        assert words in page.text


def test_without_matplotlib_the_page_says_why_it_has_no_plots(model, report, no_matplotlib):
    warnings = []
    page = report(model, feedback=rbnc.Feedback(warn=warnings.append))
    assert not page.pictures
    assert "matplotlib is not installed" in page.text
    assert "pip install matplotlib" in warnings[0]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_too_few_points_give_an_estimate_that_is_called_so(count, report):
    page = report(model := rbnc.fit(measured(count)))
    assert f"estimated at {rounded(model.image_error)} m (" in page.text
    assert "This figure is not measured" in page.text
    assert "expect a mean error" not in page.text
    assert "nan" not in page.text.lower().split()


def test_exact_points_show_no_arrows_of_rounding_noise(report):
    source = measured(12).source
    page = report(rbnc.fit(source, 3 * source + 7))
    assert "Correcting local distortion" not in page.text
    assert "No point stands out" in page.text
    assert not page.pictures


def test_a_long_table_lists_the_worst_points(model, report, monkeypatch, no_matplotlib):
    monkeypatch.setattr(point_table, "MOST_ROWS", 20)
    page = report(model)
    listed = {row[0] for row in page.rows if row[-1] in ("fitted", "set aside", "check point")}
    errors = np.linalg.norm(model.residuals, axis=1) * model.points.enabled
    assert listed == {model.points.ids[row] for row in np.argsort(-errors)[:20]}
    assert "Of 90 points, the 20 with the largest errors" in page.text


def test_arrows_match_their_key_on_a_map_across_the_antimeridian(monkeypatch):
    source = measured(12).source
    lonlat = source / 1000 + (179.5, 60)
    lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
    model = rbnc.fit(source, lonlat, "EPSG:4326")
    monkeypatch.setattr(maps, "data_address", lambda axes: axes)
    residuals = np.tile([30.0, 40.0], (12, 1))
    axes = maps.arrow_map(model, model.points, np.full(12, "used"), residuals, 50)
    arrows = axes.collections[0]
    start, end = axes.transData.transform([[0, 0], [arrows.U[0], arrows.V[0]]]) / axes.figure.dpi
    assert end - start == pytest.approx([0.15, 0.2], rel=0.01)
    assert np.ptp(axes.get_xlim()) < 5


def test_an_input_or_an_older_report_is_not_lost(model, tmp_path):
    path = tmp_path / "old.html"
    path.write_text("old")
    with pytest.raises(rbnc.RbncError, match="would replace an input"):
        rbnc.write_report(rbnc.fit(measured(2)), path, inputs=[path])
    with pytest.raises(rbnc.Cancelled):
        rbnc.write_report(model, path, feedback=rbnc.Feedback(cancelled=lambda: True))
    assert path.read_text() == "old"


def test_the_check_page_names_a_shift(model, tmp_path):
    points = measured(30, seed=4)
    check = rbnc.check_model(model, replace(points, target=points.target + np.array([5, 0])))
    rbnc.write_report(model, tmp_path / "check.html", check=check)
    page = Page(tmp_path / "check.html")
    assert f"a shift of {rounded(check.bias[0])} m in x" in page.text
    assert float(page.row("CE95")[0]) == pytest.approx(check.ce95, abs=0.01)
    assert len(page.pictures) == 2


def test_users_text_stays_text(model, report, no_matplotlib):
    parties = {"project": "<script>1</script>", "author": "{{ 7 * 7 }}", "client": "<a href=x> & Ω"}
    page = report(model, tolerance=0.01, **parties)
    assert page.row("Project") == [parties["project"]]
    assert page.row("Prepared by") == [parties["author"], "Date and signature"]
    assert page.row("Client")[0] == parties["client"]
    assert not {"script", "a"} & set(page.tags)


def test_an_exact_fit_shows_zero_offsets_and_still_fails(report, no_matplotlib):
    model = rbnc.fit(measured(30), exact=True)
    errors = np.linalg.norm(model.residuals, axis=1)
    page, worst = report(model, tolerance=1), errors.argmax()
    assert f"Fail Required: every point within 1 m. Found: {(errors <= 1).sum()} of 30" in page.text
    row = dict(zip(page.row("Point"), page.row(model.points.ids[worst])))
    assert float(row["Error"]) == pytest.approx(errors[worst], abs=0.051)
    assert (float(row["Final offset"]), row["Status"]) == (0, "fitted *")
    assert page.text.index("Technical details") < page.text.index("network")


def test_large_errors_are_in_kilometres(report):
    points = measured(12, crs=None)
    model = rbnc.fit(points.source, 800 * (points.target - points.target[0]) + 1e6, 3857)
    page, mean = report(model, tolerance=12_345), model.accuracy.mean_error
    assert f"mean error of {rounded(mean / 1000)} km" in page.text
    assert "every point within 12.345 km" in page.text
    row = dict(zip(page.row("Point"), page.row("3")))
    assert float(row["Δx"]) == pytest.approx(model.residuals[2, 0] / 1000, abs=0.051)


def test_ties_are_no_control_points(report, no_matplotlib):
    series = Series(columns=2, rows=1)
    model = rbnc.adjust(series.sheets, series.ties)[0, 0]
    page = report(model, tolerance=1000)
    assert f"8 control points · {model.ties.sum()} ties" in page.text
    assert "8 of 8 control points within 1 km" in page.text
    assert page.row(model.points.ids[-1])[-1] == "tie"
