"""The formats of other programs."""

import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
import rbnc
from gcp_samples import (
    LONLAT,
    OZI_DEGREES,
    OZI_GRID,
    PIXELS,
    SOURCE,
    TARGET,
    TEXTS,
    annotation,
    arcgis_xml,
    image,
    lines,
    listening,
    ozi_text,
    points_text,
    saved,
)
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.gcps.layers import pair_by_id


def assert_crs(points, code):
    """By what it does, since several formats give no name."""
    moved = reprojection(points.crs, to_wkt(code))(points.target)
    assert_allclose(moved, points.target, rtol=1e-10)


@pytest.mark.parametrize("with_image", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_each_format_gives_the_same_points(tmp_path, name, with_image):
    text, target, code = TEXTS[name]
    source = image(tmp_path / "scans" / "sheet.tif") if with_image else None
    points = rbnc.read_gcps(saved(tmp_path / name, text.replace("\n", "\r\n")), source)
    assert_array_equal(points.source, SOURCE)
    assert_allclose(points.target, target, rtol=1e-15)
    if code:
        assert_crs(points, code)
    else:
        assert points.crs is None


@pytest.mark.parametrize("name, driver", [("a.tif", "GTiff"), ("a.vrt", "VRT"), ("ä b.png", "PNG")])
def test_embedded_points(tmp_path, name, driver):
    points = rbnc.read_gcps(image(tmp_path / name, gcps=True, driver=driver))
    assert_array_equal(np.hstack([points.source, points.target]), np.hstack([SOURCE, TARGET]))
    assert (points.frame.kind, points.frame.size) == ("pixel", (400, 300))
    assert_crs(points, 25832)


def test_a_raster_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(image(tmp_path / "a.tif", gcps=True), "a.tif")
    assert_array_equal(rbnc.read_gcps(f"/vsizip/{tmp_path}/a.zip/a.tif").source, SOURCE)


@pytest.mark.parametrize("name", ["sheet.tif.points", "sheet.points"])
def test_a_sidecar_goes_before_embedded_points(tmp_path, name):
    saved(tmp_path / name, points_text(target=TARGET + 5))
    assert_array_equal(rbnc.read_gcps(image(tmp_path / "sheet.tif", gcps=True)).target, TARGET + 5)


def test_a_raster_without_points(tmp_path):
    saved(tmp_path / "sheet.tab", "!table\nDefinition Table\n Type NATIVE\n")
    with pytest.raises(rbnc.RbncError, match="has no control points"):
        rbnc.read_gcps(image(tmp_path / "sheet.tif"))


def test_a_tab_that_gdal_takes_for_a_geotransform(tmp_path):
    sheet = image(tmp_path / "sheet.tif")
    saved(tmp_path / "sheet.tab", TEXTS["mapinfo.tab"][0])
    points = rbnc.read_gcps(sheet)
    assert_allclose(points.frame.to_pixels(points.source), PIXELS, atol=1e-6)
    assert points.ids[0] == "Pt 1"


def test_a_projected_tab_with_points_in_degrees(tmp_path):
    text = TEXTS["mapinfo.tab"][0].replace('Units "m"', 'Units "degree"')
    assert rbnc.read_gcps(saved(tmp_path / "a.tab", text)).crs.startswith("GEOGCRS")


def test_ozi_excluded_points_and_hemispheres(tmp_path):
    rows = OZI_DEGREES.replace(",in,", ",ex,", 2).replace(",N,7,", ",S,7,").replace(",E,", ",W,")
    saved(tmp_path / "sheet.map", ozi_text(rows).replace("Sheet", "Сычев"), "cp1251")
    points = rbnc.read_gcps(image(tmp_path / "sheet.tif"))
    assert points.enabled.tolist() == [False, False, True, True, True]
    assert_allclose(points.target, -LONLAT)


def test_ozi_degrees_beside_grid_points_are_projected(tmp_path):
    points = rbnc.read_gcps(saved(tmp_path / "a.map", ozi_text(OZI_DEGREES + OZI_GRID)))
    projected = reprojection(to_wkt(4326), to_wkt(32632))(LONLAT)
    assert_allclose(points.target, np.vstack([projected, TARGET]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["degrees.map", "envi.pts"])
def test_an_unknown_datum_is_asked_for(tmp_path, name):
    path = saved(tmp_path / name, TEXTS[name][0].replace("WGS", "Atlantis"))
    with pytest.raises(rbnc.RbncError, match=r"not known.*crs="):
        rbnc.read_gcps(path)
    assert rbnc.read_gcps(path, crs=4314).crs == to_wkt(4314)


def test_an_ozi_file_without_a_datum_does_not_crash_gdal(tmp_path):
    text = ozi_text(OZI_GRID).replace("WGS 84,WGS 84,0,0", "")
    with pytest.raises(rbnc.RbncError, match=r"no datum.*crs="):
        rbnc.read_gcps(saved(tmp_path / "a.map", text))


def test_envi_image_to_image(tmp_path):
    text = "; ENVI Registration GCP File\n; Base Image (x,y), Warp Image (x,y)\n11 21 31 41\n"
    points = rbnc.read_gcps(saved(tmp_path / "a.pts", text))
    assert (points.source.tolist(), points.target.tolist()) == ([[30, -40]], [[10, -20]])


def test_arcgis_inches_take_the_images_dpi(tmp_path):
    links = saved(tmp_path / "a.tif.aux.xml", arcgis_xml((SOURCE + np.array([0, 300])) / 50))
    with pytest.raises(rbnc.RbncError, match="Give the image"):
        rbnc.read_gcps(links)
    dpi = {f"TIFFTAG_{axis}RESOLUTION": "50" for axis in "XY"}
    scan = image(tmp_path / "b.tif", TIFFTAG_RESOLUTIONUNIT="2", **dpi)
    assert_allclose(rbnc.read_gcps(links, scan).source, SOURCE)
    photo = image(tmp_path / "c.png", driver="PNG")
    links.rename(tmp_path / "c.png.aux.xml")
    with pytest.raises(rbnc.RbncError, match="dots per inch"):
        rbnc.read_gcps(photo)
    assert_allclose(rbnc.read_gcps(photo, pixels_per_unit=50).source, SOURCE)


def test_one_map_of_several_is_picked(tmp_path):
    page = {"items": [annotation("north"), annotation("south", count=3)]}
    path = saved(tmp_path / "manifest.json", json.dumps({"items": [{"annotations": [page]}]}))
    for pick in (None, 0, 3, "west"):
        with pytest.raises(rbnc.RbncError, match=r"2 maps \(1: north; 2: south\).*pick="):
            rbnc.read_gcps(path, pick=pick)
    assert [len(rbnc.read_gcps(path, pick=pick)) for pick in (1, "2", "South")] == [5, 3, 3]


def test_one_image_of_several_is_picked_or_told_by_the_source(tmp_path):
    path = saved(tmp_path / "gcp_list.txt", TEXTS["gcp_list.txt"][0].replace("sheet", "other", 2))
    with pytest.raises(rbnc.RbncError, match="2 images"):
        rbnc.read_gcps(path)
    assert rbnc.read_gcps(path, pick="other.tif").ids == ("g1", "g2")
    assert rbnc.read_gcps(path, image(tmp_path / "sheet.tif")).ids == ("g3", "g4", "g5")


def test_a_list_for_another_image_is_not_taken_for_this_one(tmp_path):
    path = saved(tmp_path / "gcp_list.txt", TEXTS["gcp_list.txt"][0])
    with pytest.raises(rbnc.RbncError, match=r"sheet\.tif.*pick="):
        rbnc.read_gcps(path, image(tmp_path / "other.tif"))


@pytest.mark.parametrize("name, driver", [("a.xlsx", "XLSX"), ("a.ods", "ODS")])
def test_spreadsheets(tmp_path, name, driver):
    book = ogr.GetDriverByName(driver).CreateDataSource(str(tmp_path / name))
    book.CreateLayer("Read me").CreateField(ogr.FieldDefn("Surveyed in 1998"))
    for title, shift in (("First", 0), ("Second", 1 / 3)):
        sheet = book.CreateLayer(title)
        for heading in ("Column", "Row", "Easting", "Northing"):
            sheet.CreateField(ogr.FieldDefn(heading, ogr.OFTReal))
        for values in np.hstack([PIXELS, TARGET + shift]).tolist():
            row = ogr.Feature(sheet.GetLayerDefn())
            for place, value in enumerate(values):
                row.SetField(place, value)
            sheet.CreateFeature(row)
    del book
    with pytest.raises(rbnc.RbncError, match="2 sheets"):
        rbnc.read_gcps(tmp_path / name)
    points = rbnc.read_gcps(tmp_path / name, pick="Second")
    assert_array_equal(points.source, SOURCE)
    assert_allclose(points.target, TARGET + 1 / 3, atol=1e-6, rtol=0)
    assert gdal.GetConfigOption(f"OGR_{driver}_HEADERS") is None


def layer_file(path, template, source=SOURCE):
    table = saved(path.with_suffix(".csv"), "WKT,id,source_x,source_y\n" + lines(template, source))
    gdal.VectorTranslate(str(path), str(table), dstSRS="EPSG:25832", reproject=False)
    return path


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
@pytest.mark.parametrize(
    "template",
    [
        "POINT ({east} {north}),P{n},{x},{y}",
        '"MULTILINESTRING (({x} {y},0 0,{east} {north}))",P{n},,',
    ],
)
def test_point_layers_and_link_lines(tmp_path, name, template):
    points = rbnc.read_gcps(layer_file(tmp_path / name, template), image(tmp_path / "a.tif"))
    assert_array_equal(np.hstack([points.source, points.target]), np.hstack([SOURCE, TARGET]))
    assert points.ids[4] == "P5"
    assert_crs(points, 25832)


def test_link_starts_are_reprojected_to_a_georeferenced_source(tmp_path):
    links = layer_file(tmp_path / "a.gpkg", '"LINESTRING ({x} {y},{east} {north})",,,', TARGET - 5)
    gdal.VectorTranslate(str(tmp_path / "b.gpkg"), str(links), dstSRS="EPSG:3857")
    assert_allclose(
        rbnc.read_gcps(tmp_path / "b.gpkg", links).source, TARGET - 5, atol=1e-3, rtol=0
    )


def test_two_sets_of_points_pair_by_id():
    log, feedback = listening()
    points = pair_by_id([5.0, 4, 3, 2, 9], SOURCE[::-1], "12345", TARGET, feedback=feedback)
    assert_array_equal(np.hstack([points.source, points.target]), np.hstack([SOURCE, TARGET])[1:])
    assert log[0].endswith("1, 9.")
    for ids, cause in (("11345", "have the id '1'"), ("abcde", "in common"), ([None] * 5, "no id")):
        with pytest.raises(rbnc.RbncError, match=cause):
            pair_by_id(ids, SOURCE, "12345", TARGET)


def test_real_specimens(real_data, tmp_path):
    folder = real_data / "formats"
    with open(folder / "SOURCES.tsv", encoding="utf-8") as table:
        specimens = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    y_runs_up = "qgis3-georeferenced-source.txt", "qgis3-vector.points", "mapanalyst-style-list.txt"
    assert specimens
    for specimen in specimens:
        name, options = specimen["file"], {}
        path = folder / name
        count, y_sign = int(specimen["enabled_points"]), 1 if name in y_runs_up else -1
        if name in ("iiif-annotation-page.json", "odm-gcp-list.txt"):
            options, count = {"pick": 1}, 1 if "odm" in name else count
        elif name.endswith(".aux.xml"):
            scan = image(tmp_path / "scan.tif", (900, 1200))
            options = {"source": scan, "pixels_per_unit": 30}
            specimen.update(first_pixel=56.5, first_line=1200 - 114.7)
        if name.endswith(".vrt"):  # GDAL 3.3 opens it only beside its image
            path = shutil.copy(path, tmp_path)
            picture = gdal.GetDriverByName("MEM").Create("", 1024, 768, 3)
            gdal.Translate(str(tmp_path / "389225main_sw_1965_1024.jpg"), picture)
        if name == "odm-gcp-list.txt":  # whose whole numbers are the centres of pixels
            specimen.update(first_pixel=2648.5, first_line=2147.5)
        if options:
            with pytest.raises(rbnc.RbncError, match=list(options)[-1]):
                rbnc.read_gcps(path)
        points = rbnc.read_gcps(path, **options)
        first = [float(specimen[f"first_{key}"]) for key in ("pixel", "line", "map_x", "map_y")]
        assert points.enabled.sum() == count, name
        read = [*points.source[0] * (1, y_sign), *points.target[0]]
        assert_allclose(read, first, rtol=1e-12, err_msg=name)
