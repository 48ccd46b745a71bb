"""Layers of vector files on their way from OGR to OGR."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from osgeo import gdal, ogr

from .arrow import Columns, has_columns, read_columns
from .mover import BATCH_BYTES, BATCH_FEATURES, Batch, Moving, in_batches
from .styles import has_styles, restyle
from .uncertainty import ELLIPSE_FIELDS
from .wkb import Packed
from .writer import LayerWriter, Output, Schema


@dataclass(frozen=True, eq=False)
class FileLayer:
    """A layer to be moved."""

    dataset: gdal.Dataset
    layer: ogr.Layer
    crs: str | None  # that it is labelled with
    kind: int  # its type of geometry
    ids: Container[int] | None = None  # of the features to move, if not all

    @cached_property
    def styled(self) -> bool:
        return has_styles(self.layer, self.dataset)

    def features(self) -> Iterator[tuple[ogr.Feature, bytes]]:
        """Each feature, with its geometry as WKB."""
        self.layer.ResetReading()
        for feature in iter(self.layer.GetNextFeature, None):
            if self.ids is None or feature.GetFID() in self.ids:
                # The method of this name keeps a weak set for each feature: a fifth of the job.
                geometry = ogr._ogr.Feature_GetGeometryRef(feature)
                yield (
                    feature,
                    b"" if geometry is None else bytes(geometry.ExportToIsoWkb(ogr.wkbNDR)),
                )


class FileCopy:
    """The moved copy of a layer in `placed`, and the ellipses of its points in `drawn`."""

    def __init__(
        self,
        source: FileLayer,
        name: str,
        placed: Output,
        drawn: Output | None,
        crs: str | None,
        options: Moving,
    ) -> None:
        self._source, kind = source, source.kind
        schema, spatial = Schema.of(source.layer, source.dataset), kind != ogr.wkbNone
        self._more = options.error_fields(_dimension(kind)) if spatial else ()
        self._writer = LayerWriter(placed, name, schema, kind, crs, self._more)
        self._ellipses = None
        if drawn and spatial and not _dimension(kind):
            self._ellipses = LayerWriter(
                drawn, f"{name}_ellipses", schema, ogr.wkbPolygon, crs, ELLIPSE_FIELDS, False
            )
        self._by_columns = (
            has_columns(source.layer, source.dataset)
            and self._writer.takes_columns
            and not (self._ellipses or source.styled or source.ids is not None)
        )
        self.crs = source.crs
        if source.dataset.GetDriver().ShortName == "DXF":
            styles = "the layers' colours" if placed.format == "DXF" else "colours and text styles"
            placed.feedback.warn(
                "Blocks and dimensions are broken up, circles and arcs become polylines, and "
                f"{styles} and hatch patterns are not kept. To keep them, write the whole drawing "
                "as a DXF, without errors and with a model that does not mirror."
            )

    def read(self, factor: int) -> Iterable[tuple[Any, Packed]]:
        if not self._by_columns:
            return in_batches(self._source.features(), factor)
        layer, size = self._source.layer, os.path.getsize(self._source.dataset.GetDescription())
        fitting = BATCH_BYTES * layer.GetFeatureCount() // size  # if the file holds nothing else
        return read_columns(layer, factor * min(max(fitting, 16), 4 * BATCH_FEATURES))

    def write(self, batch: Batch) -> None:
        if isinstance(batch.features, Columns):
            self._writer.write_columns(batch.features, batch.geometries, batch.errors.T)
            return
        if self._source.styled:
            for feature, slopes in zip(batch.features, batch.slopes()):
                restyle(feature, slopes)
        for row in batch.rows():
            self._writer.write(*row)
        if self._ellipses:
            for owner, wkb, values in batch.ellipses:
                self._ellipses.write(batch.features[owner], wkb, values)


def _dimension(geometry_type: int) -> int | None:
    """0 for points, 1 for lines, 2 for polygons; None for a type that may hold any."""
    for dimension, kinds in enumerate(
        (
            (ogr.wkbPoint, ogr.wkbMultiPoint),
            (ogr.wkbCurve, ogr.wkbMultiCurve),
            (ogr.wkbSurface, ogr.wkbMultiSurface),
        )
    ):
        if any(ogr.GT_IsSubClassOf(geometry_type, kind) for kind in kinds):
            return dimension
    return None
