"""Where each sheet lies and how accurate it is, and the layer that shows this."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import ogr

from ..base.feedback import Feedback
from ..coordinates.mask import Mask
from ..engine.accuracy import Accuracy
from ..gcps.cells import guarded
from ..raster.placement import Placement
from ..runtime.destination import split_address
from ..runtime.output import PathLike
from ..sheet.sheet import Sheet
from ..vector.writer import LayerWriter, Schema, create_vector, pick_driver

# Names of up to ten letters, which a shapefile keeps.
FIELDS = {
    "sheet": str,
    "points": int,
    "ties": int,
    "blunders": int,
    "mean_error": float,
    "rmse": float,
    "expected": float,
    "seam_error": float,
    "pixel_size": float,
    "unit": str,
    "image": str,
}
_OGR_TYPES = {str: ogr.OFTString, int: ogr.OFTInteger, float: ogr.OFTReal}


@dataclass(frozen=True, eq=False)
class Footprint:
    """A sheet of a mosaic. Errors and sizes are in `unit`, and NaN where they are unknown."""

    image: str
    sheet: str  # the image's name without its folder and ending, and which map on it this is
    outline: Mask  # the polygons that it covers
    crs: str | None  # theirs, as WKT
    points: int  # the control points that were fitted
    ties: int  # the ties that were fitted
    blunders: int  # points and ties that were set aside
    mean_error: float  # at control points that were left out
    rmse: float
    expected: float  # the mean error to expect over the whole sheet
    seam_error: float  # how far it misses its neighbours on average, at ties that were left out
    pixel_size: float
    unit: str

    @classmethod
    def of(cls, sheet: Sheet, placement: Placement, outline: Mask) -> Footprint:
        model, ties = placement.model, placement.model.ties
        if model.frame.size:  # its mask may have been drawn after the fit
            frame = replace(model.frame, mask=placement.frame.mask)
            model = replace(model, points=replace(model.points, frame=frame))
        first, *beside = placement.source(placement.size / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        pixel = math.sqrt(abs(np.linalg.det(beside - first)))  # in source units
        return cls(
            str(sheet.image),
            sheet.stem,
            outline,
            placement.crs,
            int((model.used & ~ties).sum()),
            int((model.used & ties).sum()),
            len(model.outliers),
            model.accuracy.mean_error,
            model.accuracy.rmse,
            model.image_error,
            Accuracy.of(model.residuals[model.used & ties]).mean_error,
            pixel * model.ground_scale,
            model.unit,
        )

    def attributes(self, as_csv: bool = False) -> list[Any]:
        """The values of `FIELDS`, with None for an unknown one."""
        values = [getattr(self, name) for name in FIELDS]
        if as_csv:
            values = [guarded(value) if isinstance(value, str) else value for value in values]
        return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values]


def write_footprints(
    footprints: Sequence[Footprint], path: PathLike, inputs: Sequence[Any], feedback: Feedback
) -> None:
    file, table = split_address(path)
    fields = [ogr.FieldDefn(name, _OGR_TYPES[kind]) for name, kind in FIELDS.items()]
    definition = ogr.FeatureDefn()
    for field in fields:
        definition.AddFieldDefn(field)
    with create_vector(path, pick_driver(path, None), inputs, feedback) as output:
        name, crs = table or Path(file).stem, footprints[0].crs
        writer = LayerWriter(output, name, Schema(fields), ogr.wkbMultiPolygon, crs)
        for footprint in footprints:
            feature = ogr.Feature(definition)
            for place, value in enumerate(footprint.attributes(output.format == "CSV")):
                if value is not None:
                    feature.SetField(place, value)
            writer.write(
                feature, bytes(ogr.CreateGeometryFromWkt(footprint.outline.wkt).ExportToWkb())
            )
        del writer  # its layer must not outlive the file
