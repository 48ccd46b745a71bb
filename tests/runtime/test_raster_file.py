"""A raster opens as its layer shows it."""

import pickle

import numpy as np
import pytest
from rasters import write
from rbnc.rbnc_plugin.coordinates.crs import same_crs, to_wkt
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.runtime.raster_file import name_of, open_raster, raster_files
from rbnc.rbnc_plugin.runtime.raster_names import raster_name

GEOTRANSFORM = (500_000, 2, 0, 5_400_000, 0, -2)
NAN = float("nan")


def test_open_options_reach_gdal(tmp_path):
    path = write(tmp_path / "a|b.tif", np.ones((4, 5), np.uint8), geotransform=GEOTRANSFORM)
    assert raster_frame(open_raster(path)).kind == "map"
    assert raster_frame(open_raster(f"{path}|option:GEOREF_SOURCES=NONE")).kind == "pixel"


def test_an_assigned_crs_travels_with_the_name_and_leaves_the_file_alone(tmp_path):
    planes = np.ones((4, 5), np.uint8)
    path = write(tmp_path / "a.tif", planes, geotransform=GEOTRANSFORM, crs="EPSG:32632")
    before, name = path.read_bytes(), raster_name(path)
    name.crs = to_wkt(23032)
    dataset = open_raster(pickle.loads(pickle.dumps(name)))
    assert same_crs(raster_frame(dataset).crs, name.crs)
    assert (name_of(dataset), raster_files(dataset)) == (str(path), [str(path)])
    name.crs = ""
    assert raster_frame(open_raster(name)).crs is None
    del dataset
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    "ranges",
    [[], [(7, 7)], [(3, 3), (7, 7)], [(3, 3), (10, 20)], [(NAN, 5)], [(NAN, NAN), (7, 7)]],
)
def test_nodata_values_hide_their_pixels_and_change_no_other(tmp_path, dtype, ranges):
    values = np.arange(-40, 80).reshape(10, 12).astype(dtype)
    if values.dtype.kind == "f":
        values[[0, -1]] *= np.pi * 10.0 ** np.arange(-6, 6)
    path = write(tmp_path / "a.tif", values, edit=lambda d: d.GetRasterBand(1).SetNoDataValue(3))
    name = raster_name(path)
    name.nodata = (ranges,)
    hidden = np.zeros(values.shape, bool)
    for low, high in ranges:
        hidden |= ~(values < low) & (values <= high)
    dataset = open_raster(name)
    band = dataset.GetRasterBand(1)
    assert np.array_equal(band.GetMaskBand().ReadAsArray() == 0, hidden)
    assert np.array_equal(band.ReadAsArray()[~hidden], values[~hidden])
