"""Made-up towns as vector files, and a way to misplace them."""

import numpy as np
from osgeo import ogr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference, to_wkt
from scipy.spatial import Delaunay

UTM, CORNER, SIDE = 32632, np.array([500_000, 5_200_000]), 1000


def parcels(seed=0, count=250):
    """Closed rings: triangles between random corners, without the slivers along the rim."""
    corners = CORNER + np.random.default_rng(seed).uniform(0, SIDE, (count, 2))
    rings = corners[Delaunay(corners - CORNER).simplices[:, [0, 1, 2, 0]]]
    return rings[lengths(np.diff(rings, axis=1)).max(axis=1) < 0.16 * SIDE]


def streets(seed=0):
    """Half of the parcels' edges."""
    rings = parcels(seed)
    edges = np.concatenate([rings[:, i : i + 2] for i in range(3)])
    edges = np.unique(np.sort(edges @ [1, 1j], axis=1), axis=0)
    edges = np.random.default_rng(seed).permutation(edges)[::2]
    return np.stack([edges.real, edges.imag], axis=-1)


def regular_town(blocks, side=50):
    steps, end = np.arange(blocks + 1) * side, blocks * side
    lines = np.array([[(step, 0), (step, end)] for step in steps], float)
    return CORNER + np.concatenate([lines, lines[..., ::-1]])


def bent(xy):
    """Some 25 m off, and bent by 5 m."""
    return xy + (20, -15) + 5 * np.sin((xy - CORNER)[..., ::-1] / 350)


def in_feet(xy, turn=2.0):
    """Bent, and in a drawing's own coordinates."""
    cos, sin = np.cos(turn), np.sin(turn)
    return (bent(xy) - CORNER) @ [[cos, sin], [-sin, cos]] / 0.3048


def cut(lines, parts=4):
    """With more vertices, so that a bend shows."""
    shares = np.arange(parts)[:, None] / parts
    inner = lines[:, :-1, None] + np.diff(lines, axis=1)[:, :, None] * shares
    return np.concatenate([inner.reshape(len(lines), -1, 2), lines[:, -1:]], axis=1)


def write(path, shapes, crs=UTM):
    """Points, lines, or polygons if the lines are closed."""
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = dataset.CreateLayer(path.stem, crs and spatial_reference(to_wkt(crs)))
    layer.StartTransaction()
    for shape in shapes:
        text = ", ".join(f"{x!r} {y!r}" for x, y in np.atleast_2d(shape).tolist())
        closed = shape.ndim == 2 and (shape[0] == shape[-1]).all()
        form = (
            "POINT ({})" if shape.ndim == 1 else "POLYGON (({}))" if closed else "LINESTRING ({})"
        )
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt(form.format(text)))
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return path
