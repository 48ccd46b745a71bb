"""rbnc:matchvectors, and the chain that aligns a vector layer."""

import numpy as np
import pytest
import rbnc
from qgis.core import QgsProcessingException, QgsVectorLayer
from scipy.spatial import cKDTree
from test_algorithms import run_chain
from towns import CORNER, UTM, bent, cut, in_feet, parcels, streets, write

PARCELS = parcels()
CORNERS = np.unique(PARCELS.reshape(-1, 2), axis=0)


def vertices(path):
    features = QgsVectorLayer(str(path)).getFeatures()
    return np.array([(v.x(), v.y()) for each in features for v in each.geometry().vertices()])


def test_links_go_into_the_fit_with_their_ellipses(run, tmp_path):
    bow_tie = CORNER + np.array([[0, 0], [9, 9], [9, 0], [0, 9], [0, 0]])
    layer = write(tmp_path / "plan.gpkg", [*in_feet(cut(PARCELS)), in_feet(bow_tie)], None)
    rbnc.write_gcps(
        rbnc.ControlPoints.of(in_feet(CORNERS[::90]), CORNERS[::90] + 3, UTM),
        rough := tmp_path / "rough.csv",
    )
    inputs = {"INPUT": layer, "REFERENCE": write(tmp_path / "streets.gpkg", streets())}
    links = run("matchvectors", GCP_FILE=rough, COUNT=150, OUTPUT=tmp_path / "l.gpkg", **inputs)
    assert "Starting from the rough control points, 150 links" in run.log
    run("fitmodel", GCPS=links["OUTPUT"], SOURCE=layer, MODEL=tmp_path / "model.json")
    model = rbnc.load(tmp_path / "model.json")
    assert np.median(np.abs(model.forward(in_feet(CORNERS)) - CORNERS)) < 0.2
    assert np.median(np.linalg.cond(model.points.target_covariance)) > 50
    with pytest.raises(QgsProcessingException, match="input"):
        run("matchvectors", OUTPUT=inputs["REFERENCE"], **inputs)


def test_layers_of_qgis_are_matched_as_they_are(processing, tmp_path):
    files = write(tmp_path / "a.gpkg", bent(cut(PARCELS))), write(tmp_path / "b.gpkg", streets())
    layers = [QgsVectorLayer(str(file)) for file in files]
    assert rbnc.match_points(*layers).target == pytest.approx(
        rbnc.match_points(*files).target, abs=1e-6, rel=0
    )


def test_the_chain_lands_corners_on_surveyed_points(processing, tmp_path):
    surveyed = CORNERS[::3] + np.random.default_rng(0).normal(0, 0.2, CORNERS[::3].shape)
    inputs = {
        "layer": write(tmp_path / "old.gpkg", bent(PARCELS)),
        "reference": write(tmp_path / "marks.gpkg", surveyed),
        "exact": True,
    }
    outputs = {"Aligned layer": tmp_path / "new.gpkg", "Residuals": tmp_path / "links.gpkg"}
    run_chain(processing, "align-vectors.model3", inputs, outputs)
    placed, linked = cKDTree(vertices(tmp_path / "new.gpkg")), vertices(tmp_path / "links.gpkg")
    assert len(linked) > 0.8 * len(surveyed)
    assert placed.query(linked)[0].max() < 1e-3
    assert np.median(placed.query(CORNERS)[0]) < 0.5
