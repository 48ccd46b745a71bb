"""World files and VRTs, as GDAL reads them."""

import shutil

import numpy as np
import pytest
import rbnc
from gcp_samples import image, saved
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.raster import virtual
from vector_cases import (
    ORIGIN,
    PIXELS,
    SIZE,
    SWISS,
    control_points,
    creased,
    oblique_model,
    sheet_model,
)

CORNERS = grid_over((0, 0, *SIZE), 2, 2)


def affine_model(crs=SWISS, frame=PIXELS):
    points = control_points(
        lambda xy: ORIGIN + xy @ [[1.9, 0.5], [-0.4, 2.1]], frame=frame, crs=crs
    )
    return rbnc.fit(points, method="geometric", geometry="affine")


def coordinate_scan(path):
    """Each pixel holds its own centre's column and row."""
    path.parent.mkdir(exist_ok=True)
    scan = gdal.GetDriverByName("GTiff").Create(str(path), *SIZE, 2, gdal.GDT_Float32)
    scan.WriteArray(np.indices(SIZE[::-1])[::-1] + 0.5)
    return path


def assert_placed(path, model):
    dataset = gdal.Open(str(path))
    corners = [gdal.ApplyGeoTransform(dataset.GetGeoTransform(), *xy) for xy in CORNERS.tolist()]
    assert_allclose(corners, model.forward(CORNERS * (1, -1)), atol=1e-6, rtol=0)
    assert dataset.GetSpatialRef().GetAuthorityCode(None) == "2056"


def drawn(path, *options):
    """The source position that each inner pixel shows, and that pixel's place."""
    dataset = gdal.OpenEx(str(path), open_options=list(options))
    left, step, _, top, _, down = dataset.GetGeoTransform()
    pixels = np.moveaxis(dataset.ReadAsArray()[:2], 0, -1)
    inner = ((pixels > 3) & (pixels < np.subtract(SIZE, 3))).all(axis=2)
    places = (np.argwhere(inner)[:, ::-1] + 0.5) * (step, down) + (left, top)
    return pixels[inner] * (1, -1), places


@pytest.mark.parametrize(
    "scan, driver, name",
    [("a.jpg", "JPEG", "a.jgw"), ("a.tif", "GTiff", "a.tfw"), ("a.png", "PNG", "a.wld")],
)
def test_a_world_file_places_the_untouched_scan(tmp_path, scan, driver, name):
    model, scan = affine_model(), image(tmp_path / scan, driver=driver)
    notes = "<PAMDataset><Metadata><MDI key='shelf'>B 12</MDI></Metadata></PAMDataset>"
    saved(tmp_path / f"{scan.name}.aux.xml", notes)
    before = scan.read_bytes()
    for _ in range(2):  # the second time, the scan is already in place
        rbnc.export_model(model, tmp_path / name)
        assert_placed(scan, model)
    assert scan.read_bytes() == before
    assert gdal.Open(str(scan)).GetMetadataItem("shelf") == "B 12"


def test_a_world_file_that_would_be_ignored_is_refused(tmp_path):
    image(tmp_path / "a.png", driver="PNG")
    with pytest.raises(rbnc.RbncError, match=r"must be named a\.pgw"):
        rbnc.export_model(affine_model(), tmp_path / "a.jgw")
    placed = image(tmp_path / "b.tif", geotransform=(611000, 2, 0, 5267000, 0, -2))
    source = CORNERS * (2, -2) + (611000, 5267000)
    rbnc.write_gcps(rbnc.ControlPoints.of(source, source + 5, 25832), f"{placed}.points")
    model = rbnc.fit(rbnc.read_gcps(placed))
    with pytest.raises(rbnc.RbncError, match="georeferencing of its own"):
        rbnc.export_model(model, tmp_path / "b.tfw")
    rbnc.export_model(model, tmp_path / "b.vrt")
    assert_allclose(gdal.Open(str(tmp_path / "b.vrt")).GetGeoTransform()[::3], source[0] + 5)


def test_a_world_file_refuses_a_model_that_bends_and_gives_the_miss(tmp_path):
    with pytest.raises(rbnc.RbncError, match=r"by up to [\d.]+ m \([\d.]+ px\)"):
        rbnc.export_model(sheet_model(), tmp_path / "a.wld")
    assert not list(tmp_path.iterdir())
    rbnc.export_model(sheet_model(), tmp_path / "a.wld", tolerance=50)
    assert np.loadtxt(tmp_path / "a.wld")[0] == pytest.approx(2, abs=0.1)


def test_an_affine_vrt_is_exact_and_moves_with_its_scan(tmp_path):
    model, scan = affine_model(), coordinate_scan(tmp_path / "old" / "ä & b.tif")
    rbnc.export_model(model, scan.with_suffix(".vrt"))
    pixels = gdal.Open(str(scan)).ReadAsArray()
    moved = shutil.move(tmp_path / "old", tmp_path / "new") / "ä & b.vrt"
    assert_placed(moved, model)
    assert_array_equal(gdal.Open(str(moved)).ReadAsArray(), pixels)


def test_a_vrt_of_a_vrt_in_another_folder(tmp_path, monkeypatch):
    scan = coordinate_scan(tmp_path / "scans" / "a.tif")
    gdal.Translate(str(scan.with_suffix(".vrt")), str(scan))
    monkeypatch.chdir(tmp_path)
    rbnc.export_model(affine_model(), "out/b.vrt", source="scans/a.vrt")
    monkeypatch.chdir(tmp_path / "out")
    assert gdal.Open("b.vrt").ReadAsArray()[0, 0, 7] == 7.5


@pytest.mark.parametrize("crs", [None, 4326])
def test_a_vrt_that_bends_keeps_the_warps_tolerance(tmp_path, crs):
    model, scan = sheet_model(), coordinate_scan(tmp_path / "été + 1" / "a.tif")
    older = rbnc.fit(control_points(lambda xy: creased(xy) + 3))
    for each in (older, model):  # GDAL must not remember the first
        rbnc.warp_raster(each, scan, scan.with_suffix(".vrt"), crs=crs)
        source, places = drawn(scan.with_suffix(".vrt"))
    places = reprojection(to_wkt(crs or SWISS), model.crs)(places)
    assert len(source) > 0.7 * np.prod(SIZE)
    assert lengths(model.inverse(places[::7]) - source[::7]).max() < 0.05


def test_a_gentle_bend_needs_no_mesh_and_moves_with_its_scan(tmp_path):
    points = control_points(lambda xy: ORIGIN + 2 * xy + 1e-4 * xy[:, ::-1] ** 2, noise=0)
    model, scan = rbnc.fit(points), coordinate_scan(tmp_path / "old" / "a.tif")
    for each in (sheet_model(), model):
        rbnc.export_model(each, scan.with_suffix(".vrt"))
    folder = shutil.move(tmp_path / "old", tmp_path / "new")
    assert sorted(file.name for file in folder.iterdir()) == ["a.tif", "a.vrt"]
    source, places = drawn(folder / "a.vrt")
    assert lengths(model.inverse(places[::7]) - source[::7]).max() < 0.05


def test_the_overviews_of_a_vrt_that_bends_lie_in_place_too(tmp_path):
    model, scan = sheet_model(), coordinate_scan(tmp_path / "a.tif")
    gdal.Open(str(scan), gdal.GA_Update).BuildOverviews("AVERAGE", [2])
    rbnc.export_model(model, tmp_path / "a.vrt")
    assert gdal.Open(str(tmp_path / "a.vrt")).GetRasterBand(1).GetOverviewCount() == 1
    source, places = drawn(tmp_path / "a.vrt", "OVERVIEW_LEVEL=0")
    assert np.median(lengths(model.inverse(places) - source)) < 0.5


def test_a_vrt_is_cut_to_the_mask(tmp_path):
    scan, box = (
        coordinate_scan(tmp_path / "a.tif"),
        [(50, -40), (300, -40), (300, -200), (50, -200)],
    )
    rbnc.warp_raster(affine_model(), scan, tmp_path / "a.vrt", mask=box)
    source, _ = drawn(tmp_path / "a.vrt")
    assert_allclose([source.min(axis=0), source.max(axis=0)], [(50, -200), (300, -40)], atol=1)


def test_what_no_vrt_can_follow_is_refused_with_the_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(virtual, "MAX_TRIANGLES", 3000)
    coordinate_scan(tmp_path / "a.tif")
    with pytest.raises(rbnc.RbncError, match=r"would miss this model by up to [\d.]+ px"):
        rbnc.export_model(sheet_model(), tmp_path / "a.vrt", tolerance=1e-3)
    with pytest.raises(rbnc.RbncError, match="horizon"):
        rbnc.export_model(oblique_model(), tmp_path / "a.vrt")
    with pytest.raises(rbnc.RbncError, match="no image is named like it"):
        rbnc.export_model(sheet_model(), tmp_path / "b.vrt")
    assert [file.name for file in tmp_path.iterdir()] == ["a.tif"]


def test_both_through_processing(run, tmp_path):
    model, scan = affine_model(), image(tmp_path / "a.png", driver="PNG")
    model.save(tmp_path / "model.json")
    run("warpraster", INPUT=scan, MODEL=tmp_path / "model.json", OUTPUT=tmp_path / "b.vrt")
    run("exportmodel", SOURCE=scan, MODEL=tmp_path / "model.json", OUTPUT=tmp_path / "c.vrt")
    run("exportmodel", SOURCE=scan, MODEL=tmp_path / "model.json", OUTPUT=tmp_path / "a.pgw")
    for name in ("b.vrt", "c.vrt", "a.png"):
        assert_placed(tmp_path / name, model)


def test_georeference_raster_offers_a_vrt(run, tmp_path):
    scan = coordinate_scan(tmp_path / "a.tif")
    rbnc.write_gcps(sheet_model(), f"{scan}.points")
    run("georeferenceraster", INPUT=scan, OUTPUT=tmp_path / "a.vrt", MODEL=tmp_path / "m.json")
    source, places = drawn(tmp_path / "a.vrt")
    assert lengths(rbnc.load(tmp_path / "m.json").inverse(places[::7]) - source[::7]).max() < 0.05
