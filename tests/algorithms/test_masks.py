"""Masks through Processing."""

import numpy as np
import pytest
import rbnc
from framed_sheets import Sheet
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsGeometry, QgsVectorLayer
from rasters import Result, turned, write
from rbnc.rbnc_plugin.coordinates.crs import to_wkt

SOURCE = np.array([[x, -y] for x in (100.0, 500, 900) for y in (100.0, 400, 700)])
NEATLINE = pytest.approx((820, 620), abs=3)


def scan(path, sheet=None, **options):
    path.parent.mkdir(exist_ok=True)
    points = rbnc.ControlPoints.of(SOURCE, turned(0)(SOURCE), 32632)
    rbnc.write_gcps(points, f"{path}.points")
    return write(path, (sheet or Sheet()).scan(), **options)


def size(run, image, **options):
    done = run("georeferenceraster", INPUT=image, OUTPUT=image.with_name("out.tif"), **options)
    return Result(done["OUTPUT"]).frame.size


def test_a_found_mask_cuts_the_output_and_the_model_keeps_it(run, tmp_path):
    image = scan(tmp_path / "a.tif")
    done = run("findmask", INPUT=image, OUTPUT=tmp_path / "mask.gpkg")
    assert done["FOUND"]
    assert rbnc.read_mask(image) is None
    assert size(run, image, MASK=done["OUTPUT"], MODEL=tmp_path / "a.json") == NEATLINE
    assert rbnc.load(tmp_path / "a.json").frame.mask.bounds == pytest.approx(
        (93, -702, 913, -82), abs=1
    )


def test_a_saved_mask_serves_every_tool_until_it_is_ignored(run, tmp_path):
    image = scan(tmp_path / "scans/a.tif")
    given = {"INPUT": tmp_path / "scans", "OUTPUT": tmp_path / "placed"}
    run("georeferencefolder", **given)
    run("findmask", INPUT=image, SAVE=True, OUTPUT="memory:")
    run("georeferencefolder", **given)  # a new mask is a reason to do a sheet again
    assert Result(tmp_path / "placed/a.tif").frame.size == NEATLINE
    assert size(run, image) == NEATLINE
    assert size(run, image, NO_MASK=True) == (1000, 800)


def test_an_unsure_result_cuts_nothing(run, tmp_path):
    image = scan(tmp_path / "a.tif", Sheet("none", "sparse"))
    done = run("findmask", INPUT=image, SAVE=True, OUTPUT="memory:")
    assert "Not sure" in run.log
    assert (done["FOUND"], done["OUTPUT"].featureCount(), rbnc.read_mask(image)) == (False, 0, None)
    assert size(run, image, MASK=done["OUTPUT"]) == (1000, 800)


def test_the_mask_of_an_image_with_embedded_gcps_lies_on_its_view(run, tmp_path):
    def embed(dataset):
        rows = np.hstack([turned(30)(SOURCE), np.abs(SOURCE)]).tolist()
        dataset.SetGCPs([gdal.GCP(x, y, 0, p, q) for x, y, p, q in rows], to_wkt(32632))

    image = scan(tmp_path / "a.tif", edit=embed)
    layer = run("findmask", INPUT=image, OUTPUT="memory:")["OUTPUT"]
    assert layer.crs().authid() == "EPSG:32632"
    assert list(layer.extent().center()) == pytest.approx(turned(30)(np.array([503, -392])), abs=2)
    assert size(run, image, MASK=layer) == NEATLINE


@pytest.mark.parametrize("drawn_on", [lambda xy: xy, turned(0)], ids=["scan", "result"])
def test_a_drawn_layer_with_the_projects_crs_and_a_hole(run, tmp_path, drawn_on):
    image, box = scan(tmp_path / "a.tif"), np.array([[1, -1], [3, -1], [3, -3], [1, -3]])
    layer, feature = QgsVectorLayer("Polygon", "mask", "memory"), QgsFeature()
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    mask = rbnc.Mask.of([[box * 200, box * 100 + (200, -200)]])
    feature.setGeometry(QgsGeometry.fromWkt(mask.mapped(drawn_on).wkt).asGeometryCollection()[0])
    layer.dataProvider().addFeature(feature)
    assert size(run, image, MASK=layer) == (400, 400)
    assert Result(tmp_path / "out.tif").shown.mean() == 0.75
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(image)), image, tmp_path / "python.tif", mask=layer)
    assert Result(tmp_path / "python.tif").shown.mean() == 0.75
