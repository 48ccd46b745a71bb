"""Faults that show only when algorithms run from their dialogs, in worker threads."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from osgeo import gdal, osr
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtWidgets import QDialogButtonBox

LOADED = "OUTPUT", "RESIDUALS"


@pytest.fixture
def dialog_run(user, processing):
    """Open an algorithm's dialog with these parameters, click Run, and wait."""

    def run(name, **parameters):
        given = {key: str(value) for key, value in parameters.items()}
        for key in set(LOADED) & set(given):
            given[key] = QgsProcessingOutputLayerDefinition(given[key], QgsProject.instance())
        dialog = processing.createAlgorithmDialog(f"rbnc:{name}", given)
        finished = []
        dialog.algorithmFinished.connect(lambda succeeded, _: finished.append(succeeded))
        dialog.show()
        user.focus(dialog)
        user.click(dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok))
        assert user.wait_until(lambda: finished) == [True]
        user.pause(0.1)
        dialog.close()
        user.focus(user.window)
        user.wait_for_map()

    return run


def layers_of(path):
    return [
        each for each in QgsProject.instance().mapLayers().values() if str(path) in each.source()
    ]


def save_points(image, shift=0, crs=None):
    points = rbnc.read_gcps(image)
    rbnc.write_gcps(
        replace(points, target=points.target + shift, crs=crs or points.crs), f"{image}.points"
    )


def test_a_layer_written_a_while_after_another_run_has_the_crs(user, dialog_run, workspace):
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(3034)
    image, model = workspace / "sheet.jpg", workspace / "model.json"
    save_points(image, crs=crs.ExportToWkt(["FORMAT=WKT2"]))
    QgsCoordinateReferenceSystem.invalidateCache()
    outputs = {"OUTPUT": workspace / "out.tif", "RESIDUALS": "TEMPORARY_OUTPUT", "MODEL": model}
    dialog_run("georeferenceraster", INPUT=image, **outputs)
    for name in "first.gpkg", "second.gpkg":
        user.take_a_break()
        dialog_run(
            "transformvector", INPUT=workspace / "traced.gpkg", MODEL=model, OUTPUT=workspace / name
        )
        written = gdal.OpenEx(str(workspace / name))
        found = written.GetLayer(0).GetSpatialRef()
        assert found is not None and found.GetAuthorityCode(None) == "3034"
    user.take_a_break()
    assert "3034" in QgsCoordinateReferenceSystem("EPSG:3034").toWkt()


@pytest.mark.parametrize("picture, drawing", [("out.tif", "out.gpkg"), ("out.png", "out.shp")])
def test_a_rerun_refreshes_the_loaded_outputs_in_place(
    user, dialog_run, workspace, picture, drawing
):
    image, model = workspace / "sheet.jpg", workspace / "model.json"
    paths = [workspace / name for name in (picture, drawing, "residuals.gpkg")]

    def run_both():
        dialog_run(
            "georeferenceraster", INPUT=image, OUTPUT=paths[0], RESIDUALS=paths[2], MODEL=model
        )
        dialog_run("transformvector", INPUT=workspace / "traced.gpkg", MODEL=model, OUTPUT=paths[1])
        return [layers_of(path) for path in paths]

    before = run_both()
    (raster,), (lines,), _ = before
    raster.setName("My map")
    raster.renderer().setOpacity(0.7)
    raster.dataProvider().bandStatistics(1)  # which GDAL writes to the .aux.xml on closing
    lines.renderer().symbol().setWidth(2)
    wests = [layer.extent().xMinimum() for (layer,) in before]
    save_points(image, shift=np.array([4e5, 0]))

    assert run_both() == before
    moved = [layer.extent().xMinimum() - west for (layer,), west in zip(before, wests)]
    assert moved == pytest.approx([4e5] * 3, abs=2e4)
    assert (raster.name(), raster.renderer().opacity()) == ("My map", 0.7)
    assert lines.renderer().symbol().width() == 2
    assert next(lines.getFeatures()).geometry().boundingBox().xMinimum() > wests[1] + 3e5
    assert QgsRasterLayer(str(paths[0])).extent() == raster.extent()


def test_a_rerun_with_other_bands_gets_a_style_that_fits(user, dialog_run, workspace):
    image, output = workspace / "sheet.jpg", workspace / "out.tif"
    dialog_run("georeferenceraster", INPUT=image, OUTPUT=output)
    gdal.Translate(str(workspace / "grey.tif"), str(image), options="-b 1 -colorinterp gray")
    shutil.copy(f"{image}.points", workspace / "grey.tif.points")
    dialog_run("georeferenceraster", INPUT=workspace / "grey.tif", OUTPUT=output)
    (layer,) = layers_of(output)
    assert layer.renderer().type() == "singlebandgray"


def test_without_the_private_dialog_of_qgis_3_the_algorithms_ask_for_qgis_own(
    processing, monkeypatch
):
    monkeypatch.delitem(sys.modules, "rbnc.algorithms.dialogs.dialog", raising=False)
    monkeypatch.setitem(sys.modules, "processing.gui.AlgorithmDialog", None)  # as from QGIS 4.2
    algorithms = QgsApplication.processingRegistry().providerById("rbnc").algorithms()
    assert {each.createCustomParametersWidget(None) for each in algorithms} == {None}
