"""What Processing adds to an output: several at once, encodings, tables and appending."""

from dataclasses import replace

import pytest
import rbnc
from osgeo import gdal, ogr
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsProperty,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from vector_cases import read_layer, write_layer
from windows import lock_open_files

TABLE = "ogr:dbname='{}' table=\"{}\" (geom)"


@pytest.fixture
def transform(run, workspace):
    def transform(output, **more):
        given = {"INPUT": workspace / "traced.gpkg", "MODEL": workspace / "sheet.rbnc.json"}
        return run("transformvector", OUTPUT=output, **{**given, **more})["OUTPUT"]

    return transform


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def cancelling_after(percent):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda done: done > percent and feedback.cancel())
    return feedback


def encoded(path, encoding):
    output = QgsProcessingOutputLayerDefinition(str(path))
    output.createOptions = {"fileEncoding": encoding}
    return output


def test_a_locked_last_output_stops_the_run_before_the_fit(run, workspace, monkeypatch):
    outputs = {"OUTPUT": workspace / "a.tif", "MODEL": workspace / "sheet.rbnc.json"}
    before, feedback = contents(workspace), QgsProcessingFeedback()
    lock_open_files(monkeypatch)
    with outputs["MODEL"].open(), pytest.raises(QgsProcessingException, match="locked"):
        run("georeferenceraster", INPUT=workspace / "sheet.jpg", feedback=feedback, **outputs)
    assert (contents(workspace), feedback.progress()) == (before, 0)


def test_a_cancel_after_the_warp_replaces_none_of_the_outputs(run, workspace):
    names = {"OUTPUT": "a.tif", "MODEL": "a.json", "RESIDUALS": "a.geojson"}
    outputs = {key: workspace / name for key, name in names.items()}
    for path in outputs.values():
        path.write_text("older")
    before, feedback = contents(workspace), cancelling_after(89.9)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("georeferenceraster", INPUT=workspace / "sheet.jpg", feedback=feedback, **outputs)
    assert contents(workspace) == before


def test_image_and_residuals_join_the_geopackage_of_their_points(run, workspace):
    project = workspace / "project.gpkg"
    run("importgcps", INPUT=workspace / "sheet.jpg", OUTPUT=TABLE.format(project, "gcps"))
    given = {"INPUT": workspace / "sheet.jpg", "GCPS": f"{project}|layername=gcps"}
    for table in ("first", "second"):
        QgsProject.instance().clear()
        outputs = {"OUTPUT": project, "RESIDUALS": TABLE.format(project, "residuals")}
        options = f"RASTER_TABLE={table}"
        run("georeferenceraster", load=True, CREATION_OPTIONS=options, **given, **outputs)
    layers = {layer.providerType(): layer for layer in QgsProject.instance().mapLayers().values()}
    assert layers["gdal"].width() > 500 and layers["gdal"].source().endswith("second")
    assert layers["ogr"].source() == f"{project}|layername=residuals"
    assert len(read_layer(project, "gcps")[0]) == len(read_layer(project, "residuals")[0]) > 0


def test_two_outputs_may_not_share_a_table(transform, workspace):
    path = workspace / "a.gpkg"
    with pytest.raises(QgsProcessingException, match="both named"):
        transform(path, ELLIPSES=TABLE.format(path, "A"))


@pytest.mark.parametrize(("name", "holder"), [("a.shp", "a.dbf"), ("a.csv", "a.csv")])
def test_the_chosen_encoding_is_used(transform, workspace, name, holder):
    source = write_layer(workspace / "wells.gpkg", ["POINT (200 -200)"], kind=ogr.wkbPoint)
    transform(encoded(workspace / name, "windows-1252"), INPUT=source)
    assert b"Z\xfcrich" in (workspace / holder).read_bytes()
    if name == "a.shp":
        assert next(QgsVectorLayer(str(workspace / name)).getFeatures())["label"] == "Zürich 0"
    with pytest.raises(QgsProcessingException, match="encoding CP1251"):
        transform(encoded(workspace / name, "windows-1251"), INPUT=source)
    transform(encoded(workspace / name, "System"), INPUT=source)
    assert "Zürich".encode() in (workspace / holder).read_bytes()


def test_features_are_appended_only_by_a_run_that_ends_well(transform, workspace):
    source = write_layer(workspace / "wells.gpkg", ["POINT (200 -200)"] * 6000, kind=1)
    path = write_layer(workspace / "all.gpkg", ["POINT (1 2)"], kind=1, name="all")
    remapping = QgsRemappingSinkDefinition()
    remapping.setDestinationFields(QgsVectorLayer(path).fields())
    remapping.setDestinationWkbType(QgsVectorLayer(path).wkbType())
    remapping.addMappedField("label", QgsProperty.fromField("label"))
    output = QgsProcessingOutputLayerDefinition(path)
    output.setRemappingDefinition(remapping)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        transform(output, INPUT=source, feedback=cancelling_after(50))
    assert len(read_layer(path)[0]) == 1
    transform(output, INPUT=write_layer(workspace / "one.gpkg", ["POINT (200 -200)"], kind=1))
    assert len(read_layer(path)[0]) == 2


def test_a_layer_that_is_being_edited_is_not_replaced(transform, workspace):
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(transform(workspace / "a.gpkg"), "a"))
    layer.startEditing()
    with pytest.raises(QgsProcessingException, match="being edited"):
        transform(workspace / "a.gpkg")
    layer.rollBack()


def test_a_spatialite_input_table_is_not_replaced(transform, workspace):
    path = workspace / "town.sqlite"
    options = "-f SQLite -dsco SPATIALITE=YES -nln roads -lco GEOMETRY_NAME=geometry"
    gdal.VectorTranslate(str(path), str(workspace / "traced.gpkg"), options=options)
    address = f"dbname='{path}' table=\"{{}}\" (geometry)"
    roads = QgsVectorLayer(address.format("roads"), "roads", "spatialite")
    with pytest.raises(QgsProcessingException, match="would replace an input"):
        transform(f"spatialite://{address.format('roads')}", INPUT=roads)
    transform(f"spatialite://{address.format('placed')}", INPUT=roads)
    for table in ("roads", "placed"):
        layer = QgsVectorLayer(address.format(table), "", "spatialite")
        assert [road["name"] for road in layer.getFeatures()] == ["road 1", "road 2"]
        sip.delete(layer)
    # QGIS keeps a failed run's frames for ever, and a SpatiaLite layer that outlives QGIS crashes.
    sip.delete(roads)


def test_a_model_is_not_exported_as_a_geotiff(run, workspace):
    with pytest.raises(QgsProcessingException, match=r"\.json"):
        run("exportmodel", MODEL=workspace / "sheet.rbnc.json", OUTPUT=workspace / "a.tif")


def test_a_world_file_is_exported_again_over_the_older_one(run, workspace):
    image, saved = workspace / "sheet.jpg", workspace / "affine.json"
    points = rbnc.read_gcps(image)
    for shift in (0, 100):
        moved = replace(points, target=points.target + shift)
        model = rbnc.fit(moved, method="geometric", geometry="affine")
        model.save(saved)
        run("exportmodel", MODEL=saved, SOURCE=image, OUTPUT=workspace / "sheet.jgw")
        corner = gdal.Open(str(image)).GetGeoTransform()[::3]
        assert corner == pytest.approx(model.forward([[0, 0]])[0], abs=1e-3)


@pytest.mark.parametrize("name", ["warpraster", "qualitymap"])
def test_the_format_from_the_save_dialog_of_qgis_4_is_used(processing, workspace, name):
    """Its output definitions have `format()`, which this one borrows."""
    from qgis.core import QgsApplication, QgsProcessingContext

    class Chosen(QgsProcessingOutputLayerDefinition):
        def format(self):
            return "COG"

    warp = QgsApplication.processingRegistry().algorithmById(f"rbnc:{name}")
    given = {"INPUT": str(workspace / "sheet.jpg"), "MODEL": str(workspace / "sheet.rbnc.json")}
    output = Chosen(str(workspace / "a.tif"))
    warp.processAlgorithm({**given, "OUTPUT": output}, QgsProcessingContext(), None)
    assert b"LAYOUT=IFDS_BEFORE_DATA" in (workspace / "a.tif").read_bytes()[:200]
    assert ("COG", "tif") in warp.provider().supportedOutputRasterLayerFormatAndExtensions()
