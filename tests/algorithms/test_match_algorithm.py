"""rbnc:matchpoints, and the chain that aligns an image to a reference."""

import numpy as np
import pytest
import rbnc
from matched_pair import COPY, CORNER, LAND, VALUES, on_the_map
from qgis.core import QgsProcessingException, QgsProject, QgsVectorLayer
from rasters import Result
from rbnc.benchmarks.pairs import landscape, save
from scipy import ndimage
from test_algorithms import run_chain


@pytest.fixture
def pair(tmp_path):
    image = save(tmp_path / "photo.tif", VALUES)
    return {"INPUT": image, "REFERENCE": on_the_map(tmp_path / "ortho.tif", LAND)}


@pytest.fixture
def clicks(tmp_path):
    rough = COPY.clicks()
    rough = rbnc.ControlPoints.of(rough.source, rough.target + CORNER, 32632)
    rbnc.write_gcps(rough, tmp_path / "rough.points")
    return tmp_path / "rough.points"


def test_the_styled_layer_goes_straight_into_the_fit(run, pair, clicks, tmp_path):
    output = run("matchpoints", load=True, GCP_FILE=clicks, OUTPUT=tmp_path / "m.gpkg", **pair)
    assert "Starting from the rough control points" in run.log
    (layer,) = QgsProject.instance().mapLayers().values()
    assert layer.crs().authid() == "EPSG:32632"
    assert layer.featureCount() > 200
    assert layer.renderer().classAttribute() == "quality"
    for feature in layer.getFeatures():
        assert layer.renderer().legendKeyForValue(feature["quality"])
        assert 0 < min(feature["sigma_x"], feature["sigma_y"]) < 0.3

    run("fitmodel", GCPS=output["OUTPUT"], SOURCE=pair["INPUT"], MODEL=tmp_path / "m.json")
    model, grid = rbnc.load(tmp_path / "m.json"), COPY.textured()
    assert model.points.target_covariance is not None
    assert COPY.errors(grid, model.forward(grid) - CORNER).mean() < 0.1


def test_count_and_bands_are_passed_on(run, pair, tmp_path):
    pair["INPUT"] = save(tmp_path / "bands.tif", np.stack([VALUES, 255 - VALUES]))
    assert (
        25
        < run("matchpoints", COUNT=40, INPUT_BAND=2, OUTPUT="memory:", **pair)[
            "OUTPUT"
        ].featureCount()
        < 55
    )


def test_a_refusal_writes_nothing(run, pair, tmp_path):
    pair["INPUT"] = save(tmp_path / "other.tif", landscape(300, 200, 1))
    with pytest.raises(QgsProcessingException, match="does not match the reference"):
        run("matchpoints", OUTPUT=tmp_path / "m.gpkg", **pair)
    assert not (tmp_path / "m.gpkg").exists()


@pytest.mark.parametrize("clicked", [True, False])
def test_the_chain_lays_the_image_on_the_reference(processing, pair, clicks, tmp_path, clicked):
    inputs = {"image": pair["INPUT"], "reference": pair["REFERENCE"]}
    inputs.update({"points": clicks} if clicked else {})
    outputs = {"Aligned image": tmp_path / "aligned.tif", "Residuals": tmp_path / "r.gpkg"}
    run_chain(processing, "align-to-reference.model3", inputs, outputs)

    aligned = Result(tmp_path / "aligned.tif")
    at = ((aligned.centres[aligned.shown] - CORNER) * [1, -1] - 0.5).T[::-1]

    def likeness(shift):
        wanted = ndimage.map_coordinates(LAND, at + np.reshape(shift, (2, 1)), cval=np.nan)
        return np.ma.corrcoef(np.ma.masked_invalid(wanted), aligned.planes[0][aligned.shown])[0, 1]

    others = [likeness(shift) for shift in ((0.4, 0), (-0.4, 0), (0, 0.4), (0, -0.4))]
    assert likeness((0, 0)) > max(0.85, *others)
    assert QgsVectorLayer(str(tmp_path / "r.gpkg")).featureCount() > 200


def test_georeference_raster_needs_no_points_with_a_reference(run, pair, tmp_path):
    outputs = {"OUTPUT": tmp_path / "aligned.tif", "MODEL": tmp_path / "m.json"}
    assert run("georeferenceraster", **pair, **outputs)["MEAN_ERROR"] < 0.2
    grid = COPY.textured()
    assert COPY.errors(grid, rbnc.load(outputs["MODEL"]).forward(grid) - CORNER).mean() < 0.1
    assert Result(outputs["OUTPUT"]).shown.mean() > 0.6
    with pytest.raises(QgsProcessingException, match="input"):
        run("georeferenceraster", **pair, OUTPUT=pair["REFERENCE"])


def test_a_folder_without_points_is_matched_to_the_reference(run, pair, tmp_path_factory):
    folder, output = pair["INPUT"].parent, tmp_path_factory.mktemp("placed")
    save(folder / "elsewhere.tif", landscape(200, 200, 1))

    def statuses():
        table = run(
            "georeferencefolder",
            INPUT=folder,
            REFERENCE=pair["REFERENCE"],
            OUTPUT=output,
            SUMMARY="memory:",
        )["SUMMARY"]
        return {row["image"]: row["status"] for row in table.getFeatures()}

    assert statuses() == {"elsewhere.tif": "failed", "ortho.tif": "left out", "photo.tif": "done"}
    model, grid = rbnc.load(output / "photo.rbnc.json"), COPY.textured()
    assert COPY.errors(grid, model.forward(grid) - CORNER).mean() < 0.1
    assert statuses()["photo.tif"] == "skipped"
    on_the_map(pair["REFERENCE"], LAND, shift=5)
    assert statuses()["photo.tif"] == "done"
