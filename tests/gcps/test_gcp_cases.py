"""Files that are easily misread, each through Python and through Processing."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
import rbnc
from gcp_samples import (
    LONLAT,
    OZI_DEGREES,
    PIXELS,
    SOURCE,
    TARGET,
    TEXTS,
    annotation,
    arcgis_xml,
    epsg,
    image,
    lines,
    listening,
    ozi_text,
    points_text,
    saved,
)
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from qgis.core import QgsProcessingException
from rbnc.rbnc_plugin.coordinates.crs import reprojection, same_crs, spatial_reference, to_wkt

REFUSAL = rbnc.RbncError, QgsProcessingException
HEIGHTS = np.array([250.5, np.nan, 0, -3, 1200])


@dataclass
class Routes:
    """Ways to read points, which must all agree."""

    run: object
    folder: object

    def fitted(self, **parameters):
        given = {name: value for name, value in parameters.items() if value is not None}
        self.run("fitmodel", MODEL=self.folder / "model.rbnc.json", **given)
        return rbnc.load(self.folder / "model.rbnc.json").points


@pytest.fixture(params=["python", "processing"])
def read(request, run, tmp_path):
    def through_processing(path, source=None, crs=None, pick=None):
        if source is None and path.suffix in (".tif", ".png", ".xyz"):
            path, source = None, path
        return Routes(run, tmp_path).fitted(
            GCP_FILE=path, SOURCE=source, GCP_CRS=crs and f"EPSG:{crs}", PICK=pick
        )

    return rbnc.read_gcps if request.param == "python" else through_processing


def assert_points(points, source=SOURCE, target=TARGET):
    assert_allclose(points.source, source, atol=1e-9, rtol=0)
    assert_allclose(points.target, target, atol=1e-9, rtol=1e-12)


def test_messages_give_the_georeferencers_id_too(run, tmp_path):
    source = np.random.default_rng(0).uniform(0, 1, (20, 2)) * (400, -300)
    target = 2 * source + np.random.default_rng(1).normal(0, 0.2, source.shape)
    target[6] += 90
    path, (log, feedback) = saved(tmp_path / "a.points", points_text(source, target)), listening()
    model = rbnc.fit(rbnc.read_gcps(path), feedback=feedback)
    assert model.outliers == (6,) and model.points.ids[6] == "7"
    reloaded = Routes(run, tmp_path).fitted(GCP_FILE=path)
    for text in (" ".join(log), run.log, reloaded.take(np.arange(3, 9)).label(3)):
        assert "7 [ID 6 in the Georeferencer]" in text


@pytest.mark.parametrize("name", ["sheet_modified.tif.points", "sheet_modifiziert.tif.points"])
@pytest.mark.parametrize("scan, driver", [("sheet.tif", "GTiff"), ("sheet.png", "PNG")])
def test_points_beside_the_georeferencers_result(read, tmp_path, name, scan, driver):
    saved(tmp_path / name, points_text())
    saved(tmp_path / "sheet_2.tif.points", points_text(target=TARGET + 5))
    assert_points(read(image(tmp_path / scan, driver=driver)))


def test_points_beside_an_xyz_grid(read, tmp_path):
    cells = (f"{x} {y} 7\n" for y in range(-10, -300, -20) for x in range(10, 400, 20))
    grid = saved(tmp_path / "g.xyz", "".join(cells))
    saved(tmp_path / "g.xyz.points", points_text())
    assert_points(read(grid))


def test_a_table_is_no_grid_though_points_lie_beside_it(tmp_path):
    saved(tmp_path / "a.points", points_text(target=TARGET + 5))
    assert_points(rbnc.read_gcps(saved(tmp_path / "a.xyz", lines("{x} {y} {east} {north}"))))


def test_map_warpers_rows_count_down_even_where_that_mirrors(read, tmp_path):
    mirrored = LONLAT * (-1, 1)
    text = "x,y,lon,lat\n" + lines("{x},{y},{east},{north}", PIXELS, mirrored)
    assert_points(read(saved(tmp_path / "a.csv", text)), target=mirrored)


def two_maps(first="12", second="1"):
    template = ",{x},{y},{east},{north}"
    rows = lines(first + template, PIXELS, LONLAT), lines(second + template, PIXELS, LONLAT + 1)
    return "mapid,x,y,lon,lat\n" + "".join(rows)


def test_a_table_of_two_maps_asks_which(read, tmp_path):
    path = saved(tmp_path / "a.csv", two_maps())
    with pytest.raises(REFUSAL, match=r"2 maps \(1: 12; 2: 1\).*pick="):
        read(path)
    assert_points(read(path, pick="12"), target=LONLAT)
    assert_points(read(path, pick="1"), target=LONLAT + 1)


def test_the_source_picks_its_own_rows(read, tmp_path):
    path = saved(tmp_path / "a.csv", two_maps("north.tif", "south"))
    assert_points(read(path, image(tmp_path / "South.tif")), target=LONLAT + 1)
    assert len(rbnc.read_gcps(path, pick="all")) == 10


def test_a_spreadsheet_of_two_maps(tmp_path):
    gdal.VectorTranslate(str(tmp_path / "a.xlsx"), str(saved(tmp_path / "a.csv", two_maps())))
    assert_points(rbnc.read_gcps(tmp_path / "a.xlsx", pick=12), target=LONLAT)


def ozi_file(path, projection, zones, within, datum="WGS 84"):
    rows = lines(
        "Point0{n},xy,{x},{y},in, deg, , ,N, , ,E, grid,@,{east},{north},N", PIXELS, within
    )
    for zone in zones:
        rows = rows.replace("@", zone, 1)
    text = ozi_text(rows).replace("Transverse Mercator", projection)
    return saved(path, text.replace("WGS 84,WGS", f"{datum},WGS"))


@pytest.mark.parametrize(
    "projection, squares, corner, code",
    [
        ("(BNG) British National Grid", ("SU", "SZ"), (400_000, 100_000), 27700),
        ("(BNG) British National Grid", ("NX", "SC"), (200_000, 500_000), 27700),
        ("(IG) Irish Grid", ("N", "S"), (200_000, 200_000), 29902),
    ],
)
def test_ozi_grid_letters_count(read, tmp_path, projection, squares, corner, code):
    offsets = SOURCE * 10 + (48000, 1000)  # across the square's southern edge
    zones = [squares[int(north < 0)] for north in offsets[:, 1]]
    path = ozi_file(tmp_path / "a.map", projection, zones, offsets % 100_000)
    points = read(path, crs=code)
    assert_points(points, target=offsets + corner)
    assert points.crs == points.map_crs == rbnc.read_gcps(path).crs == to_wkt(code)


@pytest.mark.parametrize("projection", ["(UTM) Universal Transverse Mercator", "Mercator"])
def test_ozi_points_in_two_utm_zones(tmp_path, projection):
    given = TARGET.copy()
    given[3:] = reprojection(to_wkt(32632), to_wkt(32633))(TARGET[3:])
    path = ozi_file(tmp_path / "a.map", projection, ["32"] * 3 + ["33"] * 2, given)
    assert_allclose(rbnc.read_gcps(path).target, TARGET, atol=1e-4, rtol=0)


def test_an_ozi_zone_that_means_nothing_is_refused(tmp_path):
    with pytest.raises(rbnc.RbncError, match="'S-U', which is neither a UTM zone"):
        rbnc.read_gcps(ozi_file(tmp_path / "a.map", "Mercator", ["S-U"] * 5, TARGET), crs=27700)


@pytest.mark.parametrize(
    "projection, expected",
    [
        ("Transverse Mercator", "+proj=utm +zone=32"),
        ("(UTM) Universal Transverse Mercator", "+proj=utm +zone=32"),
        ("Latitude/Longitude", "+proj=longlat"),
        ("Polyconic (American)", "+proj=poly +lat_0=0 +lon_0=9 +x_0=500000"),
        ("(SUI) Swiss Grid", "+proj=somerc"),
        ("Armadillo", None),
    ],
)
def test_an_ozi_sheet_in_degrees_names_its_projection(tmp_path, projection, expected):
    text = ozi_text(OZI_DEGREES).replace("Transverse Mercator", projection)
    points = rbnc.read_gcps(saved(tmp_path / "a.map", text))
    assert_points(points, target=LONLAT)
    if expected is None:
        assert points.map_crs is None
        return
    assert expected in spatial_reference(points.map_crs).ExportToProj4()
    for name in ("a.csv", "a.points"):
        rbnc.write_gcps(points, tmp_path / name)
        assert same_crs(rbnc.read_gcps(tmp_path / name).map_crs, points.map_crs)


def on_canvas(target, scale=0.5, shift=0):
    note = {**annotation(), "target": target}
    for feature, pixel in zip(note["body"]["features"], PIXELS * scale + shift):
        feature["properties"]["resourceCoords"] = pixel.tolist()
    return note


CANVAS = {"id": "canvas/1", "type": "Canvas", "width": 200, "height": 150}


@pytest.mark.parametrize("target", [CANVAS, {"type": "SpecificResource", "source": CANVAS}])
def test_a_canvas_is_scaled_to_the_image(read, tmp_path, target):
    path = saved(tmp_path / "a.json", json.dumps(on_canvas(target)))
    assert_points(read(path, image(tmp_path / "a.tif")), target=LONLAT)
    with pytest.raises(REFUSAL, match="another shape"):
        read(path, image(tmp_path / "b.tif", (400, 400)))


@pytest.mark.parametrize("part, scale, shift", [("", 0.5, 0), ("#xywh=20,20,100,75", 0.25, 20)])
def test_a_manifest_tells_the_images_size(read, tmp_path, part, scale, shift):
    painting = {"body": {"type": "Image", "width": 400, "height": 300}, "target": f"canvas/1{part}"}
    notes = [{"items": [on_canvas("canvas/1", scale, shift)]}]
    canvas = {**CANVAS, "items": [{"items": [painting]}], "annotations": notes}
    path = saved(tmp_path / "a.json", json.dumps({"items": [canvas]}))
    assert_points(read(path), target=LONLAT)


@pytest.mark.parametrize("gap, extra", [(" ", ""), ("\t", "\tpainted cross")])
def test_opendronemap_counts_from_a_pixels_centre(read, tmp_path, gap, extra):
    template = gap.join(["{east}", "{north}", "7{n}", "{x}", "{y}", "a.tif", "gcp {n}"]) + extra
    text = "EPSG:25832\n" + lines(template, PIXELS - 0.5).replace(f"{gap}72{gap}", f"{gap}NaN{gap}")
    points = read(saved(tmp_path / "gcp_list.txt", text))
    assert_points(points)
    assert points.ids[0] == "gcp 1"
    assert_array_equal(points.heights, [71, np.nan, 73, 74, 75])


@pytest.mark.parametrize("mapping, order", [("1,2", "Y X"), ("2,1", "X Y"), ("", "X Y")])
def test_aux_xml_is_read_as_gdal_reads_it(read, tmp_path, mapping, order):
    scan, (east, north) = image(tmp_path / "a.png", driver="PNG"), order.split()
    gcps = lines(
        f"<GCP Info='a > b' Pixel='{{x}}' Line='{{y}}' {east}='{{east}}' "
        f"{north}='{{north}}' Z='{{n}}'/>",
        PIXELS,
        LONLAT,
    )
    axes = mapping and f"dataAxisToSRSAxisMapping='{mapping}'"
    saved(
        tmp_path / "a.png.aux.xml",
        f"<PAMDataset><!-- <SourceGCPs> --><GCPList Projection='EPSG:4326' {axes}>{gcps}"
        "<!-- <GCP Pixel='1' Line='1' X='1' Y='1'/> --></GCPList></PAMDataset>",
    )
    centre = gdal.Transformer(gdal.Open(str(scan)), None, ["DST_SRS=EPSG:4326"])
    assert centre.TransformPoint(0, *PIXELS[4])[1][:2] == pytest.approx(LONLAT[4].tolist())
    points = read(scan)
    assert_points(points, target=LONLAT)
    assert points.heights.tolist() == [1, 2, 3, 4, 5]
    gdal.Translate(str(tmp_path / "b.vrt"), str(scan))
    assert_points(rbnc.read_gcps(tmp_path / "b.vrt"), target=LONLAT)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("a.png", "a.png.aux.xml"):
            archive.write(tmp_path / name, name)
    assert_points(rbnc.read_gcps(f"/vsizip/{tmp_path}/a.zip/a.png"), target=LONLAT)


def test_xml_keeps_ids_beyond_ascii(tmp_path):
    text = TEXTS["pam.png.aux.xml"][0].replace('Id="1"', 'Id="Mühle &amp; 橋"')
    assert rbnc.read_gcps(saved(tmp_path / "a.png.aux.xml", text)).ids[0] == "Mühle & 橋"


def test_arcgis_links_inside_gdals_file(tmp_path):
    links = arcgis_xml(SOURCE).replace("<Double>", "<!-- <Double>1</Double> --><Double>", 1)
    text = f"<PAMDataset><Metadata domain='xml:ESRI' format='xml'>{links}</Metadata></PAMDataset>"
    assert_points(rbnc.read_gcps(saved(tmp_path / "a.tif.aux.xml", text)))
    with pytest.raises(rbnc.RbncError, match="XML is damaged"):
        rbnc.read_gcps(saved(tmp_path / "a.tif.aux.xml", text[:-30]))


MINUTES = np.array([[30, 15], [45, 15], [45, 5], [30, 5], [37, 10]])
DEGREES = MINUTES / 60 + (7, 47)


@pytest.mark.parametrize(
    "header, row, encoding",
    [
        ("column,row,lon,lat", "{x},{y},7°{east:02.0f}'00\"E,47°{north}'N", "utf-8"),
        ("column;row;lon;lat", "{x};{y};7°{east:.0f}’00”E;47°{north}'N", "cp1252"),
        ("column, row, lon, lat", "{x}, {y}, 7 {east:.0f} 00 E, 47 {north:.0f} 00 N", "utf-8"),
        ("column row lon lat", "{x} {y} 7 {east:.0f} 00 E 47 {north:.0f} 00 N", "utf-8"),
        ("", "{x}\t{y}\t47°{north}'N\t7°{east}'E", "utf-16"),
    ],
)
def test_degrees_and_minutes(read, tmp_path, header, row, encoding):
    path = saved(tmp_path / "a.txt", f"{header}\n" + lines(row, PIXELS, MINUTES * 1.0), encoding)
    assert_points(read(path, crs=4326), target=DEGREES)
    projected = reprojection(to_wkt(4258), to_wkt(25832))(DEGREES)
    assert_points(rbnc.read_gcps(path, crs=25832), target=projected)


@pytest.mark.parametrize("cell, cause", [("7°75'E", "nor an angle"), ("7°5'N", "is a latitude")])
def test_a_faulty_angle_is_named(tmp_path, cell, cause):
    text = f"column,row,lon,lat\n1,1,7°E,47°N\n2,2,{cell},47°N\n"
    with pytest.raises(rbnc.RbncError, match=f"Row 3.*{cause}"):
        rbnc.read_gcps(saved(tmp_path / "a.csv", text))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["table.csv", "qgis.points", "pam.png.aux.xml"])
def test_utf_16_with_its_mark(read, tmp_path, name, encoding):
    assert_points(read(saved(tmp_path / name, "\ufeff" + TEXTS[name][0], encoding)))


@pytest.mark.parametrize(
    "opening", ["# Ground Control Points File\n#", "#   image   target status"]
)
def test_grass_counts_up_from_the_lower_edge(read, tmp_path, opening):
    upwards = SOURCE + np.array([0, 300])
    rows = lines("  {x} {y}   {east} {north}  1", upwards).replace("  1\n", "  0\n", 1)
    path = saved(tmp_path / "POINTS", f"{opening}\n{rows}")
    points = read(path, image(tmp_path / "a.tif"))
    assert_points(points)
    assert points.enabled.tolist() == [False, True, True, True, True]
    assert_points(read(path), upwards)


def test_global_mapper(read, tmp_path):
    saved(tmp_path / "a.gcp", TEXTS["mapper.gcp"][0] + epsg(25832).ExportToWkt(), "cp1252")
    points = read(image(tmp_path / "a.tif"))
    assert_points(points)
    assert points.ids[4] == "Point 5" and same_crs(points.crs, to_wkt(25832))


def test_another_programs_gcp_file_is_a_table(tmp_path):
    assert_points(rbnc.read_gcps(saved(tmp_path / "a.gcp", lines("{n},{x},{y},{east},{north}"))))


def layer_file(path, header, template):
    table = saved(path.with_suffix(".csv"), f"WKT,{header}\n" + lines(template))
    gdal.VectorTranslate(str(path), str(table), dstSRS="EPSG:25832", reproject=False)
    return path


@pytest.mark.parametrize(
    "header, template",
    [
        ("id,source_x,source_y,sigma_x", "POINT Z ({east} {north} {n}),P{n},{x},{y},{n}"),
        ("Name,src_x,src_y,SD,elev", "POINT Z ({east} {north} 9),P{n},{x},{y},{n},{n}"),
        ("label,column,row,sigma", "MULTIPOINT Z ({east} {north} {n}),P{n},{x},{y},{n}"),
        ("id,sigma_x", '"LINESTRING Z ({x} {y} 0,0 0 0,{east} {north} {n})",P{n},{n}'),
    ],
)
def test_a_layer_reads_the_same_as_a_file_and_as_a_layer(run, tmp_path, header, template):
    path, routes = layer_file(tmp_path / "a.gpkg", header, template), Routes(run, tmp_path)
    for points in (rbnc.read_gcps(path), routes.fitted(GCP_FILE=path), routes.fitted(GCPS=path)):
        assert_points(points)
        assert points.ids[4] == "P5" and points.heights.tolist() == [1, 2, 3, 4, 5]
        assert_array_equal(points.target_covariance[2], 9 * np.eye(2))


def test_a_layer_of_two_maps_asks_which(run, tmp_path):
    header = "mapid,source_x,source_y"
    table = "WKT," + header + "\n" + lines("POINT ({east} {north}),a,{x},{y}")
    table += lines("POINT ({east} {north}),b,{x},{y}", target=TARGET + 5)
    path, routes = tmp_path / "two.gpkg", Routes(run, tmp_path)
    gdal.VectorTranslate(str(path), str(saved(tmp_path / "two.csv", table)))
    for parameter in ("GCPS", "GCP_FILE"):
        with pytest.raises(REFUSAL, match="2 maps"):
            routes.fitted(**{parameter: path})
        assert_points(routes.fitted(**{parameter: path}, PICK="b"), target=TARGET + 5)


def test_heights_of_zero_are_unknown(tmp_path):
    flat = layer_file(
        tmp_path / "a.gpkg", "source_x,source_y", "POINT Z ({east} {north} 0),{x},{y}"
    )
    for path in (flat, image(tmp_path / "a.tif", gcps=True)):
        assert rbnc.read_gcps(path).heights is None


def test_heights_of_embedded_points(tmp_path):
    rows = zip(TARGET.tolist(), range(5), PIXELS.tolist())
    gcps = [gdal.GCP(*target, height, *pixel) for target, height, pixel in rows]
    gdal.Translate(str(tmp_path / "b.tif"), str(image(tmp_path / "a.tif")), GCPs=gcps)
    assert rbnc.read_gcps(tmp_path / "b.tif").heights.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["a.csv", "a.points"])
def test_heights_survive_files_and_layers(run, tmp_path, name):
    points = rbnc.ControlPoints.of(SOURCE, TARGET, 25832, heights=HEIGHTS)
    rbnc.write_gcps(points, tmp_path / name)
    run("importgcps", INPUT=tmp_path / name, OUTPUT=tmp_path / "layer.shp")
    run("exportgcps", INPUT=tmp_path / "layer.shp", OUTPUT=tmp_path / f"back-{name}")
    assert_array_equal(rbnc.read_gcps(tmp_path / f"back-{name}").heights, HEIGHTS)
