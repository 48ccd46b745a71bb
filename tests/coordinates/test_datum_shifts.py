"""Inside QGIS, a reprojection lands where the canvas draws it."""

import numpy as np
import pytest
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt

qgis = pytest.importorskip("qgis.core")

PLACES = [  # each with several transformations, of which GDAL picks another than QGIS
    (4230, 4326, (-3, 40)),
    (23030, 3857, (440_000, 4_470_000)),
    (4267, 32614, (-100, 40)),
    (4326, 28407, (39, 55)),
    (4202, 7844, (145, -37)),
]


def crs(code):
    return qgis.QgsCoordinateReferenceSystem(f"EPSG:{code}")


def on_canvas(source, target, xy):
    moved = qgis.QgsCoordinateTransform(crs(source), crs(target), qgis.QgsProject.instance())
    return np.array([list(moved.transform(*point)) for point in xy.tolist()])


def choose_another(source, target):
    """Set the project to a transformation that QGIS would not take by itself."""
    offered = qgis.QgsDatumTransform.operations(crs(source), crs(target))
    usable = [each.proj for each in offered if each.isAvailable and "grid" not in each.proj]
    context = qgis.QgsCoordinateTransformContext()
    context.addCoordinateOperation(crs(source), crs(target), usable[-1])
    qgis.QgsProject.instance().setTransformContext(context)


@pytest.mark.parametrize(("source", "target", "place"), PLACES)
def test_reprojection_follows_the_project_both_ways(run, source, target, place):
    xy, landed = np.array([place], float), []
    for chosen in (False, True):
        if chosen:
            choose_another(source, target)
        there = reprojection(to_wkt(source), to_wkt(target))(xy)
        assert there == pytest.approx(on_canvas(source, target, xy), rel=1e-11)
        back = reprojection(to_wkt(target), to_wkt(source))(there)
        assert back == pytest.approx(on_canvas(target, source, there), rel=1e-11)
        landed.append(there)
    assert landed[0] != pytest.approx(landed[1], rel=1e-9)
