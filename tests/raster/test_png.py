"""Our PNG encoder's files, as GDAL reads them, beside what GDAL's own encoder makes."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from osgeo import gdal
from rasters import write
from rbnc.rbnc_plugin.raster.png import TILE, tiles_in

SHAPES = st.tuples(st.sampled_from([2, 4]), st.integers(1, 9), st.integers(1, 9))


@given(arrays(np.uint8, SHAPES))
def test_any_pixels_come_back_from_a_tile(planes):
    planes[-1, 0, 0] |= 1
    ((_, _, picture),) = tiles_in(planes)
    gdal.FileFromMemBuffer("/vsimem/tile.png", picture)
    tile = gdal.Open("/vsimem/tile.png").ReadAsArray()
    gdal.Unlink("/vsimem/tile.png")
    assert tile.shape[1:] == (TILE, TILE) and tile.sum() == planes.sum()
    np.testing.assert_array_equal(tile[:, : planes.shape[1], : planes.shape[2]], planes)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("ending", ["png", "gpkg", "mbtiles"])
def test_it_holds_what_gdal_would_write(tmp_path, ending, bands):
    noise = np.random.default_rng(0).integers(0, 256, (bands, 700, 1100), np.uint8)
    source = np.array([(0, 0), (1100, 0), (0, -700)], float)
    model = rbnc.fit(source, source @ [[9, 2], [-2, 9]] + (500_000, 5_000_000), 32632)
    image, results = write(tmp_path / "scan.tif", noise), []
    for name, options in ("ours", None), ("gdal", "ZLEVEL=1"):
        rbnc.warp_raster(model, image, tmp_path / f"{name}.{ending}", creation_options=options)
        results.append(gdal.Open(str(tmp_path / f"{name}.{ending}")))
    ours, theirs = results
    assert ours.GetGeoTransform() == pytest.approx(theirs.GetGeoTransform())
    assert ours.GetSpatialRef().IsSame(theirs.GetSpatialRef())
    np.testing.assert_array_equal(ours.ReadAsArray(), theirs.ReadAsArray())
