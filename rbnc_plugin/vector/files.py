"""Reading vector files through OGR."""

from __future__ import annotations

from collections.abc import Iterator

from osgeo import ogr


def read_features(layer: ogr.Layer) -> Iterator[tuple[ogr.Feature, bytes]]:
    """Each feature, with its geometry as WKB."""
    layer.ResetReading()
    for feature in iter(layer.GetNextFeature, None):
        # The method of this name keeps a weak set for each feature, which costs a fifth of the job.
        geometry = ogr._ogr.Feature_GetGeometryRef(feature)
        wkb = b"" if geometry is None else bytes(geometry.ExportToIsoWkb(ogr.wkbNDR))
        yield feature, wkb
