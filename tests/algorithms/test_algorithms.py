"""Fitting and warping through Processing."""

import math
import time

import numpy as np
import pytest
import rbnc
from checkout import ROOT
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsVectorLayer,
)
from rbnc import write_gcps
from rbnc.algorithms.warp_raster import RESAMPLINGS
from rbnc.rbnc_plugin.engine.settings import GEOMETRIES, METHODS
from rbnc.rbnc_plugin.raster import resample as kernels
from rbnc.scripts.creased_page import SHEET, Photo, draw
from rbnc.scripts.demo import run_demo

QUICK = {"METHOD": list(METHODS).index("geometric")}


def contents(path):
    raster = gdal.Open(str(path))
    return raster.GetGeoTransform(), raster.ReadAsArray().tobytes()


def test_the_image_alone_is_enough_and_lands_on_the_flat_sheet(run, workspace):
    # It takes some sixty points to follow the crease to half a pixel, wherever they fall.
    write_gcps(Photo(640).pick_points(14, noise=0.2), workspace / "sheet.jpg.points")
    output = run("georeferenceraster", INPUT=workspace / "sheet.jpg", OUTPUT=workspace / "out.tif")
    flat = gdal.Open(str(workspace / "reference.tif"))
    box = SHEET.xMinimum(), SHEET.yMinimum(), SHEET.xMaximum(), SHEET.yMaximum()
    ours = gdal.Warp("", output["OUTPUT"], format="MEM", outputBounds=box, width=640, height=480)

    def likeness(shift):
        moved = np.roll(ours.ReadAsArray()[0], shift, (0, 1))
        pair = (image[60:-60, 60:-60].ravel() for image in (moved, flat.ReadAsArray()[0]))
        return np.corrcoef(*pair)[0, 1]

    assert likeness((0, 0)) > max(0.7, *map(likeness, [(1, 0), (-1, 0), (0, 1), (0, -1)]))
    assert 0 < output["MEAN_ERROR"] <= output["RMSE"]


def test_fitting_then_warping_equals_one_step(run, workspace):
    image = workspace / "sheet.jpg"
    run("georeferenceraster", INPUT=image, OUTPUT=workspace / "one.tif")
    fit = run("fitmodel", GCP_FILE=f"{image}.points", SOURCE=image, MODEL=workspace / "any.name")
    run("warpraster", INPUT=image, MODEL=fit["MODEL"], OUTPUT=workspace / "two.tif")
    assert fit["MODEL"] == str(workspace / "any.name")
    assert contents(workspace / "one.tif") == contents(workspace / "two.tif")


def test_settings_and_ids_reach_the_fit(run, workspace):
    fit = run(
        "fitmodel",
        SOURCE=workspace / "sheet.jpg",
        MODEL="TEMPORARY_OUTPUT",
        GEOMETRY=list(GEOMETRIES).index("affine"),
        SEED=7,
        KEEP="3",
        DROP="1, 2",
        TARGET_SIGMA=500,
        **QUICK,
    )
    model = rbnc.load(fit["MODEL"])
    assert model.settings == rbnc.Settings(method="geometric", geometry="affine", seed=7)
    assert np.flatnonzero(~model.points.enabled).tolist() == [0, 1]
    assert np.flatnonzero(model.points.keep).tolist() == [2]
    assert model.points.target_covariance[5, 0, 0] == 500**2


def test_warp_options_reach_gdal(run, workspace):
    output = run(
        "warpraster",
        INPUT=workspace / "sheet.jpg",
        MODEL=workspace / "sheet.rbnc.json",
        TARGET_CRS="EPSG:4326",
        EXTENT="5,15,45,50 [EPSG:4326]",
        RESOLUTION=0.1,
        RESAMPLING="cubic",
        FORMAT="COG",
        CREATION_OPTIONS="COMPRESS=LZW|BLOCKSIZE=128",
        OUTPUT=workspace / "out.tif",
    )
    raster = gdal.Open(output["OUTPUT"])
    structure = raster.GetMetadata("IMAGE_STRUCTURE")
    assert raster.GetGeoTransform() == pytest.approx((5, 0.1, 0, 50, 0, -0.1))
    assert (raster.RasterXSize, raster.RasterYSize) == (100, 50)
    assert (structure["LAYOUT"], structure["COMPRESSION"]) == ("COG", "LZW")


@pytest.mark.parametrize(("resampling", "name"), [(2, "bilinear"), ("nearest", "near")])
def test_other_formats_and_spellings(run, workspace, resampling, name):
    files = {"INPUT": workspace / "sheet.jpg", "MODEL": workspace / "sheet.rbnc.json"}
    output = run("warpraster", RESAMPLING=resampling, OUTPUT=workspace / "a.png", **files)["OUTPUT"]
    algorithm = QgsApplication.processingRegistry().algorithmById("rbnc:warpraster")
    parameter, context = algorithm.parameterDefinition("OUTPUT"), QgsProcessingContext()
    assert algorithm.provider().isSupportedOutputValue(output, parameter, context)[0]
    assert gdal.Open(output).GetDriver().ShortName == "PNG"
    assert f"'{name}'" in run.log


def test_the_dialog_offers_every_resampling():
    assert set(RESAMPLINGS) - {"auto"} == set(kernels.RESAMPLINGS)


def test_loaded_outputs_are_named_and_residuals_drawn_as_arrows(run, workspace):
    temporary = dict.fromkeys(["OUTPUT", "RESIDUALS"], "TEMPORARY_OUTPUT")
    run("georeferenceraster", load=True, INPUT=workspace / "sheet.jpg", **temporary, **QUICK)
    (residuals,) = QgsProject.instance().mapLayersByName("sheet residuals")

    def ink():
        image = draw([residuals], SHEET, 400, "white")
        return np.count_nonzero(np.frombuffer(image.bits().asstring(400 * 300 * 4), "u1") < 200)

    with_arrows = ink()
    residuals.setCustomProperty("variableValues", [0])
    assert with_arrows > 1.2 * ink() > 0
    assert len(QgsProject.instance().mapLayers()) == 2


def test_an_error_is_one_plain_message(run, workspace):
    with pytest.raises(QgsProcessingException, match="control points") as caught:
        run("georeferenceraster", INPUT=workspace / "reference.tif", OUTPUT=workspace / "out.tif")
    assert "Traceback" not in str(caught.value) + run.log


def test_two_points_give_an_unknown_error(run, tmp_path):
    (tmp_path / "two.points").write_text("mapX,mapY,pixelX,pixelY,enable\n5,5,0,0,1\n9,5,2,0,1\n")
    outputs = dict.fromkeys(["MODEL", "RESIDUALS", "REPORT"], "TEMPORARY_OUTPUT")
    fit = run("fitmodel", load=True, GCP_FILE=tmp_path / "two.points", **outputs)
    assert math.isnan(fit["MEAN_ERROR"])
    assert "unknown" in run.log


@pytest.mark.parametrize(
    ("name", "victim"),
    [("OUTPUT", "sheet.jpg"), ("MODEL", "sheet.jpg.points"), ("REPORT", "link.html")],
)
def test_no_output_replaces_an_input(run, workspace, name, victim):
    (workspace / "link.html").symlink_to(workspace / "sheet.jpg")
    before = (workspace / victim).read_bytes()
    outputs = {"OUTPUT": workspace / "out.tif", name: workspace / victim}
    with pytest.raises(QgsProcessingException, match="replace an input"):
        run("georeferenceraster", INPUT=workspace / "sheet.jpg", **outputs)
    assert (workspace / victim).read_bytes() == before
    assert not (workspace / "out.tif").exists()


def test_two_outputs_may_not_share_a_file(run, workspace):
    same = dict.fromkeys(["OUTPUT", "RESIDUALS"], workspace / "both.gpkg")
    with pytest.raises(QgsProcessingException, match="Two outputs"):
        run("georeferenceraster", INPUT=workspace / "sheet.jpg", **same)


@pytest.mark.parametrize("percent", [1, 50])
def test_cancelling_keeps_an_older_output(run, workspace, percent):
    (workspace / "out.tif").write_text("older")
    before, feedback = set(workspace.iterdir()), QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda done: done > percent and feedback.cancel())
    files = {"INPUT": workspace / "sheet.jpg", "OUTPUT": workspace / "out.tif"}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("georeferenceraster", feedback=feedback, RESOLUTION=1000, **files)
    assert (workspace / "out.tif").read_text() == "older"
    assert {path for path in workspace.iterdir() if path.suffix != ".xml"} == before


def test_background_tasks_disturb_neither_each_other_nor_global_settings(run, workspace):
    def global_settings():
        options = map(gdal.GetConfigOption, ["GDAL_NUM_THREADS", "GDAL_PAM_ENABLED"])
        random = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return gdal.GetUseExceptions(), gdal.GetCacheMax(), *options, np.geterr(), random

    def job(image, output, seed):
        return {"INPUT": str(workspace / image), "OUTPUT": str(workspace / output), "SEED": seed}

    before = global_settings()
    jobs = [job("sheet.jpg", "a.tif", 1), job("sheet.jpg", "b.tif", 2)]
    jobs.append(job("reference.tif", "fails.tif", 0))
    algorithm = QgsApplication.processingRegistry().algorithmById("rbnc:georeferenceraster")
    outcomes, alive = {}, [(QgsProcessingContext(), QgsProcessingFeedback()) for _ in jobs]
    for index, parameters in enumerate(jobs):
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, *alive[index])
        task.executed.connect(lambda ok, _, index=index: outcomes.update({index: ok}))
        QgsApplication.taskManager().addTask(task)
    while len(outcomes) < len(jobs):
        QgsApplication.processEvents()
        time.sleep(0.01)

    assert outcomes == {0: True, 1: True, 2: False}
    assert global_settings() == before
    for parameters in jobs[:2]:
        alone = run("georeferenceraster", **{**parameters, "OUTPUT": "TEMPORARY_OUTPUT"})
        assert contents(alone["OUTPUT"]) == contents(parameters["OUTPUT"])


def run_chain(processing, name, inputs, outputs):
    """Run a saved chain. Its outputs go by the names that the modeler shows."""
    chain = QgsProcessingModelAlgorithm()
    assert chain.fromFile(str(ROOT / "resources/chains" / name))
    assert chain.validate() == (True, [])
    names = {each.description(): each.name() for each in chain.destinationParameterDefinitions()}
    given = {**inputs, **{names[label]: path for label, path in outputs.items()}}
    processing.run(chain, {key: str(value) for key, value in given.items()})


def test_the_chain_that_places_an_image_and_its_tracing(processing, workspace):
    image, traced = workspace / "sheet.jpg", workspace / "traced.gpkg"
    outputs = {"Georeferenced image": workspace / "a.tif", "Placed layer": workspace / "a.gpkg"}
    run_chain(processing, "image-and-tracing.model3", {"image": image, "traced": traced}, outputs)

    model = rbnc.load(workspace / "sheet.rbnc.json")
    rbnc.warp_raster(model, image, workspace / "b.tif")
    placed = QgsVectorLayer(str(workspace / "a.gpkg"))
    start = next(placed.getFeatures()).geometry().vertexAt(0)
    assert contents(workspace / "a.tif") == contents(workspace / "b.tif")
    assert (start.x(), start.y()) == pytest.approx(model.forward([150, -120])[0], abs=300)


def test_the_chain_that_shows_where_to_improve(processing, workspace):
    outputs = {"Quality map": workspace / "q.tif", "Suggested points": workspace / "next.gpkg"}
    run_chain(processing, "where-to-improve.model3", {"image": workspace / "sheet.jpg"}, outputs)
    assert np.nanmax(gdal.Open(str(workspace / "q.tif")).ReadAsArray()[0]) > 0
    assert QgsVectorLayer(str(workspace / "next.gpkg")).featureCount() > 0


def test_a_folder_is_georeferenced_past_a_bad_sheet(run, workspace):
    (workspace / "scans/north.jpg.points").write_text("mapX,mapY,pixelX,pixelY,enable\n1,2,x,4,1\n")
    folders = {"INPUT": workspace / "scans", "OUTPUT": workspace / "placed"}
    output = run("georeferencefolder", SUMMARY=workspace / "summary.gpkg", **folders, **QUICK)
    summary = QgsVectorLayer(output["SUMMARY"])
    assert sorted(row["status"] for row in summary.getFeatures()) == ["done", "failed"]
    assert [path.stem[:5] for path in (workspace / "placed").glob("*.tif")] == ["south"]


def test_the_demo_beats_the_projective_fit_and_the_spline(processing, tmp_path):
    errors = run_demo(processing, tmp_path, Photo(800))
    ours, spline = errors["RBNC Georeferencer"], errors["Thin-plate spline"]
    assert ours.mean_error < spline.mean_error < errors["Projective fit"].mean_error
    assert (tmp_path / "before-after.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("image", "crs", "code"),
    [
        ("basel-1798.jpg", None, "21781"),
        ("zhang-1.png", None, None),
        ("hamburg-square.png", "EPSG:25832", "25832"),
    ],
)
def test_real_images_cover_their_control_points(run, real_data, tmp_path, image, crs, code):
    for ending in ("", ".points"):
        (tmp_path / f"{image}{ending}").symlink_to(real_data / "images" / f"{image}{ending}")
    output = run(
        "georeferenceraster", INPUT=tmp_path / image, GCP_CRS=crs, OUTPUT=tmp_path / "o.tif"
    )
    raster = gdal.Open(output["OUTPUT"])
    left, size, _, top, _, _ = raster.GetGeoTransform()
    cells = (rbnc.read_gcps(tmp_path / image).target - (left, top)) / (size, -size)
    alpha = raster.GetRasterBand(1).GetMaskBand().ReadAsArray()
    columns, rows = np.clip(cells.astype(int), 0, np.array(alpha.shape[::-1]) - 1).T
    reference = raster.GetSpatialRef()
    assert (reference and reference.GetAuthorityCode(None)) == code
    assert np.mean(alpha[rows, columns] > 0) > 0.98
    assert 0 < np.mean(alpha == 0) < 0.7


# All that a chain of release 0.1.0 had to give a value.
RELEASED_WITH_A_VALUE = {
    *("INPUT", "MODEL", "REFERENCE", "DECIMAL", "METHODS", "NEURONS", "FOLDS", "MARGIN", "COUNT"),
    *("METHOD", "GEOMETRY", "FIND_BLUNDERS", "TRIALS", "AVERAGE", "VALIDATE", "SEED", "SIZE"),
    *("INVERSE", "ERRORS"),
}


def test_no_new_parameter_makes_a_released_chain_invalid(processing):
    from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingModelChildAlgorithm
    from rbnc.algorithms.provider import ALGORITHMS

    for name in {kind.ID for kind in ALGORITHMS} - {
        "adjustsheets",
        "findmask",
        "mosaic",
        "transformvectors",
    }:
        chain, step = (
            QgsProcessingModelAlgorithm(),
            QgsProcessingModelChildAlgorithm(f"rbnc:{name}"),
        )
        complaints = chain.validateChildAlgorithm(chain.addChildAlgorithm(step))[1]
        assert {text.split("<i>")[1].split("<")[0] for text in complaints} <= RELEASED_WITH_A_VALUE
