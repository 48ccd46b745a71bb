"""An output and its sidecars replace the older ones whole, or not at all."""

import os
import stat

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from rasters import Result, fitted, turned, warped, write
from vector_cases import sheet_model, write_layer
from windows import lock_open_files

PHOTO = np.random.default_rng(0).integers(0, 256, (3, 60, 80), dtype=np.uint8)
OLD_PLACE = "1\n0\n0\n-1\n7\n7\n"


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "photo.tif", PHOTO)


@pytest.fixture
def model(image):
    return fitted(image, turned(20))


@pytest.fixture(params=["python", "processing"])
def warp(request, model, image, tmp_path):
    model.save(saved := tmp_path / "model.json")

    def warp(name, options=None):
        if request.param == "python":
            return rbnc.warp_raster(model, image, tmp_path / name, creation_options=options)
        given = {"INPUT": image, "MODEL": saved, "CREATION_OPTIONS": options}
        return request.getfixturevalue("run")("warpraster", OUTPUT=tmp_path / name, **given)

    return warp


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("world_file", ["out.pgw", "out.PGW", "out.pngw", "out.wld"])
def test_an_older_images_world_file_and_pyramids_go(warp, model, image, tmp_path, world_file):
    older = str(write(tmp_path / "out.png", PHOTO, driver="PNG"))
    (tmp_path / world_file).write_text(OLD_PLACE)
    (tmp_path / "out.qml").write_text("the user's style")
    gdal.SetConfigOption("USE_RRD", "YES")
    try:
        gdal.Open(older).BuildOverviews("AVERAGE", [2])
    finally:
        gdal.SetConfigOption("USE_RRD", None)
    assert (tmp_path / "out.aux").exists()
    warp("out.png")
    left = {file.name for file in tmp_path.glob("out.*")}
    assert left == {"out.png", "out.png.aux.xml", "out.qml"}
    assert Result(older).frame.bounds == pytest.approx(warped(model, image).frame.bounds)


def test_a_namesakes_world_file_stays_and_does_not_place_the_output(warp, model, image, tmp_path):
    write(tmp_path / "out.jpg", PHOTO, driver="JPEG")
    (tmp_path / "out.wld").write_text(OLD_PLACE)
    warp("out.png")
    assert (tmp_path / "out.wld").read_text() == OLD_PLACE
    placed = Result(tmp_path / "out.png").frame.bounds
    assert placed == pytest.approx(warped(model, image).frame.bounds, abs=1e-6)


def test_a_file_of_another_dataset_is_not_replaced(warp, image, tmp_path):
    write(image, PHOTO[0].astype(np.float32))
    write_layer(tmp_path / "out.shp", ["POINT (1 2)"], "EPSG:2056", 1, driver="ESRI Shapefile")
    before = contents(tmp_path)
    with pytest.raises(Exception, match=r"would replace .*out\.prj"):
        warp("out.bil")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("held", ["out.png", "out.png.aux.xml"])
def test_a_locked_output_is_found_before_the_work(warp, image, tmp_path, monkeypatch, held):
    warped(fitted(image, turned(70)), image, "out.png")
    before, seen = contents(tmp_path), []
    lock_open_files(monkeypatch)
    with (tmp_path / held).open("rb"):
        with pytest.raises(Exception, match=f"{held}: it is locked"):
            warp("out.png")
        with pytest.raises(rbnc.RbncError, match="locked"):
            warped(fitted(image, turned(0)), image, "out.png", feedback=rbnc.Feedback(seen.append))
    assert (contents(tmp_path), seen) == (before, [])


def test_a_lock_that_comes_during_the_work_undoes_every_move(tmp_path, monkeypatch):
    traced, output = write_layer(tmp_path / "in.gpkg", ["POINT (1 -2)"]), tmp_path / "out.shp"
    write_layer(output, ["POINT (3 4)"] * 2, "EPSG:4326", 1, driver="ESRI Shapefile")
    before, opened = contents(tmp_path), []
    lock_open_files(monkeypatch)
    loading = rbnc.Feedback(lambda _: opened.append(output.open("rb")))
    with pytest.raises(rbnc.RbncError, match="in use"):
        rbnc.transform_vector(
            sheet_model(), traced, output, ellipses=tmp_path / "e.gpkg", feedback=loading
        )
    for file in opened:
        file.close()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.gpkg"])
def test_a_bad_option_leaves_no_draft_on_windows(warp, tmp_path, monkeypatch, name):
    before = contents(tmp_path)
    lock_open_files(monkeypatch)
    with pytest.raises(Exception, match="Check the creation options"):
        warp(name, "COMPRES=LZW")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("moment", [0, 0.3, 0.8])
def test_a_cancel_leaves_no_draft_on_windows(model, image, tmp_path, monkeypatch, moment):
    traced = write_layer(tmp_path / "in.gpkg", ["POINT (1 -2)"] * 6000)
    before = contents(tmp_path)
    lock_open_files(monkeypatch)
    for job in (
        lambda feedback: warped(model, image, "out.png", resolution=0.2, feedback=feedback),
        lambda feedback: rbnc.transform_vector(
            sheet_model(), traced, tmp_path / "out.gpkg", feedback=feedback
        ),
    ):
        seen = [0]
        with pytest.raises(rbnc.Cancelled):
            job(rbnc.Feedback(seen.append, cancelled=lambda seen=seen: seen[-1] > moment))
        assert contents(tmp_path) == before


def test_a_private_output_stays_private(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    path.chmod(0o600)
    model.save(path)
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("name", "cause"), [("folder.tif", "is a folder"), ("photo.tif/out.tif", "not a folder")]
)
def test_a_place_that_takes_no_file_is_named(warp, tmp_path, name, cause):
    (tmp_path / "folder.tif").mkdir()
    with pytest.raises(Exception, match=cause):
        warp(name)


@pytest.mark.parametrize("name", ["a.tif", "a.docx"])
def test_a_model_is_not_exported_under_another_formats_name(model, tmp_path, name):
    with pytest.raises(rbnc.RbncError, match=r"\.json"):
        rbnc.export_model(model, tmp_path / name)
    assert not (tmp_path / name).exists()
