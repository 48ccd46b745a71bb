"""rbnc:mosaic"""

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, sheet
from qgis.core import QgsProcessingException, QgsProject, QgsRasterLayer
from rasters import Result
from rbnc.rbnc_plugin.coordinates.crs import reprojection


@pytest.fixture
def images(tmp_path):
    sheets = [sheet(tmp_path / f"{name}.tif", x) for name, x in (("west", 0), ("east", 80))]
    for image, model in sheets:
        model.save(tmp_path / "models" / f"{image.stem}.rbnc.json")
    return [str(image) for image, _model in sheets]


def test_files_and_layers_give_the_same_as_python_and_are_loaded(run, images, tmp_path):
    rbnc.mosaic(images, tmp_path / "python.tif", models=tmp_path / "models", blend=8)
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(images[1], "east"))
    outputs = run(
        "mosaic",
        load=True,
        INPUT=[images[0], layer.id()],
        MODELS=tmp_path / "models",
        BLEND=8,
        OUTPUT=tmp_path / "out.tif",
        FOOTPRINTS="TEMPORARY_OUTPUT",
    )
    assert np.array_equal(Result(outputs["OUTPUT"]).planes, Result(tmp_path / "python.tif").planes)
    index = QgsProject.instance().mapLayer(outputs["FOOTPRINTS"])
    assert [each["sheet"] for each in index.getFeatures()] == ["west", "east"]
    assert index.labelsEnabled() and index.crs().authid() == "EPSG:32632"
    assert len(QgsProject.instance().mapLayers()) == 3


def test_an_extent_in_another_crs(run, images, tmp_path):
    corners = reprojection("EPSG:32632", "EPSG:4326")(ORIGIN + np.array([[50, -60], [150, -20]]))
    extent = "{},{},{},{} [EPSG:4326]".format(*corners.T.ravel())
    run(
        "mosaic", INPUT=images, MODELS=tmp_path / "models", EXTENT=extent, OUTPUT=tmp_path / "a.tif"
    )
    assert Result(tmp_path / "a.tif").frame.size == pytest.approx((100, 40), abs=1)


def test_a_sheet_is_never_replaced(run, images, tmp_path):
    with pytest.raises(QgsProcessingException, match="would replace an input"):
        run("mosaic", INPUT=images, MODELS=tmp_path / "models", OUTPUT=images[1])
