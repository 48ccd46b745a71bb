"""Formats, names and failures: a warp gives a whole output or an error, and loses nothing."""

import shutil
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from rasters import Result, fitted, turned, warped, write
from rbnc import RbncError
from rbnc.rbnc_plugin.coordinates.crs import to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

PHOTO = np.random.default_rng(0).integers(0, 256, (3, 150, 200), dtype=np.uint8)


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "photo.tif", PHOTO)


@pytest.fixture
def model(image):
    return fitted(image, turned(20))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "options", "driver"),
    [
        ("out.png", {}, "PNG"),
        ("out.gpkg", {}, "GPKG"),
        ("out.img", {}, "HFA"),
        ("cog.tif", {"driver": "COG"}, "GTiff"),
        ("strips.tif", {"creation_options": "TILED=NO|COMPRESS=LZW"}, "GTiff"),
        ("zstd.tif", {"creation_options": {"compress": "ZSTD"}}, "GTiff"),
    ],
)
def test_other_formats_hold_the_same_picture(model, image, name, options, driver):
    usual, other = warped(model, image), warped(model, image, name, **options)
    assert other.dataset.GetDriver().ShortName == driver
    np.testing.assert_array_equal(other.planes, usual.planes)
    assert other.frame.bounds == pytest.approx(usual.frame.bounds, abs=1e-6)
    assert "32N" in other.frame.crs
    # GDAL 3.13 calls any small tiled file a COG, so look for the mark of its COG driver.
    assert (b"LAYOUT=IFDS_BEFORE_DATA" in image.with_name(name).read_bytes()) == (name == "cog.tif")


@pytest.mark.parametrize(
    ("name", "options"), [("out.jpg", None), ("out.tif", ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR"])]
)
def test_jpeg_has_three_bands_and_a_mask(model, image, name, options):
    result = warped(model, image, name, creation_options=options)
    assert result.dataset.RasterCount == 3
    assert result.shown.sum() == pytest.approx(PHOTO[0].size, rel=0.01)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.tif", {"resolution": 1e-4}, r"would have 4,7\d\d,\d{3} × 4,1\d\d,\d{3} pixels"),
        ("out.tif", {"resolution": 1e-320}, "The limit is"),
        ("out.tif", {"resolution": -2}, "above zero"),
        ("out.tif", {"extent": (0, 0, 100, 100)}, "outside the image"),
        ("out.tif", {"extent": (5, 5, 1, 1)}, "x min"),
        ("out.tif", {"resampling": "smooth"}, "bilinear"),
        ("out.tif", {"crs": "nonsense"}, "not a coordinate"),
        ("out.tif", {"creation_options": ["LZW"]}, "KEY=VALUE"),
        ("out.tif", {"creation_options": ["COMPRES=LZW"]}, "COMPRES"),
        ("out.tif", {"creation_options": ["COMPRESS=LWZ"]}, "LWZ"),
        ("out.png", {"creation_options": ["TILED=YES"]}, "TILED"),
        ("out.tif", {"creation_options": ["APPEND_SUBDATASET=YES"]}, "file of its own"),
        ("out.tif", {"driver": "ESRI Shapefile"}, "cannot write a raster"),
    ],
)
def test_bad_options_are_named(model, image, name, options, cause):
    with pytest.raises(RbncError, match=cause):
        warped(model, image, name, **options)
    assert list(image.parent.iterdir()) == [image]


def test_a_format_that_cannot_hold_the_values_is_refused(model, image):
    write(image, PHOTO.astype(np.float32))
    with pytest.raises(RbncError, match="Float32"):
        warped(model, image, "out.png")


def test_a_resized_copy_and_the_result_are_refused(model, image):
    half = write(image.with_name("half.tif"), PHOTO[:, ::2, ::2])
    with pytest.raises(RbncError, match=r"200 × 150 .* 100 × 75"):
        warped(model, half)
    upright = fitted(image, turned(0))
    assert warped(upright, image).frame.size == (200, 150)
    with pytest.raises(RbncError, match=r"200 × 150 .* 200 × 150 .*corner at 500000"):
        warped(upright, image.with_name("out.tif"), "again.tif")


def test_a_model_from_bare_arrays_checks_what_it_can(model, image):
    source, target = model.points.source, model.points.target
    assert warped(rbnc.fit(source, target), image).shown.any()
    with pytest.raises(RbncError, match="this raster covers"):
        warped(rbnc.fit(source, target), image.with_name("out.tif"), "again.tif")


def test_a_map_model_reprojects_a_raster_in_another_crs(image):
    write(image, PHOTO, geotransform=(9, 1e-5, 0, 48.7, 0, -1e-5), crs="EPSG:4326")
    source = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * 1e4 + (495_000, 5_390_000)
    frame = SourceFrame("map", to_wkt(32632))
    model = rbnc.fit(rbnc.ControlPoints.of(source, source + 50, 32632, frame=frame))
    assert warped(model, image).frame.bounds[::3] == pytest.approx((500_050, 5_394_158), abs=1)


def test_an_input_is_never_replaced(model, image):
    folder = image.parent
    (folder / "soft.tif").symlink_to(image)
    gdal.Translate(str(folder / "mosaic.vrt"), str(image))
    with zipfile.ZipFile(folder / "scans.zip", "w") as archive:
        archive.write(image, "photo.tif")
    before = contents(folder)
    for source, output in (
        (image, image),
        (image, folder / "soft.tif"),
        (folder / "soft.tif", image),
        (folder / "mosaic.vrt", image),
        (f"/vsizip/{folder}/scans.zip/photo.tif", folder / "scans.zip"),
    ):
        with pytest.raises(RbncError, match="would replace an input"):
            rbnc.warp_raster(model, source, output, driver="GTiff")
    assert contents(folder) == before


def test_accents_archives_and_geopackages(model, image):
    usual, folder = warped(model, image), image.parent / "vieille carte à l'été"
    folder.mkdir()
    with zipfile.ZipFile(folder / "scans é.zip", "w") as archive:
        archive.write(image, "a b/ö.tif")
    options = ["RASTER_TABLE=scan", "TILE_FORMAT=PNG"]
    package = write(
        folder / "ü.gpkg", PHOTO, geotransform=(0, 1, 0, 0, 0, -1), driver="GPKG", options=options
    )
    for source in (
        shutil.copy(image, folder / "plan nº 1.tif"),
        f"/vsizip/{folder}/scans é.zip/a b/ö.tif",
        f"GPKG:{package}:scan",
    ):
        rbnc.warp_raster(model, source, folder / "résultat 地図.tif")
        np.testing.assert_array_equal(Result(folder / "résultat 地図.tif").planes, usual.planes)
    with pytest.raises(RbncError, match="would replace an input"):
        rbnc.warp_raster(model, f"GPKG:{package}:scan", package)


def test_an_older_outputs_overviews_and_statistics_go(model, image):
    older = warped(model, image)
    older.dataset.BuildOverviews("AVERAGE", [2])
    older.band.ComputeStatistics(False)
    del older
    assert len(contents(image.parent)) == 4
    assert warped(model, image, resolution=5).band.GetOverviewCount() == 0
    assert sorted(contents(image.parent)) == ["out.tif", "photo.tif"]


@pytest.mark.parametrize(("name", "moment"), [("out.tif", 0.3), ("out.png", 0.3), ("out.png", 0.8)])
def test_cancelling_keeps_the_older_output(model, image, name, moment):
    warped(model, image, name)
    before, seen = contents(image.parent), [0]
    feedback = rbnc.Feedback(progress=seen.append, cancelled=lambda: seen[-1] > moment)
    with pytest.raises(rbnc.Cancelled):
        warped(model, image, name, resolution=0.4, feedback=feedback)
    assert seen == sorted(seen)
    assert seen[-1] < 1
    assert contents(image.parent) == before


@pytest.mark.parametrize("driver", ["GTiff", "PNG", "JPEG"])
def test_a_truncated_source_keeps_the_older_output(model, image, driver):
    warped(model, image)
    write(image, PHOTO, driver=driver)
    image.write_bytes(image.read_bytes()[: image.stat().st_size // 2])
    before = contents(image.parent)
    with pytest.raises(RbncError, match="Cannot read"):
        warped(model, image)
    assert contents(image.parent) == before


@pytest.mark.parametrize("share", [0.5, 0.99])
@pytest.mark.parametrize("compression", ["DEFLATE", "NONE"])
def test_a_full_disk_keeps_the_older_output(model, image, share, compression):
    resource, options = pytest.importorskip("resource"), {"COMPRESS": compression}
    warped(model, image, creation_options=options)
    before, limits = contents(image.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(before["out.tif"])), limits[1]))
    try:
        with pytest.raises(RbncError, match=r"larger than this disk allows.*out\.tif"):
            warped(model, image, creation_options=options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(image.parent) == before


def test_an_output_beyond_four_gigabytes_is_a_bigtiff(model, image):
    output = image.with_name("big.tif")
    rbnc.warp_raster(model, image, output, extent=(450_000, 5_360_000, 530_000, 5_420_000))
    assert output.read_bytes()[:4] == b"II+\0"
    dataset = open_raster(output)
    assert (dataset.RasterXSize, dataset.RasterYSize) == (40_000, 30_000)
    alpha = dataset.GetRasterBand(4).ReadAsArray(24_900, 9_800, 500, 500)
    assert (alpha > 0).sum() == pytest.approx(PHOTO[0].size, rel=0.01)


def test_two_warps_at_once_leave_gdal_as_found(model, image):
    def state():
        option = gdal.GetConfigOption("GDAL_TIFF_INTERNAL_MASK")
        return gdal.GetUseExceptions(), gdal.GetCacheMax(), option, gdal.ReadDir("/vsimem") or []

    before, alone = state(), warped(model, image).planes
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda index: warped(model, image, f"{index}.tif"), range(4)):
            np.testing.assert_array_equal(result.planes, alone)
    assert state() == before


def test_an_exif_rotation_is_read_as_qgis_shows_it(run, model, image):
    from qgis.core import QgsRasterLayer

    def on_its_side(dataset):
        dataset.SetMetadataItem("EXIF_Orientation", "6")

    photo = write(image.with_name("turned.jpg"), PHOTO, driver="JPEG", edit=on_its_side)
    assert open_raster(photo).GetMetadataItem("EXIF_Orientation") == "6"
    layer = QgsRasterLayer(str(photo))
    shown = layer.dataProvider().block(1, layer.extent(), layer.width(), layer.height())
    shown = np.frombuffer(bytes(shown.data()), np.uint8).reshape(layer.height(), layer.width())
    fitted(photo, turned(0)).save(image.with_name("model.json"))
    output = str(image.with_name("out.tif"))
    run("warpraster", INPUT=layer, MODEL=str(image.with_name("model.json")), OUTPUT=output)
    result = Result(output)
    np.testing.assert_array_equal(result.planes[0], shown)
    assert result.dataset.GetMetadataItem("EXIF_Orientation") is None
