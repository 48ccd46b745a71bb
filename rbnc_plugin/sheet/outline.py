"""The outline that an image's own file gives its map: a GeoPDF's neatline, or a chart's border."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np
from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK
from ..coordinates.crs import reprojection, spatial_reference, to_wkt
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.mask_input import as_mask
from ..coordinates.source_view import shown_view
from ..runtime.raster_file import driver_of


def stated_outline(dataset: gdal.Dataset, frame: SourceFrame) -> Mask | None:
    """None if it gives none that lies on the image. In a converted copy, it may be stale."""
    driver = driver_of(dataset)
    with suppress(RbncError, ValueError):
        if driver == "PDF" and frame.geotransform and (wkt := dataset.GetMetadataItem("NEATLINE")):
            return as_mask(wkt, frame, feedback=DEFAULT_FEEDBACK.muted())
        if driver == "BSB" and (wkt := dataset.GetMetadataItem("BSB_CUTLINE")):
            view = shown_view(frame)
            crs = str(view.crs or to_wkt(dataset.GetGCPSpatialRef()))
            project = reprojection(str(to_wkt(spatial_reference(crs).CloneGeogCS())), crs)
            degrees = np.array(re.findall(r"-?[\d.]+", wkt), float).reshape(-1, 2)
            return as_mask(Mask.of([[view.to_source(project(degrees))]]), frame)
    return None
