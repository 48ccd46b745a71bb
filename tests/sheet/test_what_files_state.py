"""What an image's file says of itself: a neatline, or a chart's outline and datum shift."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from rasters import Result, fitted, write


def test_a_geopdf_is_cut_to_its_neatline(tmp_path):
    if not (driver := gdal.GetDriverByName("PDF")) or not driver.GetMetadataItem("DCAP_OPEN"):
        pytest.skip("this GDAL reads no PDF")
    place = {"geotransform": (500_000, 10, 0, 5_400_000, 0, -10), "crs": "EPSG:32632"}
    scan = write(tmp_path / "a.tif", np.full((3, 100, 200), 200, np.uint8), **place)
    ring = "500500 5399800,501500 5399800,501500 5399200,500500 5399200,500500 5399800"
    options = [f"NEATLINE=POLYGON(({ring}))", "DPI=72"]
    gdal.Translate(pdf := str(tmp_path / "a.pdf"), str(scan), creationOptions=options)
    rbnc.mosaic([pdf], tmp_path / "mosaic.tif")
    model = fitted(pdf, lambda xy: xy + 100, nodes=3)
    rbnc.warp_raster(model, pdf, tmp_path / "cut.tif")
    rbnc.warp_raster(model, pdf, tmp_path / "whole.tif", mask=False)
    kept = [Result(tmp_path / f"{name}.tif").shown.sum() for name in ("mosaic", "cut", "whole")]
    assert kept == pytest.approx([6000, 6000, 20000], rel=0.03)


def chart(path, shift):
    """A KAP of 200 × 100 pixels and 0.02° by 0.01°, whose outline leaves a tenth on each side."""
    lines = [
        "! GDAL knows a chart by its first 1,000 bytes.",
        *["!" + " " * 70] * 4,
        "VER/2.0",
        "BSB/NA=Test,NU=1,RA=200,100,DU=254",
        "KNP/SC=10000,GD=UNKNOWN,PR=MERCATOR,PP=0.0",
    ]
    for number, (x, y) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1)], 1):
        lines.append(f"REF/{number},{200 * x},{100 * y},{1.01 - y / 100},{30 + x / 50}")
        lines.append(f"PLY/{number},{1.009 - y * 0.008},{30.002 + x * 0.016}")
    lines += [f"DTM/{shift}", "IFM/1", "RGB/1,200,200,200"]
    # Each row is its number, a run of 200 pixels of the colour 1, and a zero.
    rows = b"".join(bytes([row, 0b11000001, 199 - 128, 0]) for row in range(1, 101))
    path.write_bytes("\r\n".join([*lines, ""]).encode() + b"\x1a\x00\x01" + rows)
    return path


@pytest.mark.parametrize("shift", ["0.0,0.0", "2.5,-2.5"])
def test_a_chart_has_its_outline_and_its_datum_shift(tmp_path, shift):
    kap = chart(tmp_path / "a.kap", shift)
    north, east = np.array(shift.split(","), float) / 3600
    [found] = rbnc.mosaic([kap], tmp_path / "out.tif", crs=4326)
    expected = 30.002 + east, 1.001 + north, 30.018 + east, 1.009 + north
    assert found.outline.bounds == pytest.approx(expected, abs=2e-5)
