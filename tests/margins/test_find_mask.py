"""The neatline of a scan is found within 3 pixels, or the log says that it is not."""

import numpy as np
import pytest
import rbnc
from framed_sheets import FRAMES, Sheet, random_sheet
from osgeo import gdal, gdal_array
from rasters import write


def found(path, planes, **options):
    """The mask, and the warnings."""
    log = []
    mask = rbnc.find_mask(write(path, planes, **options), feedback=rbnc.Feedback(warn=log.append))
    return mask, " ".join(log)


@pytest.mark.parametrize("frame", FRAMES)
def test_every_kind_of_frame_is_found_skewed_and_bowed(tmp_path, frame):
    sheet = Sheet(frame, "tinted", skew=-3.5, bow=9, grid=90, legend=True, bed=0.1)
    mask, _ = found(tmp_path / "a.jpg", sheet.scan(), driver="JPEG")
    assert sheet.error(mask) < 3


@pytest.mark.parametrize("seed", range(1000, 1008))
def test_sheets_of_all_sorts(tmp_path, seed):
    sheet = random_sheet(seed)
    assert sheet.error(found(tmp_path / "a.jpg", sheet.scan(), driver="JPEG")[0]) < 3


def test_a_large_scan_is_measured_at_its_full_size(tmp_path):
    sheet = Sheet("close", "sparse", skew=1, bow=-5)
    large = gdal_array.OpenArray(sheet.scan()).ReadAsArray(
        buf_xsize=5000, buf_ysize=4000, resample_alg=gdal.GRIORA_Bilinear
    )
    assert 5 * sheet.error(found(tmp_path / "a.tif", large)[0].mapped(lambda xy: xy / 5)) < 3


def test_the_type_of_the_pixels_does_not_matter(tmp_path):
    sheet = Sheet(skew=2)
    grey, palette = sheet.scan(), gdal.ColorTable()
    palette.CreateColorRamp(0, (255, 255, 255, 255), 255, (0, 0, 0, 255))
    for planes, edit in (
        (np.stack([np.full_like(grey, 230), grey, grey]), None),  # red ink
        (grey * np.uint16(257), None),
        (grey / np.float32(255), None),
        ((grey > 160).astype(np.uint8), None),
        (255 - grey, lambda dataset: dataset.GetRasterBand(1).SetColorTable(palette)),
    ):
        assert sheet.error(found(tmp_path / "a.tif", planes, edit=edit)[0]) < 3


def test_a_georeferenced_scan_gets_its_mask_in_map_coordinates(tmp_path):
    mask, _ = found(tmp_path / "a.tif", Sheet().scan(), geotransform=(5000, 2, 0, 9000, 0, -2))
    assert Sheet().error(mask.mapped(lambda xy: (xy - (5000, 9000)) / 2)) < 3


def test_a_neatline_may_be_broken_by_an_island(tmp_path):
    sheet = Sheet("single", skew=1)
    scan = sheet.scan()
    scan[60:110, 300:380] = 229
    assert sheet.error(found(tmp_path / "a.tif", scan)[0]) < 3


def two_maps():
    narrow, wide = Sheet("single").scan(), Sheet("single", seed=1).scan()
    return np.hstack([narrow[:, :400], narrow[:, -100:], wide[:, 70:]])


@pytest.mark.parametrize(
    "scan",
    [
        lambda: Sheet(grid=80).scan()[150:650, 150:850],  # a grid is no frame
        lambda: Sheet(grid=80).scan()[:, :750],
        lambda: Sheet("none", "sparse", bed=1.0).scan(),  # nor is the paper's edge
        lambda: Sheet("none", "sparse", bed=0.1).scan(),
        two_maps,
        lambda: np.random.default_rng(0).integers(0, 255, (600, 800), dtype=np.uint8),
        lambda: np.zeros((600, 800), np.uint8),
        lambda: np.full((3, 5000), np.nan, np.float32),
    ],
)
def test_without_a_sure_neatline_it_says_so(tmp_path, scan):
    mask, warnings = found(tmp_path / "a.tif", np.ascontiguousarray(scan()))
    assert mask is None
    assert "Not sure" in warnings


def test_basel_is_cut_at_the_inner_line_and_cropped_leaves_are_not_cut(real_data):
    vertices = rbnc.find_mask(real_data / "images/basel-1798.jpg").vertices
    for corner in ((36, -29), (1574, -32), (1567, -989), (28, -987)):  # read off the scan
        assert np.hypot(*(vertices - corner).T).min() < 3
    assert rbnc.find_mask(real_data / "series/australia-north.jpg") is None
