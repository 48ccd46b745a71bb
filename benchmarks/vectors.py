"""Polygons from GeoPackage to GeoPackage, beside the splines of ogr2ogr and of QGIS."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.vector.wkb import polygons_wkb

from .harness import Bench, require
from .photos import control_points
from .table import Measure, Row

_WIDTH, _VERTICES = 6000, 25


def transform(bench: Bench) -> Iterator[Row]:
    traced, size = _write_polygons(bench, 40_000)
    for count, faster in ((313, 4), (2000, 10)):
        job, saved = f"Transform {size}, {count:,} points", _fitted(bench, count)
        ways = list(_transforms(bench, saved, traced))
        for name, peer in _peers(bench, saved, traced):
            for ours in ways:
                yield Row(job, ours, name, peer, faster=faster)
        for ours, plain in zip(_transforms(bench, saved, traced, errors=True), ways):
            yield Row(f"{job}, with errors", ours, "without them", plain)


def ten_million(bench: Bench) -> Iterator[Row]:
    saved, results = _fitted(bench, 313), []
    for count in (40_000, 400_000):
        traced, size = _write_polygons(bench, count)
        results.append(list(_transforms(bench, saved, traced)))
    for tenth, ours in zip(*results):
        yield Row(f"Transform {size}", ours, "a tenth of it", tenth, time=11, megabytes=1000)


def _write_polygons(bench: Bench, count: int) -> tuple[Path, str]:
    """Ragged parcels all over the photo; also their size in words."""
    side, path = round((count * bench.size) ** 0.5), bench.folder / f"traced{count}.gpkg"
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = dataset.CreateLayer("parcels", None, ogr.wkbPolygon)
    layer.CreateFields([ogr.FieldDefn("number", ogr.OFTInteger), ogr.FieldDefn("owner")])
    radius, corners = 0.35 * _WIDTH / side, np.arange(_VERTICES) % (_VERTICES - 1)
    circle = np.exp(2j * np.pi * corners / (_VERTICES - 1)).view(float).reshape(-1, 2)
    centres = grid_over((radius, radius - 0.75 * _WIDTH, _WIDTH - radius, -radius), side, side)
    radii = np.random.default_rng(0).uniform(0.7, 1, (side**2, _VERTICES, 1))[:, corners] * radius
    layer.StartTransaction()
    for number, wkb in enumerate(polygons_wkb(centres[:, None] + radii * circle)):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature["number"], feature["owner"] = number, f"Owner {number}"
        feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb))
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return path, f"{side**2 * _VERTICES:,} vertices in {side**2:,} polygons"


def _fitted(bench: Bench, count: int) -> Path:
    rbnc.fit(control_points(_WIDTH, count)).save(saved := bench.folder / "model.json")
    return saved


def _transforms(bench: Bench, saved: Path, traced: Path, errors: bool = False) -> Iterator[Measure]:
    output = bench.folder / "placed.gpkg"
    ours = bench.python(_transform, saved, traced, output, errors)
    _check(rbnc.load(saved), traced, output, errors)
    yield ours
    parameters = {"INPUT": traced, "MODEL": saved, "ERRORS": errors, "OUTPUT": output}
    ours = bench.processing("rbnc:transformvector", **parameters)
    _check(rbnc.load(saved), traced, output, errors)
    yield ours


def _check(model: rbnc.Model, traced: Path, placed: Path, errors: bool) -> None:
    """In a sample of polygons, every vertex must be where the model says."""
    files = ogr.Open(str(traced)), ogr.Open(str(placed))
    before, after = (file.GetLayer(0) for file in files)
    require(len(before) == len(after), f"{placed.name} lacks features.")
    for key in np.random.default_rng(0).integers(1, len(before), 200).tolist():
        features = before.GetFeature(key), after.GetFeature(key)
        source, target = (
            np.array(each.geometry().GetGeometryRef(0).GetPoints()) for each in features
        )
        stray = lengths(source[:, None] - model.inverse(target)).min(axis=1).max()
        require(stray < model.tolerance, f"Feature {key} of {placed.name} is {stray} px off.")
        require(features[0]["owner"] == features[1]["owner"], f"Feature {key} lost an attribute.")
        require(not errors or features[1]["area_sd"], f"Feature {key} has no area_sd.")


def _peers(bench: Bench, saved: Path, traced: Path) -> Iterator[tuple[str, Measure]]:
    from qgis import analysis

    points, output = rbnc.load(saved).points, bench.folder / "peer.gpkg"
    pairs = np.hstack([points.source, points.target]).tolist()
    yield "ogr2ogr -tps", bench.python(_ogr2ogr, pairs, traced, output)
    if hasattr(analysis, "QgsVectorWarper"):  # since QGIS 3.26
        yield "QgsVectorWarper", bench.python(_warper, pairs, points.crs, traced, output, qgis=True)


def _transform(saved: Path, traced: Path, output: Path, errors: bool) -> None:
    rbnc.transform_vector(rbnc.load(saved), traced, output, errors=errors)


def _ogr2ogr(pairs: list[list[float]], traced: Path, output: Path) -> None:
    """The library behind the command."""
    output.unlink(missing_ok=True)
    gcps = [str(word) for pair in pairs for word in ("-gcp", *pair)]
    gdal.VectorTranslate(str(output), str(traced), options=["-tps", *gcps])


def _warper(pairs: list[list[float]], crs: str, traced: Path, output: Path) -> None:
    from qgis import analysis, core

    layer, context = core.QgsVectorLayer(str(traced)), core.QgsCoordinateTransformContext()
    reference = core.QgsCoordinateReferenceSystem.fromWkt(crs)
    points = [
        analysis.QgsGcpPoint(core.QgsPointXY(u, v), core.QgsPointXY(x, y), reference, True)
        for u, v, x, y in pairs
    ]
    spline = analysis.QgsGcpTransformerInterface.TransformMethod.ThinPlateSpline
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    sink = core.QgsVectorFileWriter.create(
        str(output), layer.fields(), layer.wkbType(), reference, context, options
    )
    warper = analysis.QgsVectorWarper(spline, points, reference)
    require(warper.transformFeatures(layer.getFeatures(), sink, context), warper.error())
