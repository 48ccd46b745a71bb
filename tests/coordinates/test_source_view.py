"""A layer's coordinates reach the source frame by the frame's rules."""

import numpy as np
import pytest
from osgeo import gdal
from rbnc.rbnc_plugin.base.feedback import Feedback
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.coordinates.source_view import layer_view, shown_view

SWISS, LONLAT = to_wkt(2056), to_wkt(4326)
SOURCE = np.array([[30.5, -40.5], [150.5, -60.5], [100.5, -170.5]])


def embedded_frame(count):
    corners = [[0, 0], [200, 0], [200, 200], [0, 200]]
    pixels = np.vstack([corners, np.random.default_rng(0).uniform(0, 200, (count - 4, 2))])
    x, y = pixels.T
    gcps = np.column_stack([x, y, 2.6e6 + 10 * x + 0.01 * y**2, 1.2e6 - 10 * y + 0.004 * x * y])
    return SourceFrame("pixel", size=(200, 200), view_gcps=gcps, view_crs=SWISS)


def test_a_pixel_frame_ignores_the_label_and_says_so():
    log = []
    view = layer_view(SourceFrame("pixel"), LONLAT, SOURCE, Feedback(info=log.append))
    assert np.array_equal(view.to_source(SOURCE), SOURCE)
    assert "WGS 84" in log[0]


def test_a_map_frame_reprojects_unless_the_label_is_undefined():
    frame, bern = SourceFrame("map", SWISS), np.array([[7.438632, 46.951083]])
    view = layer_view(frame, LONLAT, bern)
    assert view.to_source(bern) == pytest.approx(np.array([[2.6e6, 1.2e6]]), abs=2)
    assert view.from_source(view.to_source(bern)) == pytest.approx(bern, abs=1e-7)
    undefined = to_wkt('LOCAL_CS["Undefined Cartesian SRS",UNIT["metre",1]]')
    assert np.array_equal(layer_view(frame, undefined, bern).to_source(bern), bern)


@pytest.mark.parametrize("count", [4, 12])
def test_the_warped_view_is_the_one_that_gdal_draws(count):
    frame = embedded_frame(count)
    raster = gdal.GetDriverByName("MEM").Create("", 200, 200, 1, gdal.GDT_Float32)
    raster.WriteArray(np.tile(np.arange(200) + 0.5, (200, 1)))
    raster.SetGCPs([gdal.GCP(x, y, 0, p, q) for p, q, x, y in frame.view_gcps.tolist()], SWISS)
    drawn = gdal.AutoCreateWarpedVRT(raster, None, None, gdal.GRA_Bilinear, 0)
    shown = np.array([gdal.ApplyGeoTransform(drawn.GetGeoTransform(), 80.5, 90.5)])
    source = layer_view(frame, SWISS, shown).to_source(shown)
    assert source[0, 0] == pytest.approx(drawn.ReadAsArray()[90, 80], abs=0.02)
    assert shown_view(frame).from_source(source) == pytest.approx(shown, abs=1e-3)


def test_positions_tell_the_warped_view_from_pixels_whatever_the_label():
    frame = embedded_frame(12)
    shown = shown_view(frame).from_source(SOURCE)
    lonlat = reprojection(SWISS, LONLAT)(shown)
    for crs, xy in ((SWISS, shown), (None, shown), (LONLAT, lonlat), (SWISS, SOURCE)):
        assert layer_view(frame, crs, xy).to_source(xy) == pytest.approx(SOURCE, abs=1e-3)
