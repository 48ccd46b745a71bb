"""A layer is what QGIS shows. Each case runs through Python and through Processing."""

import json

import numpy as np
import pytest
import rbnc
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsDatumTransform,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from rasters import Result, own_coordinates, turned, write
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference
from rpc_image import rpc_image, seen_in

UTM, ED50 = "EPSG:32632", "EPSG:23030"
SOURCE = np.array([[x, -y] for x in (10.0, 40, 70) for y in (10.0, 30, 50)])
MADRID = (440_000, 2, 0, 4_470_000, 0, -2)
REFUSED = rbnc.RbncError, QgsProcessingException


class Python:
    """The steps of a job, each taking a path or a layer."""

    def __init__(self, run, folder):
        self.run, self.folder = run, folder

    def points(self, source, target, crs=UTM):
        rbnc.write_gcps(rbnc.ControlPoints.of(source, target, crs), self.folder / "picked.points")
        return self.folder / "picked.points"

    def fit(self, points, image=None):
        return rbnc.fit(rbnc.read_gcps(points, image))

    def georeference(self, points, image, crs=None):
        rbnc.warp_raster(self.fit(points, image), image, self.folder / "out.tif", crs=crs)
        return Result(self.folder / "out.tif")

    def move(self, model, path, inverse=False, name="moved.gpkg"):
        rbnc.transform_vector(model, path, self.folder / name, inverse=inverse)
        return self.folder / name


class Processing(Python):
    def fit(self, points, image=None):
        done = self.run("fitmodel", GCP_FILE=points, SOURCE=image, MODEL=self.folder / "m.json")
        return rbnc.load(done["MODEL"])

    def georeference(self, points, image, crs=None):
        given = {"INPUT": image, "GCP_FILE": points, "TARGET_CRS": crs}
        return Result(
            self.run("georeferenceraster", OUTPUT=self.folder / "out.tif", **given)["OUTPUT"]
        )

    def move(self, model, path, inverse=False, name="moved.gpkg"):
        model.save(self.folder / "m.json")
        given = {"INPUT": path, "MODEL": self.folder / "m.json", "INVERSE": inverse}
        return self.run("transformvector", OUTPUT=self.folder / name, **given)["OUTPUT"]


@pytest.fixture(params=[Python, Processing])
def way(request, run, tmp_path):
    return request.param(run, tmp_path)


def point_file(path, xy, crs="EPSG:4326"):
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = dataset.CreateLayer("traced", spatial_reference(crs), ogr.wkbPoint)
    for x, y in xy.tolist():
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POINT ({x!r} {y!r})"))
        layer.CreateFeature(feature)
    return path


def positions(path):
    layer = QgsVectorLayer(str(path))
    return np.array([list(each.geometry().asPoint()) for each in layer.getFeatures()])


def on_canvas(xy, source, target):
    ends = map(QgsCoordinateReferenceSystem, (source, target))
    transform = QgsCoordinateTransform(*ends, QgsProject.instance())
    return np.array([list(transform.transform(*point)) for point in xy.tolist()])


def test_points_and_tracings_on_the_view_of_rpcs_go_back_to_pixels(way, tmp_path):
    image = rpc_image(tmp_path / "scene.tif")
    shown, pixels = seen_in(QgsRasterLayer(str(image)))
    model = way.fit(way.points(shown, turned(10)(pixels)), image)
    assert model.points.source == pytest.approx(pixels, abs=0.75)  # QGIS shows the nearest pixel
    traced = point_file(tmp_path / "traced.gpkg", shown)
    moved = way.move(model, traced)
    assert positions(moved) == pytest.approx(turned(10)(pixels), abs=2)
    assert positions(way.move(model, moved, True, "back.gpkg")) == pytest.approx(shown, abs=1e-6)
    table = tmp_path / "table.csv"
    np.savetxt(
        table, np.hstack([shown, turned(10)(pixels)]), header="x y easting northing", comments=""
    )
    assert way.fit(table, image).points.source == pytest.approx(pixels, abs=0.75)


def test_the_crs_that_the_user_assigned_counts(way, tmp_path):
    image = own_coordinates(tmp_path / "a.tif", 80, 60, geotransform=MADRID, crs="EPSG:25830")
    layer = QgsRasterLayer(str(image))
    layer.setCrs(QgsCoordinateReferenceSystem(ED50))
    source = SOURCE * 2 + MADRID[::3]
    model = way.fit(way.points(source, source + 5, "EPSG:25830"), layer)
    traced = point_file(tmp_path / "traced.gpkg", on_canvas(source, ED50, "EPSG:4326"))
    assert positions(way.move(model, traced)) == pytest.approx(source + 5, abs=0.02)
    result = way.georeference(tmp_path / "picked.points", layer)
    assert result.frame.geotransform == pytest.approx((440_005, 2, 0, 4_470_005, 0, -2))


def test_the_nodata_that_the_user_set_counts(way, tmp_path):
    values = np.tile(np.arange(80, dtype=np.int16), (60, 1))
    image = write(tmp_path / "a.tif", values, edit=lambda d: d.GetRasterBand(1).SetNoDataValue(3))
    layer, points = QgsRasterLayer(str(image)), way.points(SOURCE, turned(0)(SOURCE))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(7, 7)])
    for hidden in ([3, 7], [7]):
        result = way.georeference(points, layer)
        assert np.flatnonzero(~result.shown[30]).tolist() == hidden
        assert np.array_equal(result.planes[0][result.shown], values[result.shown])
        layer.dataProvider().setUseSourceNoDataValue(1, False)


def test_a_pdf_opens_at_the_layers_dpi(way, tmp_path):
    planes = np.full((3, 60, 80), 200, np.uint8)
    page = write(tmp_path / "a.pdf", planes, driver="PDF", options=["DPI=150"])
    layer = QgsRasterLayer(f"{page}|option:DPI=300")
    assert layer.width() == 160
    result = way.georeference(way.points(2 * SOURCE, turned(0)(2 * SOURCE)), layer)
    assert result.frame.size == (160, 120)


@pytest.fixture(params=["QGIS's own", "chosen"])
def datum(request, run):
    """The project's transformation between ED50 and WGS 84."""
    if request.param == "chosen":
        ends = [QgsCoordinateReferenceSystem(name) for name in (ED50, "EPSG:3857")]
        offered = [each for each in QgsDatumTransform.operations(*ends) if each.isAvailable]
        context = QgsCoordinateTransformContext()
        context.addCoordinateOperation(
            *ends, next(each.proj for each in offered[1:] if "helmert" in each.proj)
        )
        QgsProject.instance().setTransformContext(context)


def test_an_output_in_another_datum_lies_where_the_canvas_draws_it(way, datum, tmp_path):
    image, target = own_coordinates(tmp_path / "a.tif", 80, 60), SOURCE * 2 + MADRID[::3]
    result = way.georeference(way.points(SOURCE, target, ED50), image, "EPSG:3857")
    assert result.at(on_canvas(target, ED50, "EPSG:3857")) == pytest.approx(np.abs(SOURCE), abs=0.6)
    model = way.fit(tmp_path / "picked.points", image)
    drawn = point_file(tmp_path / "web.gpkg", on_canvas(target, ED50, "EPSG:3857"), "EPSG:3857")
    assert positions(way.move(model, drawn, True)) == pytest.approx(SOURCE, abs=0.01)


def test_a_transparent_colour_changes_no_other(way, tmp_path):
    planes = np.zeros((3, 60, 80), np.uint8)
    planes[0], planes[2, :, :20] = 255, 255

    def magenta(dataset):
        dataset.SetMetadataItem("NODATA_VALUES", "255 0 255")

    image = write(tmp_path / "a.png", planes, driver="PNG", edit=magenta)
    result = way.georeference(way.points(SOURCE, turned(20)(SOURCE)), image)
    assert np.unique(result.planes[:3, result.shown], axis=1).T.tolist() == [[255, 0, 0]]
    assert result.at(turned(20)(SOURCE))[:, 3].tolist() == [0] * 3 + [255] * 6


def test_a_cyrillic_shapefile_keeps_its_text_after_qgis_has_written_one(way, run, tmp_path):
    feature = {"type": "Feature", "properties": {"имя": "Москва"}}
    feature["geometry"] = {"type": "Point", "coordinates": [40, -30]}
    (tmp_path / "a.geojson").write_text(json.dumps(feature))
    names = [str(tmp_path / name) for name in ("a.shp", "a.geojson")]
    gdal.VectorTranslate(*names, layerCreationOptions=["ENCODING=UTF-8"])
    table = (tmp_path / "a.dbf").read_bytes()
    for word, filler in (("имя", b"\0"), ("Москва", b" ")):
        table = table.replace(word.encode(), word.encode("cp1251") + filler * len(word))
    (tmp_path / "a.dbf").write_bytes(table)
    (tmp_path / "a.cpg").write_text("1251")
    run("native:savefeatures", INPUT=tmp_path / "a.geojson", OUTPUT=tmp_path / "other.shp")
    model = rbnc.fit(SOURCE, turned(0)(SOURCE), UTM)
    for name in ("moved.gpkg", "moved.shp"):
        moved = QgsVectorLayer(str(way.move(model, tmp_path / "a.shp", name=name)))
        assert next(moved.getFeatures())["имя"] == "Москва"


@pytest.mark.parametrize(
    ("source", "target", "crs", "suspicion"),
    [
        (SOURCE, SOURCE / 6 + (-8, 60), "EPSG:3857", "degrees"),
        (SOURCE, SOURCE / 6 + (-8, 60), "EPSG:3035", "degrees"),
        (SOURCE, SOURCE / 6 + (-8, 60), "EPSG:27700", "degrees"),
        (SOURCE / 8, turned(0)(SOURCE), UTM, "inches"),
        (SOURCE, turned(0)(SOURCE)[:, ::-1], UTM, "northing first"),
    ],
)
def test_suspicious_numbers_are_named(way, tmp_path, source, target, crs, suspicion):
    image = write(tmp_path / "a.tif", np.ones((600, 800), np.uint8))
    with pytest.raises(REFUSED, match=suspicion):
        way.georeference(way.points(source, target, crs), image)


@pytest.mark.parametrize(
    ("truth", "crs"),
    [(turned(20), UTM), (lambda xy: xy / 50 + (30, -20), "EPSG:4326")],  # these pass for pixels
)
def test_a_layer_is_not_moved_twice(way, tmp_path, truth, crs):
    image = write(tmp_path / "a.tif", np.ones((60, 80), np.uint8))
    model = way.fit(way.points(SOURCE, truth(SOURCE), crs), image)
    traced = point_file(tmp_path / "traced.gpkg", SOURCE, crs)
    moved = way.move(model, traced)
    with pytest.raises(REFUSED, match="already georeferenced"):
        way.move(model, moved, name="again.gpkg")
    with pytest.raises(REFUSED, match="already lies on the source"):
        way.move(model, traced, True, "again.gpkg")
    assert not (tmp_path / "again.gpkg").exists()
