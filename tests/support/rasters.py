"""Small rasters and models for the raster tests."""

from dataclasses import replace

import numpy as np
import rbnc
from osgeo import gdal, gdal_array
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.engine.transform import Correction
from rbnc.rbnc_plugin.runtime.raster_file import open_raster


def write(path, planes, *, geotransform=None, crs=None, options=(), driver="GTiff", edit=None):
    """Save (bands, rows, columns) or (rows, columns). `edit` may change the dataset first."""
    dataset = gdal.GetDriverByName("MEM").CreateCopy("", gdal_array.OpenArray(planes))
    if geotransform:
        dataset.SetGeoTransform(geotransform)
    if crs:
        dataset.SetSpatialRef(spatial_reference(crs))
    if edit:
        edit(dataset)
    gdal.GetDriverByName(driver).CreateCopy(str(path), dataset, options=list(options))
    return path


def own_coordinates(path, columns, rows, **options):
    """An image whose pixels hold the (column, row) of their centres."""
    return write(path, np.indices((rows, columns), dtype=np.float32)[::-1] + 0.5, **options)


def fitted(image, truth, crs="EPSG:32632", *, nodes=6, part=(0, 0, 1, 1), **settings):
    """A model of `truth`, which takes source coordinates, from a grid over part of the image."""
    frame = raster_frame(open_raster(image))
    x, y = np.meshgrid(np.linspace(*part[::2], nodes), np.linspace(*part[1::2], nodes))
    source = frame.from_pixels(np.column_stack([x.ravel(), y.ravel()]) * frame.size)
    points = rbnc.ControlPoints.of(source, truth(source), crs, frame=frame)
    return rbnc.fit(points, **{"method": "geometric", **settings})


def corrected(model, correction):
    """`model` with a known correction, so that a test does not depend on what a fit learns."""
    stages = model.transform.geometry, Correction(correction)
    return replace(model, transform=replace(model.transform, stages=stages))


def turned(degrees, scale=2.0):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return lambda xy: xy @ np.array([[c, s], [-s, c]]) * scale + (500_000, 5_400_000)


def tilted(horizon):
    """The ground in a photo whose horizon is at y = `horizon`."""
    return lambda xy: (xy - (200, -300)) * 300 / (horizon - xy[:, 1:]) + (500_000, 5_400_000)


class Result:
    """A raster's pixels, and where they lie."""

    def __init__(self, path):
        self.dataset = open_raster(path)
        self.frame = raster_frame(self.dataset)
        self.band = self.dataset.GetRasterBand(1)
        columns, rows = self.frame.size
        self.planes = self.dataset.ReadAsArray().reshape(-1, rows, columns)
        self.shown = self.band.GetMaskBand().ReadAsArray() > 0
        centres = np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5
        self.centres = self.frame.from_pixels(centres).reshape(rows, columns, 2)

    def at(self, xy):
        """(n, bands) values at map positions."""
        columns, rows = np.floor(self.frame.to_pixels(np.asarray(xy))).astype(int).T
        return self.planes[:, rows, columns].T


def warped(model, image, name="out.tif", **options):
    rbnc.warp_raster(model, image, image.with_name(name), **options)
    return Result(image.with_name(name))
