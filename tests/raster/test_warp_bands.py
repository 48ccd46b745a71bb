"""A warp keeps what a raster's values mean, and marks what lies outside the image."""

import numpy as np
import pytest
from osgeo import gdal
from rasters import fitted, turned, warped, write

RNG = np.random.default_rng(0)
ROWS, COLUMNS = 60, 80
INSIDE = np.array([[40.5, -30.5]])
HOLE = np.s_[20:41, 30:51]  # around INSIDE


def noise(bands, dtype=np.uint8, high=255):
    return RNG.integers(1, high, (bands, ROWS, COLUMNS)).astype(dtype)


def rotated(image, **options):
    model = fitted(image, turned(30))
    return model, warped(model, image, **options)


def palette(dataset, colours=((0, 0, 0), (255, 255, 255))):
    table = gdal.ColorTable()
    for index, colour in enumerate(colours):
        table.SetColorEntry(index, colour)
    dataset.GetRasterBand(1).SetColorTable(table)


def nodata(value):
    def edit(dataset):
        for number in range(dataset.RasterCount):
            dataset.GetRasterBand(number + 1).SetNoDataValue(value)

    return edit


def test_black_is_kept_and_the_outside_is_transparent(tmp_path):
    _, result = rotated(write(tmp_path / "black.tif", np.zeros((3, ROWS, COLUMNS), np.uint8)))
    assert result.dataset.GetRasterBand(4).GetColorInterpretation() == gdal.GCI_AlphaBand
    assert result.band.GetNoDataValue() is None
    assert result.shown.sum() == pytest.approx(ROWS * COLUMNS, rel=0.01)
    assert set(np.unique(result.planes[3])) == {0, 255}
    assert not result.planes[:3].any()
    assert result.dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") == "DEFLATE"
    assert result.band.GetBlockSize() == [256, 256]


@pytest.mark.parametrize("value", [-9999.0, np.nan, -3.4028234663852886e38, None])
@pytest.mark.parametrize("resampling", [None, "cubic", "average"])
def test_a_nodata_cell_does_not_bleed(tmp_path, value, resampling):
    grid = np.full((ROWS, COLUMNS), 7.5, np.float32)
    grid[30, 40] = np.nan if value is None else value
    image = write(tmp_path / "dem.tif", grid, edit=None if value is None else nodata(value))
    _, result = rotated(image, resampling=resampling, resolution=1)
    assert result.dataset.RasterCount == 1
    np.testing.assert_equal(result.band.GetNoDataValue(), np.nan if value is None else value)
    np.testing.assert_allclose(result.planes[0][result.shown], 7.5, rtol=1e-6)
    assert not result.shown[0, 0]
    if resampling != "average":
        assert 3 <= (~result.shown[70:110, 80:120]).sum() <= 5


def test_a_nodata_value_that_the_type_cannot_hold_is_ignored(tmp_path):
    _, result = rotated(write(tmp_path / "grey.tif", noise(1), edit=nodata(-9999)))
    assert result.shown.sum() == pytest.approx(ROWS * COLUMNS, rel=0.01)


def test_each_band_keeps_its_own_holes(tmp_path):
    planes = np.full((2, ROWS, COLUMNS), 5, np.int16)
    planes[1, 30, 40] = -1
    model, result = rotated(write(tmp_path / "two.tif", planes, edit=nodata(-1)), resolution=0.5)
    assert result.at(model.forward(INSIDE)).tolist() == [[5, -1]]
    assert set(np.unique(result.planes)) == {5, -1}


@pytest.mark.parametrize("resampling", [None, "cubic"])
def test_a_palette_gets_no_new_numbers(tmp_path, resampling):
    colours = [(index, 255 - index, 7) for index in range(200)]
    planes = noise(1, high=99) * 2
    image = write(tmp_path / "map.tif", planes, edit=lambda dataset: palette(dataset, colours))
    _, result = rotated(image, resampling=resampling)
    assert set(result.planes[0][result.shown]) <= set(planes.ravel())
    assert result.band.GetColorTable().GetColorEntry(9)[:3] == colours[9]
    assert result.shown.sum() == pytest.approx(ROWS * COLUMNS, rel=0.01)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["map.tif", "out.tif"]


@pytest.mark.parametrize(
    "classes",
    [
        noise(1, high=6) * 10,
        np.arange(0, 4800, 100, np.int32).reshape(6, 8).repeat(10, 0).repeat(10, 1)
        + np.arange(ROWS, dtype=np.int32)[:, None] // 2 * 10_000,
    ],
    ids=["land cover", "parcels"],
)
def test_classes_without_a_palette_get_no_new_values(tmp_path, classes):
    _, result = rotated(write(tmp_path / "classes.tif", classes))
    assert set(result.planes[0][result.shown]) <= set(classes.ravel())


def test_a_grey_scan_is_interpolated(tmp_path):
    _, result = rotated(write(tmp_path / "grey.tif", noise(1, high=120) * 2))
    assert (result.planes[0] % 2).any()


def test_a_one_bit_scan_stays_one_bit(tmp_path):
    options = ["NBITS=1", "COMPRESS=CCITTFAX4", "PHOTOMETRIC=MINISWHITE"]
    image = write(tmp_path / "fax.tif", noise(1) % 2, options=options)
    _, result = rotated(image)
    assert result.band.GetMetadataItem("NBITS", "IMAGE_STRUCTURE") == "1"
    assert result.band.GetColorTable().GetColorEntry(0)[:3] == (255, 255, 255)
    assert result.planes[0][result.shown].mean() == pytest.approx(0.5, abs=0.05)
    assert not result.shown[0, 0]


@pytest.mark.parametrize(("dtype", "solid"), [(np.uint8, 255), (np.uint16, 65535)])
def test_an_alpha_band_is_kept(tmp_path, dtype, solid):
    planes = np.full((4, ROWS, COLUMNS), 90, dtype)
    planes[3], planes[3, :10] = solid, solid // 2
    planes[:, HOLE[0], HOLE[1]] = 0
    image = write(tmp_path / "rgba.tif", planes, options=["PHOTOMETRIC=RGB", "ALPHA=YES"])
    model, result = rotated(image)
    assert result.planes.dtype == dtype
    hole, veil, plain = result.at(model.forward([*INSIDE, (40, -5), (10, -50)])).tolist()
    assert (hole[3], plain) == (0, [90, 90, 90, solid])
    assert veil == pytest.approx([90, 90, 90, solid // 2], abs=1)
    assert set(result.planes[0][result.shown]) == {90}


@pytest.mark.parametrize(("count", "dtype"), [(3, np.uint8), (5, np.int16), (1, np.float32)])
def test_a_mask_file_is_kept(tmp_path, count, dtype):
    planes, mask = (
        np.full((count, ROWS, COLUMNS), 90, dtype),
        np.full((ROWS, COLUMNS), 255, np.uint8),
    )
    planes[:, HOLE[0], HOLE[1]], mask[HOLE] = 3, 0
    image = write(tmp_path / "masked.tif", planes)
    flags = {f"INTERNAL_MASK_FLAGS_{band + 1}": "2" for band in range(count)}
    write(tmp_path / "masked.tif.msk", mask, edit=lambda dataset: dataset.SetMetadata(flags))
    _, result = rotated(image)
    assert result.shown.sum() == pytest.approx((mask > 0).sum(), rel=0.01)
    assert set(result.planes[0][result.shown]) == {90}


def test_a_hundred_bands_keep_type_names_scale_and_offset(tmp_path):
    def label(dataset):
        for index in range(100):
            band = dataset.GetRasterBand(index + 1)
            band.SetDescription(f"{400 + index} nm")
            band.SetScale(0.01 * (index + 1))
            band.SetOffset(-index)
            band.SetUnitType("W")
        # On one band only: GDAL 3.3 loses a GeoTIFF's notes beyond 32,000 bytes.
        band.SetMetadata({"wavelength": str(index), "STATISTICS_MEAN": "1"})

    planes = (
        np.ones((100, ROWS, COLUMNS), np.uint16)
        * np.arange(0, 60_000, 600, np.uint16)[:, None, None]
    )
    model, result = rotated(write(tmp_path / "cube.tif", planes, edit=label))
    assert result.planes.dtype == np.uint16
    assert result.at(model.forward(INSIDE))[0].tolist() == planes[:, 0, 0].tolist()
    band = result.dataset.GetRasterBand(100)
    assert (band.GetDescription(), band.GetScale(), band.GetOffset()) == ("499 nm", 1, -99)
    assert (band.GetUnitType(), band.GetMetadata()) == ("W", {"wavelength": "99"})
    assert result.shown.sum() == pytest.approx(ROWS * COLUMNS, rel=0.01)


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.float64, np.complex64])
def test_other_types_are_kept(tmp_path, dtype):
    model, result = rotated(write(tmp_path / "in.tif", np.full((2, ROWS, COLUMNS), 30_001, dtype)))
    assert result.planes.dtype == dtype
    assert result.at(model.forward(INSIDE)) == pytest.approx(30_001)
    assert not result.shown[0, 0]


def test_signed_bytes_keep_their_sign(tmp_path):
    ramp = np.tile(np.arange(-40, 40, dtype=np.int8), (ROWS, 1))
    old = not hasattr(gdal, "GDT_Int8")
    options = ["PIXELTYPE=SIGNEDBYTE"] * old
    image = write(tmp_path / "in.tif", ramp.view(np.uint8) if old else ramp, options=options)
    model, result = rotated(image)
    true = model.inverse(result.centres[result.shown])[:, 0] - 40.5
    assert np.abs(result.planes[0][result.shown] - true).max() < 1.01
