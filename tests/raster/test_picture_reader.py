"""One reader gives a raster's look to matching, to the search for a neatline and to reports."""

import numpy as np
import pytest
from osgeo import gdal
from rasters import write
from rbnc.rbnc_plugin.raster.patches import Window
from rbnc.rbnc_plugin.raster.picture_reader import PictureReader

RGB = np.array([[[10, 0, 0, 90]], [[20, 50, 0, 80]], [[30, 60, 0, 70]]], np.uint8).repeat(2, axis=1)
WHOLE = Window(0, 0, 4, 2)


def brightest(colours):
    return colours.max(axis=0)


def reader(path, planes, edit=lambda dataset: None, **options):
    return PictureReader(gdal.Open(str(write(path / "a.tif", planes, edit=edit))), **options)


def black_is_nodata(dataset):
    for number in (1, 2, 3):
        dataset.GetRasterBand(number).SetNoDataValue(0)


def test_nodata_in_one_band_spoils_a_grey_value_but_hides_no_colour(tmp_path):
    holed = reader(tmp_path, RGB, black_is_nodata)
    np.testing.assert_array_equal(holed.grey(WHOLE, brightest)[0], [30, np.nan, np.nan, 90])
    assert holed.thumbnail(9)[0, 1:3].tolist() == [[0, 50, 60, 255], [0, 0, 0, 0]]


def test_nodata_can_be_read_as_ink(tmp_path):
    inked = reader(tmp_path, RGB, black_is_nodata, nodata=False)
    assert inked.grey(WHOLE, brightest)[0].tolist() == [30, 60, 0, 90]


def test_a_palette_is_looked_up(tmp_path):
    def colour(dataset):
        table = gdal.ColorTable()
        table.SetColorEntry(0, (5, 6, 200, 255))
        table.SetColorEntry(1, (100, 7, 8, 255))
        dataset.GetRasterBand(1).SetColorTable(table)

    indexed = reader(tmp_path, np.array([[0, 0, 1, 1]] * 2, np.uint8), colour)
    assert indexed.grey(WHOLE, brightest, (2, 1)).tolist() == [[200, 100]]
    assert indexed.thumbnail(2).tolist() == [[[5, 6, 200, 255], [100, 7, 8, 255]]]


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.complex64])
def test_deeper_values_are_averaged_and_stretched(tmp_path, dtype):
    deep = reader(tmp_path, np.array([[1000, 2000, 3000, 4000]] * 2, dtype))
    assert deep.grey(WHOLE, brightest, (2, 1)).tolist() == [[1500, 3500]]
    assert deep.thumbnail(4)[0, :, 0] == pytest.approx([0, 85, 170, 255], abs=1)
