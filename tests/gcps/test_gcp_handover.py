"""Control points for Allmaps, ArcGIS and GDAL, read back by GDAL wherever it can."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from gcp_samples import PIXELS, SOURCE, TARGET, epsg, image, listening
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal, ogr, osr
from rbnc.rbnc_plugin.sheet.reading import save_mask

OUTLINE = np.array([[5, -5], [390.5, -10], [380, -290], [10, -280]])
POINTS = rbnc.ControlPoints.of(
    SOURCE, TARGET, 25832, ids=["a", "<b>", "ü&", "d", "e"], heights=[1, 2, 3, 4, 5]
)


@pytest.fixture(params=["python", "processing"])
def write(request, tmp_path):
    def through_processing(points, path, source=None, image_url=None):
        run = request.getfixturevalue("run")
        rbnc.write_gcps(points, tmp_path / "given.csv")
        layer = run("importgcps", INPUT=tmp_path / "given.csv", OUTPUT="memory:")["OUTPUT"]
        run("exportgcps", INPUT=layer, SOURCE=source, IMAGE_URL=image_url, OUTPUT=path)

    return rbnc.write_gcps if request.param == "python" else through_processing


def test_an_annotation_with_its_mask(write, tmp_path):
    scan, path = image(tmp_path / "scan.tif"), tmp_path / "a.json"
    save_mask(scan, OUTLINE)
    write(POINTS, path, source=scan, image_url="https://example.org/iiif/3/scan/info.json")
    annotation = json.loads(path.read_text())
    assert annotation["motivation"] == "georeferencing"
    assert annotation["target"]["source"] == {
        "id": "https://example.org/iiif/3/scan",
        "type": "ImageService3",
        "width": 400,
        "height": 300,
    }
    assert 'points="5,5 390.5,10 380,290 10,280"' in annotation["target"]["selector"]["value"]
    body = ogr.Open(json.dumps(annotation["body"]))
    features, back = list(body.GetLayer(0)), osr.CoordinateTransformation(epsg(4326), epsg(25832))
    places = back.TransformPoints([feature.geometry().GetPoint_2D() for feature in features])
    assert_allclose(np.array(places)[:, :2], TARGET, atol=1e-3, rtol=0)
    assert [feature["resourceCoords"] for feature in features] == PIXELS.tolist()
    assert_array_equal(rbnc.read_gcps(path).frame.mask.vertices, OUTLINE)


def test_a_mask_of_two_parts_makes_two_annotations(tmp_path):
    scan, (log, feedback) = image(tmp_path / "scan.tif"), listening()
    save_mask(scan, [OUTLINE / 3, OUTLINE / 3 + (200, 0)])
    rbnc.write_gcps(POINTS, tmp_path / "a.json", source=scan, feedback=feedback)
    assert rbnc.read_gcps(tmp_path / "a.json", pick=2).frame.mask.bounds[0] > 200
    assert "image_url=" in log[-1]


def test_an_annotation_needs_a_size_and_a_crs(tmp_path):
    with pytest.raises(rbnc.RbncError, match="Give the source"):
        rbnc.write_gcps(POINTS, tmp_path / "a.json")
    scan = image(tmp_path / "scan.tif")
    with pytest.raises(rbnc.RbncError, match="Give the control points' CRS"):
        rbnc.write_gcps(replace(POINTS, crs=None), tmp_path / "a.json", source=scan)


def test_a_link_table_holds_the_points_to_fit(write, tmp_path):
    flags = {"enabled": np.arange(5) != 0, "check": np.arange(5) == 1}
    write(replace(POINTS, **flags), tmp_path / "a.txt")
    table = gdal.OpenEx(f"CSV:{tmp_path}/a.txt", open_options=["HEADERS=NO"])
    rows = [[float(row[place]) for place in range(4)] for row in table.GetLayer(0)]
    assert rows == np.hstack([SOURCE, TARGET])[2:].tolist()


def test_gdal_warps_by_the_gcps_after_the_folder_has_moved(write, tmp_path):
    scan = image(tmp_path / "old" / "scan.png", driver="PNG")
    write(POINTS, scan.with_suffix(".vrt"), source=scan)
    shutil.move(tmp_path / "old", tmp_path / "new")
    dataset = gdal.Open(str(tmp_path / "new" / "scan.vrt"))
    rows = [(g.Id, g.GCPPixel, g.GCPLine, g.GCPX, g.GCPY, g.GCPZ) for g in dataset.GetGCPs()]
    assert rows == list(zip(POINTS.ids, *PIXELS.T, *TARGET.T, POINTS.heights))
    warped = gdal.Warp("", dataset, format="MEM")
    assert_allclose(warped.GetGeoTransform(), (611000, 2.5, 0, 5267000, 0, -2.5), atol=1e-5)
    assert warped.GetSpatialRef().GetAuthorityCode(None) == "25832"
    assert (warped.ReadAsArray() == 200).all()


def test_gcps_replace_the_geotransform_that_they_correct(tmp_path):
    scan = image(tmp_path / "scan.tif", geotransform=(611000, 2.5, 0, 5267000, 0, -2.5))
    rbnc.write_gcps(rbnc.ControlPoints.of(TARGET, TARGET + 5, 25832), tmp_path / "scan.vrt")
    warped = gdal.Warp("", str(scan.with_suffix(".vrt")), format="MEM")
    assert_allclose(warped.GetGeoTransform()[::3], (611005, 5267005), atol=1e-5, rtol=0)
