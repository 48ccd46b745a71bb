"""Writing a VRT of the image with the points as its GCPs, which gdalwarp takes."""

from __future__ import annotations

import numpy as np
from osgeo import gdal

from ...coordinates.crs import spatial_reference
from ...model.points import ControlPoints
from ...runtime.output import PathLike
from ...runtime.vrt import unplaced_view, vrt_text


def write(points: ControlPoints, image: gdal.Dataset, place: PathLike) -> str:
    heights = np.zeros(len(points)) if points.heights is None else np.nan_to_num(points.heights)
    rows = np.column_stack([points.target, heights, points.frame.to_pixels(points.source)])
    view = unplaced_view(image)
    view.SetGCPs(
        [gdal.GCP(*row, "", name) for row, name in zip(rows.tolist(), points.ids)],
        spatial_reference(points.crs) if points.crs else "",
    )
    return vrt_text(view, place)
