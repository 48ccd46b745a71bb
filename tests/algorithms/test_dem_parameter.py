"""The parameter DEM, through Processing."""

import numpy as np
import pytest
import rbnc
from hillside import SIZE, Photo, clicks, hills, scanner, sightings, write_dem, write_scene
from osgeo import ogr
from qgis.core import QgsApplication, QgsProcessingException
from rasters import Result, own_coordinates

PHOTO = Photo(tilt=30, barrel=0.1)


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "flight").mkdir()
    image = own_coordinates(tmp_path / "flight/photo.tif", *SIZE)
    rbnc.write_gcps(clicks(PHOTO, 12), f"{image}.points")
    return image, write_dem(tmp_path / "dem.tif", cell=10.0)


def worst_miss(output, sensor):
    source, target = sightings(sensor, 40, seed=5)
    return np.abs(Result(output).at(target)[:, :2] - source * (1, -1)).max()


def test_whatever_takes_points_or_a_model_takes_a_dem(processing):
    for algorithm in QgsApplication.processingRegistry().providerById("rbnc").algorithms():
        inputs = {one.name() for one in algorithm.parameterDefinitions() if not one.isDestination()}
        of_a_drawing = algorithm.name() in ("findgrid", "matchvectors")  # which has no relief
        if inputs & {"MODEL", "GCP_FILE"} and not of_a_drawing:
            assert "DEM" in inputs, algorithm.id()


def test_a_photo_its_report_and_a_tracing(run, scene, tmp_path):
    (image, dem), model, report = scene, tmp_path / "model.json", tmp_path / "report.html"
    run(
        "georeferenceraster",
        INPUT=image,
        DEM=dem,
        OUTPUT=tmp_path / "a.tif",
        MODEL=model,
        REPORT=report,
    )
    assert worst_miss(tmp_path / "a.tif", PHOTO) < 2
    assert "Focal length" in report.read_text(encoding="utf-8") and "The camera stood at" in run.log

    with pytest.raises(QgsProcessingException, match="fitted with a DEM"):
        run("warpraster", INPUT=image, MODEL=model, OUTPUT=tmp_path / "b.tif")
    with pytest.raises(QgsProcessingException, match="input"):
        run("warpraster", INPUT=image, MODEL=model, DEM=dem, OUTPUT=dem)
    with pytest.raises(QgsProcessingException, match="cannot follow a DEM"):
        run("exportmodel", MODEL=model, DEM=dem, OUTPUT=tmp_path / "mesh.json")

    traced, moved = tmp_path / "road.csv", tmp_path / "road.gpkg"
    traced.write_text('WKT,name\n"LineString (50 -80, 550 -330)",road\n')
    run("transformvector", INPUT=traced, MODEL=model, DEM=dem, ERRORS=True, OUTPUT=moved)
    dataset = ogr.Open(str(moved))
    feature = dataset.GetLayer().GetNextFeature()
    road = np.array(feature.GetGeometryRef().GetPoints())[:, :2]
    x, y = PHOTO(road, hills(road)).T
    assert len(road) > 10 and np.abs(y + 80 + (x - 50) / 2).max() < 1.5


def test_a_scene_with_rpcs_needs_no_points(run, tmp_path):
    planes = np.indices(SIZE[::-1], dtype=np.float32)[::-1] + 0.5
    image, dem = write_scene(tmp_path / "scene.tif", planes), write_dem(tmp_path / "dem.tif")
    outputs = {"RESIDUALS": tmp_path / "residuals.gpkg", "REPORT": tmp_path / "report.html"}
    run("georeferenceraster", INPUT=image, DEM=dem, OUTPUT=tmp_path / "a.tif", **outputs)
    assert worst_miss(tmp_path / "a.tif", scanner) < 1
    with pytest.raises(QgsProcessingException, match="With a DEM"):
        run("georeferenceraster", INPUT=image, OUTPUT=tmp_path / "b.tif")


def test_a_folder_is_done_again_with_a_dem(run, scene, tmp_path):
    (image, dem), output = scene, tmp_path / "done"
    run("georeferencefolder", INPUT=image.parent, OUTPUT=output)
    run("georeferencefolder", INPUT=image.parent, DEM=dem, OUTPUT=output)
    assert worst_miss(output / "photo.tif", PHOTO) < 2


def test_a_comparison_shows_what_the_dem_gains(run, scene):
    image, dem = scene
    scores = run("comparemethods", SOURCE=image, DEM=dem, METHODS=[0, 6], OUTPUT="memory:")[
        "OUTPUT"
    ]
    errors = {row["method"]: row["mean_error"] for row in scores.getFeatures()}
    assert errors["auto"] < 0.25 * errors["tps"]
