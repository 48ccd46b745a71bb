"""Models and layers for the vector tests."""

from functools import cache

import numpy as np
import rbnc
from osgeo import ogr
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

SWISS, ORIGIN, SIZE = "EPSG:2056", np.array([2_600_000, 1_200_000]), (400, 300)
PIXELS = SourceFrame("pixel", size=SIZE)


def creased(source):
    """The true place of each position of a creased sheet with pixels of about 2 m."""
    x, y = source.T
    return ORIGIN + 2 * np.column_stack([x + 4 * np.sin(y / 60), y + 5 * np.sin(x / 64)])


def control_points(truth=creased, seed=0, noise=0.2, frame=PIXELS, crs=SWISS):
    source = grid_over((20, -280, 380, -20), 10, 8) + np.random.default_rng(1).normal(0, 4, (80, 2))
    target = truth(source) + np.random.default_rng(seed).normal(0, noise, source.shape)
    return rbnc.ControlPoints.of(source, target, crs, frame=frame)


@cache
def sheet_model():
    return rbnc.fit(control_points())


@cache
def oblique_model():
    """A photo whose horizon is its row 50."""
    source = grid_over((20, -290, 380, -120), 5, 4)
    target = ORIGIN + 100 * (source - (200, -300)) / (-50 - source[:, 1:])
    target += np.random.default_rng(0).normal(0, 0.3, source.shape)
    return rbnc.fit(rbnc.ControlPoints.of(source, target, SWISS, frame=PIXELS), method="geometric")


def wkb_of(wkt):
    return bytes(ogr.CreateGeometryFromWkt(wkt).ExportToIsoWkb(ogr.wkbNDR)) if wkt else b""


def point_wkts(xy):
    return [f"POINT ({x!r} {y!r})" for x, y in np.asarray(xy, float).tolist()]


def write_layer(path, wkts, crs=None, kind=ogr.wkbUnknown, name="traced", driver="GPKG"):
    """Features are labelled "Zürich 0", "Zürich 1" and so on. An existing file gains a layer."""
    path, reference = str(path), spatial_reference(to_wkt(crs)) if crs else None
    try:
        open(path).close()
        dataset = ogr.Open(path, 1)
    except FileNotFoundError:
        dataset = ogr.GetDriverByName(driver).CreateDataSource(path)
    layer = dataset.CreateLayer(name, reference, kind)
    layer.CreateField(ogr.FieldDefn("label", ogr.OFTString))
    layer.StartTransaction()
    for index, wkt in enumerate(wkts):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature["label"] = f"Zürich {index}"
        if wkt:
            feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return path


def read_layer(path, name=0):
    """The geometries, the attributes and the CRS's EPSG code."""
    dataset = ogr.Open(str(path))
    layer = dataset.GetLayer(name)
    features, reference = list(layer), layer.GetSpatialRef()
    geometries = [feature.GetGeometryRef() for feature in features]
    geometries = [None if each is None else each.Clone() for each in geometries]
    code = reference and reference.GetAuthorityCode(None)
    return geometries, [feature.items() for feature in features], code


def vertices(geometry):
    if geometry.GetGeometryCount():
        return np.vstack([vertices(part) for part in geometry])
    return np.array(geometry.GetPoints() or np.empty((0, 2)))[:, :2]


def distances(points, line):
    """From each point to the nearest segment of a line."""
    along, offsets = np.diff(line, axis=0), points[:, None] - line[:-1]
    share = np.clip((offsets * along).sum(axis=2) / (along**2).sum(axis=1), 0, 1)
    return np.linalg.norm(offsets - share[..., None] * along, axis=2).min(axis=1)
