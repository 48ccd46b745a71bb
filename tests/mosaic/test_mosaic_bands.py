"""Sheets whose bands differ."""

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along, flat, joined, sheet
from osgeo import gdal


def palette(*colours):
    table = gdal.ColorTable()
    for value, colour in enumerate(colours):
        table.SetColorEntry(value, colour)
    return lambda dataset: dataset.GetRasterBand(1).SetColorTable(table)


def nodata(value):
    return lambda dataset: dataset.GetRasterBand(1).SetNoDataValue(value)


def middles(result, count):
    return result.at([ORIGIN + np.array([50 + 100 * n, -40]) for n in range(count)]).tolist()


def test_grey_palette_rgb_alpha_and_other_depths_become_one_picture(tmp_path):
    def rgba(planes):
        return np.stack([flat(value)(planes) for value in (1, 2, 3, 128)])

    kinds = [
        {"paint": flat(70)},
        {"paint": flat(1), "edit": palette((0, 0, 0), (200, 10, 20))},
        {"paint": rgba, "options": ["PHOTOMETRIC=RGB", "ALPHA=YES"]},
        {"paint": flat(257 * 90, np.uint16)},
        {"paint": flat(1), "options": ["NBITS=1"]},
    ]
    result = joined([sheet(tmp_path / f"{n}.tif", 100 * n, **kind) for n, kind in enumerate(kinds)])
    assert result.band.GetColorInterpretation() == gdal.GCI_RedBand
    assert middles(result, 5) == [
        [70, 70, 70, 255],
        [200, 10, 20, 255],
        [1, 2, 3, 128],
        [90, 90, 90, 255],
        [255, 255, 255, 255],
    ]


def test_one_palette_is_kept_but_two_or_a_blend_become_colours(tmp_path):
    red, blue = (palette((0, 0, 0), colour) for colour in ((255, 0, 0), (0, 0, 255)))
    a, b, c = (
        sheet(tmp_path / f"{name}.tif", x, paint=flat(1), edit=edit)
        for name, x, edit in (("a", 0, red), ("b", 100, red), ("c", 100, blue))
    )
    kept = joined([a, b], "kept.tif")
    assert kept.band.GetColorTable().GetColorEntry(1) == (255, 0, 0, 255)
    assert middles(kept, 2) == [[1], [1]]
    assert middles(joined([a, c]), 2) == [[255, 0, 0, 255], [0, 0, 255, 255]]
    assert middles(joined([a, b], blend=4), 1) == [[255, 0, 0, 255]]


def test_classes_are_never_blended(tmp_path):
    sheets = [sheet(tmp_path / f"{x}.tif", x, paint=flat(v)) for x, v in ((0, 1), (60, 9))]
    warnings = []
    result = joined(sheets, blend=20, feedback=rbnc.Feedback(warn=warnings.append))
    assert set(np.unique(result.planes[0])) == {1, 9} and "hold classes" in warnings[0]


def test_a_neighbour_fills_a_hole_and_nodata_values_may_differ(tmp_path):
    def holed(planes):
        heights = flat(-5, np.int16)(planes)
        heights[40:60, 20:30] = heights[40:60, 72:82] = -9999
        return heights

    west = sheet(tmp_path / "w.tif", 0, paint=holed, edit=nodata(-9999))
    east = sheet(tmp_path / "e.tif", 60, paint=flat(0.5, np.float32), edit=nodata(-5))
    result = joined([west, east])
    assert np.isnan(result.band.GetNoDataValue())
    assert along(result, [5, 15, 65, 75, 150]) == pytest.approx(
        [-5, np.nan, 0.5, -5, 0.5], nan_ok=True
    )
    same = sheet(tmp_path / "s.tif", 60, paint=flat(7, np.int16), edit=nodata(-9999))
    result = joined([west, same], "same.tif")
    assert result.band.GetNoDataValue() == -9999
    assert along(result, [5, 15, 65, 75]) == [-5, -9999, 7, -5]


def test_heights_and_a_photo_cannot_share_a_raster(tmp_path):
    sheets = [sheet(tmp_path / "a.tif", 0), sheet(tmp_path / "b.tif", 100, paint=flat(1, "f4"))]
    with pytest.raises(rbnc.RbncError, match=r"a.tif has 3 band\(s\) of Byte.*b.tif has 1 band"):
        joined(sheets)
