"""Control points in QGIS layers, and awkward inputs through Processing."""

import shutil
import zipfile

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.engine.settings import METHODS

UTM = "EPSG:25832"
SOURCE = np.array([[x, -y] for x in (5.0, 30, 55, 75) for y in (5.0, 20, 40, 55)])
TARGET = SOURCE * 10 + (500_000, 5_900_000)
XY = "source_x:double", "source_y:double"


def layer(kind, fields, rows, crs=UTM):
    """A scratch layer from rows of WKT and attributes."""
    made = QgsVectorLayer(
        f"{kind}?{'&'.join(f'field={each}' for each in fields)}", "gcps", "memory"
    )
    made.setCrs(QgsCoordinateReferenceSystem(crs))
    for wkt, *values in rows:
        feature = QgsFeature(made.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature.setAttributes(values)
        made.dataProvider().addFeature(feature)
    return made


def point_rows(source=SOURCE, target=TARGET):
    return [[f"Point ({x} {y})", *xy] for xy, (x, y) in zip(source.tolist(), target.tolist())]


def points(source=SOURCE, target=TARGET, crs=UTM):
    return layer("Point", XY, point_rows(np.array(source, float), np.array(target, float)), crs)


def links(starts=SOURCE, ends=TARGET, crs=UTM):
    pairs = np.hstack([starts, ends]).tolist()
    return layer("LineString", [], [["LineString ({} {}, {} {})".format(*p)] for p in pairs], crs)


def image(path, pixels=None, geotransform=None, crs=None):
    pixels = np.arange(60 * 80).reshape(60, 80) % 250 + 1 if pixels is None else np.array(pixels)
    raster = gdal.GetDriverByName("GTiff").Create(str(path), *pixels.shape[::-1])
    raster.GetRasterBand(1).WriteArray(pixels)
    if geotransform:
        raster.SetGeoTransform(geotransform)
        raster.SetProjection(to_wkt(crs))
    return path


@pytest.fixture
def fit(run):
    def fit(gcps, **more):
        return rbnc.load(run("fitmodel", GCPS=gcps, MODEL="TEMPORARY_OUTPUT", **more)["MODEL"])

    return fit


@pytest.fixture
def georeference(run, tmp_path):
    def georeference(source, gcps=None, **more):
        output = tmp_path / "out.tif"
        run("georeferenceraster", INPUT=source, GCPS=gcps, OUTPUT=output, **more)
        return gdal.Open(str(output))

    return georeference


def test_fields_can_have_any_name(fit):
    fields = "u:double", "v:double", "label:string", "on:integer", "test:integer", "sd:double"
    rows = [[*row, f"P{n}", int(n > 0), int(n == 1), 0.5] for n, row in enumerate(point_rows())]
    picked = zip(["SOURCE_X", "SOURCE_Y", "ID", "ENABLED", "CHECK", "SIGMA_X"], fields)
    pickers = {f"{name}_FIELD": field.split(":")[0] for name, field in picked}
    got = fit(layer("Point", fields, rows), **pickers).points
    np.testing.assert_array_equal(got.source, SOURCE)
    np.testing.assert_array_equal(got.target_covariance[3], np.eye(2) / 4)
    assert (got.ids[2], got.enabled.sum(), np.flatnonzero(got.check).tolist()) == ("P2", 15, [1])


def test_residuals_hold_each_points_spread_over_the_trials(run, tmp_path):
    bent = TARGET + np.random.default_rng(0).normal(0, 2, TARGET.shape)
    outputs = {"MODEL": tmp_path / "model.json", "RESIDUALS": "TEMPORARY_OUTPUT"}
    direct = {"METHOD": list(METHODS).index("nncc"), "TRIALS": 3}
    result = run("fitmodel", GCPS=points(target=bent), **direct, **outputs)
    written = [[each["spread_x"], each["spread_y"]] for each in result["RESIDUALS"].getFeatures()]
    np.testing.assert_allclose(written, rbnc.load(result["MODEL"]).spread)


def test_only_selected_features_are_used(fit):
    gcps = QgsProject.instance().addMapLayer(points())
    gcps.selectByIds([1, 4, 13, 16])
    assert len(fit(QgsProcessingFeatureSourceDefinition(gcps.id(), True)).points) == 4


def test_link_lines_from_a_shapefile(run, fit, tmp_path):
    saved = run("native:savefeatures", INPUT=links(), OUTPUT=tmp_path / "links.shp")["OUTPUT"]
    np.testing.assert_allclose(fit(saved).forward(SOURCE), TARGET, atol=1e-6, rtol=0)


def test_a_link_may_pin_a_place_to_itself(fit):
    assert len(fit(links(TARGET, (TARGET - TARGET[0]) * 1.01 + TARGET[0])).points) == 16


def test_link_starts_are_reprojected_into_a_georeferenced_source(fit, tmp_path):
    source = image(tmp_path / "a.tif", geotransform=(9, 1e-4, 0, 53.25, 0, -1e-4), crs="EPSG:4326")
    degrees = SOURCE * 1e-4 + (9, 53.25)
    starts = reprojection(to_wkt("EPSG:4326"), to_wkt(UTM))(degrees)
    model = fit(links(starts, starts + 5), SOURCE=source)
    np.testing.assert_allclose(model.points.source, degrees, atol=1e-9, rtol=0)


def test_two_layers_are_paired_by_id(run, fit):
    def named(xy, field):
        return [[f"Point ({x} {y})", n, n != 3][: len(field) + 1] for n, (x, y) in enumerate(xy)]

    target_fields, source_fields = ["id:integer", "enabled:integer"], ["nr:integer"]
    targets = layer("Point", target_fields, named(TARGET, target_fields))
    sources = layer("Point", source_fields, named(SOURCE, source_fields)[:0:-1])
    got = fit(targets, SOURCE_POINTS=sources, SOURCE_ID_FIELD="nr").points
    np.testing.assert_array_equal(got.source * 10 + (500_000, 5_900_000), got.target)
    assert len(got) == 15
    assert [got.ids[row] for row in np.flatnonzero(~got.enabled)] == ["3"]


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson"])
def test_residuals_are_control_points_again(run, fit, tmp_path, ending):
    noisy = TARGET + np.random.default_rng(0).normal(0, 0.003, TARGET.shape)
    saved = tmp_path / f"residuals.{ending}"
    first = fit(points(target=noisy), RESIDUALS=saved, DROP="5", TARGET_SIGMA=0.25)
    second = fit(saved)
    np.testing.assert_allclose(second.forward(SOURCE), first.forward(SOURCE), atol=1e-6, rtol=0)
    np.testing.assert_allclose(second.points.target_covariance, first.points.target_covariance)
    errors = [row["error"] for row in QgsVectorLayer(str(saved)).getFeatures()]
    np.testing.assert_allclose(errors, np.hypot(*first.residuals.T), atol=1e-9)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_residuals_in_a_spreadsheet_keep_their_targets_and_run_no_formula(fit, tmp_path, ending):
    rows = [[*row, f"={n}+1"] for n, row in enumerate(point_rows())]
    fit(layer("Point", [*XY, "id:string"], rows), RESIDUALS=tmp_path / f"r.{ending}")
    back = rbnc.read_gcps(tmp_path / f"r.{ending}")
    np.testing.assert_array_equal(back.target, TARGET)
    assert back.ids[1] == "=1+1"
    assert b"\n=1+1" not in (tmp_path / f"r.{ending}").read_bytes()


def test_residuals_may_join_but_not_replace_the_points_in_a_geopackage(run, fit, tmp_path):
    saved = run("native:savefeatures", INPUT=points(), OUTPUT=tmp_path / "a.gpkg")["OUTPUT"]
    address = "ogr:dbname='{}' table=\"{}\" (geom)"
    for taken in (saved, address.format(saved, "a")):
        with pytest.raises(QgsProcessingException, match="replace an input"):
            fit(saved, RESIDUALS=taken)
    fit(saved, RESIDUALS=address.format(saved, "residuals"))
    assert gdal.OpenEx(saved).GetLayerCount() == 2


def test_other_layers_of_a_geopackage_survive(run, tmp_path):
    path = tmp_path / "Jo's.gpkg"
    run("native:savefeatures", INPUT=links(), OUTPUT=path, LAYER_NAME="roads")
    outputs = {"MODEL": "TEMPORARY_OUTPUT", "RESIDUALS": path}
    run("fitmodel", load=True, GCPS=points(), **outputs)
    (loaded,) = QgsProject.instance().mapLayers().values()
    assert "error" in loaded.fields().names()
    assert QgsVectorLayer(f"{path}|layername=roads").featureCount() == 16


@pytest.mark.parametrize("ending", ["points", "csv"])
def test_import_and_export_lose_nothing(run, tmp_path, ending):
    given = rbnc.ControlPoints.of(
        SOURCE / 3,
        TARGET + 1 / 3,
        "EPSG:3879",
        ids=["=1+1", "<script>", 'Zürich, "Nord"', *range(13)],
        enabled=np.arange(16) != 4,
        check=np.arange(16) == 5,
        keep=np.arange(16) == 6,
        target_sigma=[[[4, 1], [1, 9]]],
        source_sigma=0.5,
    )
    rbnc.write_gcps(given, tmp_path / "given.csv")
    imported = run("importgcps", INPUT=tmp_path / "given.csv", OUTPUT=tmp_path / "gcps.gpkg")
    exported = run("exportgcps", INPUT=imported["OUTPUT"], OUTPUT=tmp_path / f"back.{ending}")
    back = rbnc.read_gcps(exported["OUTPUT"])
    assert (back.ids, back.crs) == (given.ids, given.crs)
    for name in ("source", "target", "enabled", "check", "keep"):
        np.testing.assert_array_equal(getattr(back, name), getattr(given, name))
    np.testing.assert_allclose(back.target_covariance, given.target_covariance)
    np.testing.assert_allclose(back.source_covariance, given.source_covariance)


def test_a_blunder_is_exported_as_disabled(run, fit, tmp_path):
    target = TARGET + np.random.default_rng(0).normal(0, 0.5, TARGET.shape)
    target[6] += 200
    fit(points(target=target), RESIDUALS=tmp_path / "residuals.gpkg")
    run("exportgcps", INPUT=tmp_path / "residuals.gpkg", OUTPUT=tmp_path / "a.points")
    assert np.flatnonzero(~rbnc.read_gcps(tmp_path / "a.points").enabled).tolist() == [6]


def test_what_a_file_leaves_open_can_be_given(run, tmp_path):
    (tmp_path / "a.txt").write_text("500000,5;5900000;1,250;-2\n500100;5900100;3;-4\n")
    order = "target_x,target_y,source_x,source_y"
    given = {"INPUT": tmp_path / "a.txt", "COLUMNS": order, "DECIMAL": 2, "GCP_CRS": UTM}
    imported = run("importgcps", OUTPUT="memory:", **given)["OUTPUT"]
    first = next(imported.getFeatures())
    assert (first["source_x"], first.geometry().asPoint().x()) == (1.25, 500000.5)
    assert imported.crs().authid() == UTM


def test_a_disabled_wild_point_is_listed_but_plays_no_part(run, fit, tmp_path):
    rows = [[*row, True] for row in point_rows()] + [["Point (0 0)", 9, -9, False]]
    model = fit(layer("Point", [*XY, "enabled:integer"], rows), RESIDUALS=tmp_path / "r.gpkg")
    statuses = [row["status"] for row in QgsVectorLayer(str(tmp_path / "r.gpkg")).getFeatures()]
    np.testing.assert_allclose(model.forward(SOURCE), TARGET, atol=1e-6, rtol=0)
    assert statuses == ["used"] * 16 + ["disabled"]


LINE = np.column_stack([np.arange(6), -np.arange(6)]) * 9.0


@pytest.mark.parametrize(
    ("gcps", "message"),
    [
        (lambda: layer("Point", XY, [*point_rows(), ["Point (1 1)", None, 2]]), "Row 17.*source_x"),
        (lambda: layer("Point", XY, [*point_rows(), ["", 1, 2]]), "Row 17.*one point"),
        (lambda: layer("Point", [], [["Point (1 1)"]]), "no fields source_x"),
        (lambda: layer("Point", XY, []), "no control points"),
        (lambda: points(SOURCE * 50), "miss the image"),
        (lambda: points(LINE, LINE + TARGET[0]), "one line"),
        (lambda: points(crs="EPSG:4326"), "degrees"),
        (lambda: points(target=SOURCE / 1e3 + (9, 53)), "degrees"),
    ],
)
def test_bad_points_are_named(georeference, tmp_path, gcps, message):
    with pytest.raises(QgsProcessingException, match=message):
        georeference(image(tmp_path / "a.tif"), gcps())
    assert not (tmp_path / "out.tif").exists()


def test_an_unknown_crs_is_not_dropped(fit):
    with pytest.raises(QgsProcessingException, match=r"GCP_CRS|coordinate reference"):
        fit(points(crs=""), GCP_CRS="EPSG:999999")


def test_no_crs_is_assumed(georeference, tmp_path):
    assert georeference(image(tmp_path / "a.tif"), points(crs="")).GetSpatialRef() is None


def test_positive_rows_are_read_as_rows(run, georeference, tmp_path):
    placed = georeference(image(tmp_path / "a.tif"), points(np.abs(SOURCE)))
    assert placed.GetGeoTransform() == pytest.approx((500_000, 10, 0, 5_900_000, 0, -10), abs=1e-5)
    assert "rows" in run.log


@pytest.mark.parametrize(("crs", "east"), [(UTM, 500_000), ("EPSG:3879", 25_500_000)])
def test_exact_corners_shift_no_pixel(georeference, tmp_path, crs, east):
    corners = np.array([[0, 0], [2, 0], [2, -2], [0, -2]])
    gcps = points(corners, corners * 10 + (east, 6_670_000), crs)
    placed = georeference(image(tmp_path / "a.tif", [[1, 2], [3, 4]]), gcps)
    assert placed.GetGeoTransform() == pytest.approx((east, 10, 0, 6_670_000, 0, -10), abs=1e-5)
    assert placed.GetRasterBand(1).ReadAsArray().tolist() == [[1, 2], [3, 4]]
    assert placed.GetSpatialRef().GetAuthorityCode(None) == crs[5:]


@pytest.mark.parametrize("skew", [0, 3])
def test_points_on_a_georeferenced_raster_move_it(fit, tmp_path, skew):
    source = image(tmp_path / "a.tif", None, (500_000, 10, skew, 5_900_000, skew, -10), UTM)
    on_map = TARGET + SOURCE[:, ::-1] * (-skew, skew)
    model = fit(points(on_map, on_map + 5), SOURCE=source)
    assert model.frame.geotransform == (500_000, 10, skew, 5_900_000, skew, -10)
    np.testing.assert_allclose(model.forward(TARGET), TARGET + 5, atol=1e-6, rtol=0)


def test_embedded_control_points_serve(georeference, tmp_path):
    gcps = [gdal.GCP(x, y, 0, u, -v) for (u, v), (x, y) in zip(SOURCE, TARGET)]
    gdal.Translate(
        str(tmp_path / "b.tif"), str(image(tmp_path / "a.tif")), GCPs=gcps, outputSRS=UTM
    )
    placed = georeference(tmp_path / "b.tif")
    assert placed.GetGeoTransform() == pytest.approx((500_000, 10, 0, 5_900_000, 0, -10), abs=1e-5)


@pytest.mark.parametrize(("west", "east", "width"), [(179.5, -179.5, 1), (-180, 180, 360)])
def test_the_date_line(georeference, tmp_path, west, east, width):
    corners, top = [[0, 0], [80, 0], [80, -60], [0, -60]], min(width / 2, 90)
    degrees = [[west, top], [east, top], [east, -top], [west, -top]]
    placed = georeference(image(tmp_path / "a.tif"), points(corners, degrees, "EPSG:4326"))
    assert placed.GetGeoTransform()[1] * placed.RasterXSize == pytest.approx(width, rel=0.03)


def test_errors_in_web_mercator_are_ground_metres(run):
    noisy = SOURCE * 10 + np.random.default_rng(0).normal(0, 1, SOURCE.shape)
    plain, mercator = (
        run("fitmodel", GCPS=gcps, MODEL="TEMPORARY_OUTPUT", METHOD=1, GEOMETRY=2)["RMSE"]
        for gcps in (
            points(target=noisy, crs=""),
            points(SOURCE, np.add(noisy, (1e6, 8.4e6)), "EPSG:3857"),
        )
    )
    assert mercator == pytest.approx(plain / 2, rel=0.01)


def test_rasters_in_archives_and_under_accented_names(georeference, tmp_path):
    folder = tmp_path / "cartes d'été"
    folder.mkdir()
    plain = image(folder / "feuille n°1.tif")
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(plain, "a.tif")
    gdal.Translate(str(folder / "a.gpkg"), str(plain), outputBounds=(0, 0, 80, -60))
    for source in (plain, f"/vsizip/{folder}/a.zip/a.tif", f"GPKG:{folder}/a.gpkg:a"):
        placed = georeference(QgsRasterLayer(str(source)), points()).ReadAsArray()
        np.testing.assert_array_equal(placed[0], gdal.Open(str(plain)).ReadAsArray())


def test_warps_that_cannot_be_right_are_refused(run, workspace):
    sheet, model, output = (workspace / name for name in ("sheet.jpg", "sheet.rbnc.json", "o.tif"))
    gdal.Translate(str(workspace / "half.png"), str(sheet), width=320, height=240)
    (workspace / "cut.json").write_bytes(model.read_bytes()[:500])
    (workspace / "cut.jpg").write_bytes(sheet.read_bytes()[:20_000])
    run("warpraster", INPUT=sheet, MODEL=model, OUTPUT=output)
    older = shutil.copy(output, workspace / "older.tif")
    for change, message in [
        ({"INPUT": workspace / "half.png"}, "640.*320|320.*640"),
        ({"INPUT": older}, "640"),
        ({"INPUT": workspace / "cut.jpg"}, "cut.jpg"),
        ({"MODEL": workspace / "cut.json"}, "cut.json"),
        ({"RESOLUTION": 0.01}, "pixels"),
    ]:
        with pytest.raises(QgsProcessingException, match=message):
            run("warpraster", **{"INPUT": sheet, "MODEL": model, "OUTPUT": output, **change})
    assert output.read_bytes() == older.read_bytes()
