"""Applying a PROJ pipeline as GDAL's -ct does."""

import numpy as np
from osgeo import osr
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference


def through_proj(model, pipeline, source, source_crs=None):
    options = osr.CoordinateTransformationOptions()
    options.SetOperation(pipeline)
    systems = source_crs or model.frame.crs or "EPSG:3857", model.crs or "EPSG:3857"
    operation = osr.CreateCoordinateTransformation(*map(spatial_reference, systems), options)
    return np.array(operation.TransformPoints(np.asarray(source, float).tolist()))[:, :2]
