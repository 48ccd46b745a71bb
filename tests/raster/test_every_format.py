"""Each kind of source in each format looks the same, or is refused."""

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along, joined, sheet
from osgeo import gdal
from rasters import fitted, write

RGB = ["PHOTOMETRIC=RGB"]


def halves(*pairs, dtype=np.uint8):
    """A band for each pair of values, left and right."""
    return np.array(pairs, dtype)[:, None].repeat(32, axis=2).repeat(64, axis=1)


def red_and_blue(dataset):
    table = gdal.ColorTable()
    table.SetColorEntry(0, (200, 0, 0, 255))
    table.SetColorEntry(1, (0, 0, 200, 255))
    dataset.GetRasterBand(1).SetColorTable(table)


COLOURS = [[200, 100, 0], [0, 100, 200]]
# The planes, how they are saved, and the colours of the two halves.
SOURCES = {
    "grey": (halves((50, 200)), {}, [[50] * 3, [200] * 3]),
    "1-bit": (halves((0, 1)), {"options": ["NBITS=1"]}, [[0] * 3, [255] * 3]),
    "4-bit": (halves((3, 15)), {"options": ["NBITS=4"]}, [[51] * 3, [255] * 3]),
    "palette": (halves((0, 1)), {"edit": red_and_blue}, [[200, 0, 0], [0, 0, 200]]),
    "RGB": (halves(*zip(*COLOURS)), {"options": RGB}, COLOURS),
    "16-bit RGB": (halves(*zip(*COLOURS), dtype=np.uint16) * 257, {"options": RGB}, COLOURS),
    "infrared": (halves(*zip(*COLOURS), (0, 9)), {"options": [*RGB, "ALPHA=NO"]}, COLOURS),
}
ALWAYS = {"grey", "1-bit", "4-bit", "palette", "RGB"}


def look(path):
    """Red, green, blue and alpha in the middle of each half."""
    dataset = gdal.Open(str(path))
    bands = [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]
    values = np.array([band.ReadAsArray()[32, [16, 48]] for band in bands]).T
    if table := bands[0].GetColorTable():
        return np.array([table.GetColorEntry(int(value)) for value in values[:, 0]])
    bits = bands[0].GetMetadataItem("NBITS", "IMAGE_STRUCTURE") or 8 * values.itemsize
    values = values / (2 ** int(bits) - 1) * 255
    has_alpha = bands[-1].GetColorInterpretation() == gdal.GCI_AlphaBand
    colours = values[:, :3] if len(bands) >= 3 else values[:, :1].repeat(3, axis=1)
    return np.column_stack([colours, values[:, -1] if has_alpha else [255, 255]])


@pytest.mark.parametrize("ending", ["tif", "cog.tif", "png", "jpg", "webp", "gpkg", "jp2", "vrt"])
@pytest.mark.parametrize("kind", SOURCES)
def test_the_picture_is_the_same_or_refused(tmp_path, kind, ending):
    if not gdal.GetDriverByName({"webp": "WEBP", "jp2": "JP2OpenJPEG"}.get(ending, "GTiff")):
        pytest.skip("this GDAL lacks the driver")
    planes, options, colours = SOURCES[kind]
    image = write(tmp_path / "scan.tif", planes, **options)
    model = fitted(image, lambda xy: xy + ORIGIN, nodes=2, geometry="affine")
    try:
        rbnc.warp_raster(model, image, output := tmp_path / f"out.{ending}")
    except rbnc.RbncError as error:
        assert kind not in ALWAYS and not ending.endswith("tif"), error
        assert not output.exists()
        return
    assert look(output) == pytest.approx(np.column_stack([colours, [255, 255]]), abs=4)


def test_heights_of_8_and_16_bits_keep_their_values_in_a_mosaic(tmp_path):
    def heights(start, dtype):
        return lambda planes: (start + planes[0] // 2 + planes[1] // 2 - 110).astype(dtype)

    low = sheet(tmp_path / "a.tif", 0, paint=heights(0, np.uint8))
    high = sheet(tmp_path / "b.tif", 100, paint=lambda planes: planes[0].astype(np.uint16) + 400)
    first, second = along(joined([low, high]), [50, 150])
    assert first < 130 and 510 <= second <= 630


def test_tiles_of_the_moon_are_refused_in_plain_words(tmp_path):
    image = write(tmp_path / "scan.tif", halves((50, 200)))
    model = fitted(image, lambda xy: xy / 100, "+proj=longlat +R=1737400", nodes=2)
    with pytest.raises(rbnc.RbncError, match=r"^A web map needs a place on the Earth[^{]*$"):
        rbnc.warp_raster(model, image, tmp_path / "out.mbtiles")
