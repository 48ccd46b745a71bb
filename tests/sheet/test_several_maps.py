"""A scan that holds several maps: an inset, or pages."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along
from osgeo import gdal
from rasters import Result, fitted, write

LEFT = [(0, 0), (100, 0), (100, -80), (0, -80)]
RIGHT = [(100, 0), (200, 0), (200, -80), (100, -80)]
PLACES = [50, 150, 350]  # the main map, the gap, and the inset


def shifted(east):
    return lambda xy: xy + ORIGIN + (east, 0)


@pytest.fixture
def atlas(tmp_path):
    """A leaf of value 50 whose right half, of value 200, is an inset of a place further east."""
    (tmp_path / "scans").mkdir()
    planes = np.repeat(np.array([[50, 200]], np.uint8), 100, axis=1).repeat(80, axis=0)
    image = write(tmp_path / "scans/atlas.tif", planes)
    main = fitted(image, shifted(0), nodes=3, part=(0.05, 0.1, 0.45, 0.9))
    inset = fitted(image, shifted(200), nodes=3, part=(0.55, 0.1, 0.95, 0.9))
    return image, main, inset


@pytest.fixture
def saved(atlas):
    image, main, inset = atlas
    rbnc.write_gcps(main.points, f"{image}.points")
    rbnc.write_gcps(inset.points, f"{image}.maps/inset.points")
    rbnc.save_mask(image, LEFT)
    rbnc.save_mask(image, RIGHT, pick="inset")
    return image


def masked(model, corners):
    frame = replace(model.frame, mask=rbnc.Mask.of([[corners]]))
    return rbnc.fit(replace(model.points, frame=frame))


@pytest.mark.parametrize("one_is_saved", [False, True])
def test_two_models_with_their_masks_are_both_in_a_mosaic(atlas, tmp_path, one_is_saved):
    image, main, inset = atlas
    if one_is_saved:
        rbnc.save_mask(image, LEFT)
    pairs = [(image, masked(main, LEFT)), (image, masked(inset, RIGHT))]
    assert len(rbnc.mosaic(pairs, tmp_path / "out.tif")) == 2
    assert along(Result(tmp_path / "out.tif"), PLACES) == [50, 0, 200]


def test_a_scan_stands_for_all_its_maps_in_a_mosaic(saved, run, tmp_path):
    found = rbnc.mosaic([saved], tmp_path / "python.tif")
    assert [each.sheet for each in found] == ["atlas", "atlas (inset)"]
    run("mosaic", INPUT=[str(saved)] * 2, OUTPUT=tmp_path / "processing.tif")
    for name in "python.tif", "processing.tif":
        assert along(Result(tmp_path / name), PLACES) == [50, 0, 200]


@pytest.mark.parametrize("adjust", [False, True])
def test_a_folder_run_places_each_map_and_a_mosaic_finds_their_models(saved, tmp_path, adjust):
    out = tmp_path / "out"
    results = rbnc.georeference_folder(saved.parent, out, adjust=adjust, mosaic=out / "all.tif")
    assert [each.output for each in results] == ["atlas.tif", "atlas (inset).tif"]
    assert along(Result(out / "all.tif"), PLACES) == [50, 0, 200]
    warnings = []
    rbnc.mosaic([saved], out / "b.tif", models=out, feedback=rbnc.Feedback(warn=warnings.append))
    assert along(Result(out / "b.tif"), PLACES) == [50, 0, 200] and not warnings
    rbnc.save_mask(saved, RIGHT[:3], pick="inset")
    again = rbnc.georeference_folder(saved.parent, out, adjust=adjust)
    assert [each.status for each in again] == ["skipped", "done"]


def test_an_inset_is_picked_by_name_and_is_cut_to_its_own_mask(saved, run, tmp_path):
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(saved, pick="Inset")), saved, tmp_path / "a.tif")
    run("georeferenceraster", INPUT=saved, PICK="inset", OUTPUT=tmp_path / "b.tif")
    file = f"{saved}.maps/inset.points"
    run("georeferenceraster", INPUT=saved, GCP_FILE=file, OUTPUT=tmp_path / "c.tif")
    for name in "abc":
        result = Result(tmp_path / f"{name}.tif")
        assert result.shown.shape == (80, 100) and along(result, [350]) == [200]
    assert rbnc.read_gcps(saved).source[:, 0].max() < 100
    with pytest.raises(rbnc.RbncError, match=r"1: atlas\.tif; 2: inset"):
        rbnc.read_gcps(saved, pick="plan")


def test_an_adjustment_takes_every_map(saved, run, tmp_path):
    assert list(rbnc.adjust_images([saved])) == ["atlas", "atlas (inset)"]
    assert run("adjustsheets", INPUT=[str(saved)], OUTPUT=tmp_path / "models")["SHEETS"] == 2


def tiff_of_pages(path):
    for value in 50, 100, 200:
        options = ["APPEND_SUBDATASET=YES"] * path.exists()
        page = gdal.GetDriverByName("GTiff").Create(str(path), 100, 80, 1, options=options)
        page.GetRasterBand(1).Fill(value)
        page = None
    return "GTIFF_DIR"


def pdf_of_pages(path):
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages(path) as pages:
        for value in 50, 100, 200:
            pages.savefig(Figure((100 / 150, 80 / 150)), facecolor=[value / 255] * 3)
    if gdal.IdentifyDriver(str(path)) is None:
        pytest.skip("this GDAL reads no PDF")
    return "PDF"


@pytest.mark.parametrize(("name", "make"), [("a.tif", tiff_of_pages), ("a.pdf", pdf_of_pages)])
def test_each_page_is_a_map(tmp_path, name, make):
    (scans := tmp_path / "scans").mkdir()
    prefix = make(book := scans / name)
    third = f"{prefix}:3:{book}"
    rbnc.write_gcps(fitted(book, shifted(0), nodes=3).points, f"{book}.points")
    rbnc.write_gcps(fitted(third, shifted(300), nodes=3).points, f"{book}.{prefix}_3.points")
    assert rbnc.save_mask(third, LEFT).name == f"{name}.{prefix}_3.mask.geojson"
    assert len(rbnc.read_gcps(f"{prefix}:1:{book}")) == len(rbnc.read_gcps(third)) == 9
    results = rbnc.georeference_folder(scans, tmp_path / "out", mosaic=tmp_path / "all.tif")
    assert {each.image: each.status for each in results} == {
        name: "done",
        f"{name} (page 2)": "no control points",
        f"{name} (page 3)": "done",
    }
    rbnc.mosaic([book], tmp_path / "direct.tif")
    for mosaic in "all.tif", "direct.tif":
        assert along(Result(tmp_path / mosaic), PLACES) == pytest.approx([50, 0, 200], abs=1)
