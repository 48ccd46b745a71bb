"""A photo's tags."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.photo_tags import PhotoTags, focal_length
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame


def photo(**tags):
    dataset = gdal.GetDriverByName("MEM").Create("", 900, 600, 1)
    dataset.SetMetadata({f"EXIF_{name}": value for name, value in tags.items()})
    return dataset


def gps_position(dataset):
    tags = PhotoTags.of(dataset)
    return tags and (tags.longitude, tags.latitude, tags.altitude)


def test_the_focal_length_is_in_pixels_of_a_resized_copy():
    assert raster_frame(photo(FocalLengthIn35mmFilm="24")).focal_length == pytest.approx(600)
    chip = {"FocalPlaneXResolution": "(2500)", "FocalPlaneResolutionUnit": "3"}
    taken = {"PixelXDimension": "9000", "PixelYDimension": "6000"}
    assert focal_length(photo(FocalLength="(50)", **chip, **taken)) == pytest.approx(1250)
    assert focal_length(photo(FocalLength="(50)", FocalLengthIn35mmFilm="0")) is None


def test_the_position_has_its_signs():
    south = {"GPSLatitude": "(33) (30) (36)", "GPSLatitudeRef": "S"}
    west = {"GPSLongitude": "(70) (15) (0)", "GPSLongitudeRef": "W"}
    below = {"GPSAltitude": "(12.5)", "GPSAltitudeRef": "0x01"}
    assert gps_position(photo(**south, **west, **below)) == pytest.approx((-70.25, -33.51, -12.5))
    assert gps_position(photo(GPSLatitude="(0) (0) (0)", GPSLongitude="(0) (0) (0)")) is None


@given(st.text("0123456789e+-.() x", max_size=30))
def test_no_text_in_a_tag_stops_a_photo_from_opening(text):
    names = "FocalLength", "FocalPlaneXResolution", "FocalPlaneResolutionUnit", "GPSLatitude"
    dataset = photo(**dict.fromkeys(names, text))
    assert focal_length(dataset) is None or focal_length(dataset) > 0
    assert gps_position(dataset) is None or gps_position(dataset)[1] > 0


def test_a_real_drones_tags(real_data):
    dataset = gdal.Open(str(real_data / "terrain/drone-0018-tags.tif"))
    assert focal_length(dataset) == pytest.approx(912, abs=1)
    assert gps_position(dataset) == pytest.approx((120.9517, 24.68028, 186.57), abs=1e-4)
