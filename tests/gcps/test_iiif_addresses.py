"""IIIF images and annotations by their addresses, and a folder's page of annotations."""

import json

import pytest
import rbnc
from cut_sheets import sheet
from iiif_server import serving
from osgeo import gdal
from rasters import Result


@pytest.fixture
def server():
    with serving() as running:
        yield running


def test_an_annotation_is_read_and_its_image_is_not_fetched(server, run):
    assert rbnc.read_gcps(f"{server.url}/maps/1").source[2].tolist() == [600, -400]
    layer = run("importgcps", INPUT=f"{server.url}/maps/1", OUTPUT="memory:")["OUTPUT"]
    assert layer.featureCount() == 4 and set(server.requests) == {"/maps/1"}
    with pytest.raises(rbnc.RbncError, match="Cannot fetch"):
        rbnc.read_gcps(f"{server.url}/maps/2")


def test_an_image_is_warped_or_the_message_names_the_gdal_it_takes(server, tmp_path):
    image = f"{server.url}/iiif/3/scan/info.json"
    model = rbnc.fit(rbnc.read_gcps(f"{server.url}/maps/1"))
    if int(gdal.VersionInfo()) < 3_120_000:
        with pytest.raises(rbnc.RbncError, match=r"takes 3\.12"):
            rbnc.warp_raster(model, image, tmp_path / "out.tif")
        return
    rbnc.warp_raster(model, image, tmp_path / "out.tif")
    found = Result(tmp_path / "out.tif").at(model.forward([(150, -200), (450, -200)]))
    assert found[:, 0] == pytest.approx([60, 200], abs=2)


def test_a_folder_gives_one_page_of_annotations(run, tmp_path):
    (tmp_path / "scans/box 1").mkdir(parents=True)
    for name, left in ("a", 0), ("box 1/b", 100):
        image, model = sheet(tmp_path / f"scans/{name}.tif", left)
        rbnc.write_gcps(model.points, f"{image}.points")
    given = {
        "INPUT": tmp_path / "scans",
        "OUTPUT": tmp_path / "out",
        "ANNOTATIONS": tmp_path / "a.json",
    }
    with pytest.raises(Exception, match="IIIF address"):
        run("georeferencefolder", **given)
    run("georeferencefolder", **given, IMAGE_URL="https://example.org/iiif/3/{stem}")
    page = json.loads((tmp_path / "a.json").read_text())
    names = [each["target"]["source"]["id"].rpartition("/")[2] for each in page["items"]]
    assert names == ["a", "box%201%2Fb"]
    assert rbnc.read_gcps(tmp_path / "a.json", pick=2).frame.mask.bounds == (10, -90, 110, -10)
