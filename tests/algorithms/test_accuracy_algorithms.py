import numpy as np
import pytest
import rbnc
from bent_sheet import CRS, measured
from qgis.core import QgsFeature, QgsGeometry, QgsProcessingException, QgsProject, QgsVectorLayer
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from report_page import Page


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds points.csv and the model.json of those points."""
    folder, points = tmp_path_factory.mktemp("accuracy"), measured(60)
    rbnc.write_gcps(points, folder / "points.csv")
    rbnc.fit(points).save(folder / "model.json")
    return folder


def column(layer, name):
    return [feature[name] for feature in layer.getFeatures()]


def in_degrees(layer):
    places = [tuple(feature.geometry().asPoint()) for feature in layer.getFeatures()]
    return reprojection(to_wkt(CRS), to_wkt(4258))(np.array(places))


def test_checkmodel_takes_points_in_another_crs(run, folder, tmp_path):
    model, fresh = rbnc.load(folder / "model.json"), measured(25, seed=3)
    lonlat = reprojection(fresh.crs, to_wkt(4258))(fresh.target)
    rbnc.write_gcps(rbnc.ControlPoints.of(fresh.source, lonlat, 4258), tmp_path / "check.points")
    out = run(
        "checkmodel",
        MODEL=folder / "model.json",
        GCP_FILE=tmp_path / "check.points",
        RESIDUALS="TEMPORARY_OUTPUT",
        REPORT=tmp_path / "check.html",
    )
    misses = fresh.target - model.forward(fresh.source)
    errors = np.linalg.norm(misses, axis=1)
    expected = errors.mean(), np.sqrt(np.mean(errors**2)), np.quantile(errors, 0.9)
    assert (out["MEAN_ERROR"], out["RMSE"], out["CE90"]) == pytest.approx(expected, rel=1e-3)
    assert (out["BIAS_X"], out["BIAS_Y"]) == pytest.approx(misses.mean(axis=0), abs=1e-3)
    assert out["RESIDUALS"].crs().authid() == CRS
    assert column(out["RESIDUALS"], "error") == pytest.approx(errors, rel=1e-3)
    assert out["INSIDE"] == np.mean(errors <= column(out["RESIDUALS"], "limit_95"))
    assert "At 25 independent check points" in Page(tmp_path / "check.html").text
    assert "CE95" in run.log


def test_a_fit_logs_its_check_points(run, tmp_path):
    rbnc.write_gcps(measured(40, check=np.arange(40) < 7), tmp_path / "points.csv")
    run("fitmodel", GCP_FILE=tmp_path / "points.csv", MODEL=tmp_path / "model.json")
    assert "Check points: 7;" in run.log
    assert "CE90" in run.log


def test_suggested_points_load_numbered(run, folder):
    out = run("suggestpoints", load=True, MODEL=folder / "model.json", OUTPUT="TEMPORARY_OUTPUT")
    layer = QgsProject.instance().mapLayer(out["OUTPUT"])
    expected = rbnc.suggest_points(rbnc.load(folder / "model.json"))
    places = [tuple(feature.geometry().asPoint()) for feature in layer.getFeatures()]
    assert np.array_equal(places, expected.target)
    assert column(layer, "source_y") == expected.source[:, 1].tolist()
    assert column(layer, layer.labeling().settings().fieldName) == list(range(1, 11))
    assert layer.labelsEnabled()
    assert layer.renderer().legendSymbolItems()[0].label().startswith("Suggested point")


def test_suggestions_keep_to_an_extent_in_another_crs(run, folder):
    west, south, east, north = 8.995, 53.240, 9.005, 53.245
    extent = f"{west},{east},{south},{north} [EPSG:4258]"
    out = run(
        "suggestpoints", MODEL=folder / "model.json", COUNT=4, EXTENT=extent, OUTPUT="memory:"
    )
    lonlat = in_degrees(out["OUTPUT"])
    assert ((lonlat > (west, south)) & (lonlat < (east, north))).sum() == 8


def test_suggestions_keep_to_polygons_in_another_crs(run, folder):
    area, feature = QgsVectorLayer("Polygon?crs=EPSG:4258", "area", "memory"), QgsFeature()
    triangle = QgsGeometry.fromWkt("POLYGON((8.99 53.237, 9.01 53.237, 8.99 53.247, 8.99 53.237))")
    options = {"MODEL": folder / "model.json", "AREA": area, "OUTPUT": "memory:"}
    with pytest.raises(QgsProcessingException, match="has no polygons"):
        run("suggestpoints", **options)
    feature.setGeometry(triangle)
    area.dataProvider().addFeatures([feature])
    longitude, latitude = in_degrees(run("suggestpoints", **options)["OUTPUT"]).T
    assert len(longitude) == 10
    assert ((longitude - 8.99) / 0.02 + (latitude - 53.237) / 0.01 < 1).all()


def test_comparemethods_ranks_and_plots(run, folder, tmp_path):
    out = run(
        "comparemethods",
        GCP_FILE=folder / "points.csv",
        METHODS=[2, 6, 10],
        NEURONS="4; 12",
        FOLDS=3,
        OUTPUT="TEMPORARY_OUTPUT",
        REPORT=tmp_path / "compare.html",
    )
    methods, errors = column(out["OUTPUT"], "method"), column(out["OUTPUT"], "mean_error")
    assert sorted(methods) == ["affine", "rbf", "rbf", "tps"]
    assert errors == sorted(errors)
    assert 0.3 < errors[methods.index("tps")] < errors[methods.index("affine")] / 2
    page = Page(tmp_path / "compare.html")
    assert set(page.pictures) == {"Error by method", "Error by neuron count"}
    assert float(page.row("Affine")[0]) == pytest.approx(errors[methods.index("affine")], abs=0.01)


def test_a_method_that_cannot_run_is_listed_with_its_reason(run, tmp_path):
    rbnc.write_gcps(measured(8), tmp_path / "few.csv")
    options = {"OUTPUT": "TEMPORARY_OUTPUT", "REPORT": tmp_path / "compare.html"}
    out = run("comparemethods", GCP_FILE=tmp_path / "few.csv", METHODS=[5, 2], **options)
    assert column(out["OUTPUT"], "method") == ["affine", "polynomial3"]
    problem = column(out["OUTPUT"], "problem")[1]
    assert "at least 10 points" in problem
    assert problem in Page(tmp_path / "compare.html").text
    with pytest.raises(QgsProcessingException, match="whole numbers"):
        run("comparemethods", GCP_FILE=tmp_path / "few.csv", NEURONS="ten", **options)
