"""The neatline of a scan is found within 3 pixels, or the log says that it is not."""

import json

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


def test_the_mask_gives_the_frames_corners(tmp_path):
    sheet = Sheet(skew=4, bow=8)
    corners = found(tmp_path / "a.tif", sheet.scan())[0].corners
    u, v = sheet.on_sheet(corners[:, 0], -corners[:, 1])
    expected = sheet.half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    assert np.column_stack([u, v]) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("box", [(250, 550, 300, 700), (300, 702, 93, 560)])
def test_a_plot_on_a_plan_or_an_inset_in_a_pale_sea_is_not_the_frame(tmp_path, box):
    sheet, (top, bottom, left, right) = Sheet("single", "sea"), box
    scan = sheet.scan()
    scan[95:690, 105:900] = 225
    scan[top:bottom, left:right] = 30
    inner = slice(top + 2, bottom - 2), slice(left + 2, right - 2)
    scan[inner] = Sheet(seed=2).scan()[inner]
    assert sheet.error(found(tmp_path / "a.tif", scan)[0]) < 3


def film():
    """A photo from column 120 to 1020 and row 90 to 990, with a data strip and fiducial marks."""
    scan = np.full((1100, 1100), 14, np.uint8)
    scan[90:990, 120:1020] = Sheet("none", "photo", width=2000, ink=0.5).scan()[300:1200, 500:1400]
    scan[200:900:100, 30:80] = scan[530:550, 120:138] = 240
    return np.pad(scan, ((0, 30), (0, 30)), constant_values=255)


def test_on_film_it_is_the_picture(tmp_path):
    left, bottom, right, top = found(tmp_path / "a.tif", film())[0].bounds
    assert np.abs(np.array([left - 138, -top - 108, 1002 - right, 972 + bottom]) - 6).max() < 6


def test_a_run_finds_its_own_mask_again_and_keeps_a_drawn_one(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    image, out = write(folder / "a.tif", Sheet(legend=True).scan()), tmp_path / "out"
    points = rbnc.ControlPoints.of([(0, 0), (900, 0), (0, -700)], [(0, 0), (9, 0), (0, -7)])
    rbnc.write_gcps(points, f"{image}.points")
    rbnc.georeference_folder(folder, out, find_masks=True)
    write(image, Sheet().scan())
    rbnc.georeference_folder(folder, out, find_masks=True)
    assert Sheet().error(rbnc.read_mask(image)) < 3

    document = json.loads((file := folder / "a.tif.mask.geojson").read_text())
    ring = document["features"][0]["geometry"]["coordinates"][0]
    ring[1][0] -= 40
    file.write_text(edited := json.dumps(document))
    rbnc.georeference_folder(folder, out, find_masks=True)
    assert file.read_text() == edited


@pytest.mark.parametrize(
    "name", ["su-200k-m44-01.gif", "saxony-ak.jpg", "usgs-snoqualmie.jpg", "gaihozu-1.jpg"]
)
def test_real_frames_close_cut_ornamental_and_faint(real_data, name):
    true = np.array(json.loads((real_data / "sheets/truth.json").read_text())[name]["neatline"])
    corners = rbnc.find_mask(real_data / "sheets" / name).corners * (1, -1)
    assert np.abs(corners - true).max() < 0.003 * true.max()


def test_real_film(real_data):
    for name, truth in json.loads((real_data / "sheets/truth.json").read_text()).items():
        if "picture" in truth:
            true, mask = np.array(truth["picture"]), rbnc.find_mask(real_data / "sheets" / name)
            inwards = (mask.corners * (1, -1) - true) * np.sign(true.mean(axis=0) - true)
            assert inwards.min() > 0
            assert inwards.max() < 45
