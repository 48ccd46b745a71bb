"""The way between a layer's coordinates and a model's source frame."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from osgeo import gdal

from ..base.arrays import Array, Mapping, lengths
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..runtime.gdal_state import gdal_errors
from .crs import crs_name, reprojection, same_crs, spatial_reference
from .frame import SourceFrame
from .rpcs import rpc_metadata

_ROUNDS = 20  # each gains about two digits


def unchanged(xy: Array) -> Array:
    return xy


@dataclass(frozen=True)
class SourceView:
    """Coordinates in which the source is seen. Both mappings give NaN where there is no answer."""

    crs: str | None = None
    to_source: Mapping = unchanged
    from_source: Mapping = unchanged


def defined_crs(crs: str | None) -> str | None:
    """`crs`, unless it is one of GeoPackage's stand-ins for a missing CRS."""
    if not crs or str(spatial_reference(crs).GetName()).lower().startswith("undefined"):
        return None
    return crs


def layer_view(
    frame: SourceFrame, crs: str | None, sample: Array, feedback: Feedback = DEFAULT_FEEDBACK
) -> SourceView:
    """How a layer labelled `crs` (WKT) relates to `frame`, with a line in the log.

    `sample` holds some of the layer's (n, 2) positions. They tell a layer traced on the warped
    view of a raster with embedded GCPs or RPCs from one in that raster's pixels.
    """
    crs = defined_crs(crs)
    if frame.kind == "map":
        view = _relabelled(SourceView(frame.crs), crs)
        if crs and frame.crs and view.to_source is not unchanged:
            feedback.info(f"Reprojecting from {crs_name(crs)} to {crs_name(frame.crs)} first.")
        return view
    if (shown := shown_view(frame)).to_source is not unchanged:
        # The label may be a mere project CRS, so the positions decide. Ties go to the first.
        readings = _relabelled(shown, crs), shown, SourceView()
        view = min(readings, key=lambda reading: _miss(frame, reading.to_source(sample)))
        if view.to_source is not unchanged:
            feedback.info(
                "The positions lie on the raster as QGIS shows it, warped by its embedded control "
                "points or RPCs. They are taken back to its pixels first."
            )
            return view
    if crs:
        feedback.info(
            f"The layer's CRS, {crs_name(crs)}, is ignored: the source has no CRS, so the "
            "coordinates are taken as they are."
        )
    return SourceView()


def shown_view(frame: SourceFrame) -> SourceView:
    """The coordinates in which QGIS shows the source: a layer in them lies on top of it."""
    if not frame.shown_warped:
        return SourceView(frame.crs)
    try:
        transformer = _transformer(frame)
    except RbncError:  # QGIS fails in the same way, and shows plain pixels
        return SourceView()

    lock = threading.Lock()  # a transformer serves one thread at a time

    def apply(xy: Array, to_pixels: bool) -> Array:
        if not len(xy):
            return xy
        moved, found = xy, np.zeros(len(xy))
        with lock, suppress(RbncError), gdal_errors("No such pixel"):
            moved, found = transformer.TransformPoints(int(to_pixels), xy.tolist())
        return np.where(np.array(found, dtype=bool)[:, None], np.array(moved)[:, :2], np.nan)

    def from_source(source: Array) -> Array:
        # The view is drawn by the map-to-pixel polynomial, and GDAL's other one is only nearly
        # its inverse: move the aim until the two agree.
        aim = pixels = frame.to_pixels(source)
        for _ in range(_ROUNDS):
            shown = apply(aim, False)
            miss = pixels - apply(shown, True)
            if not (lengths(miss) > 1e-6).any():
                break
            aim = aim + miss
        return np.where(lengths(miss)[:, None] < 0.01, shown, np.nan)

    return SourceView(frame.view_crs, lambda xy: frame.from_pixels(apply(xy, True)), from_source)


def _transformer(frame: SourceFrame) -> gdal.Transformer:
    """For GCPs, GDAL picks the method, as it does for QGIS; its choice depends on its version."""
    with gdal_errors("The raster's embedded control points or RPCs define no view"):
        holder, options = gdal.GetDriverByName("MEM").Create("", 1, 1, 0), []
        if frame.view_gcps is not None:
            rows = frame.view_gcps.tolist()
            holder.SetGCPs([gdal.GCP(x, y, 0, pixel, line) for pixel, line, x, y in rows], "")
        elif frame.rpcs is not None:  # QGIS lays the image on a level at the RPCs' mean height
            holder.SetMetadata(metadata := rpc_metadata(frame.rpcs), "RPC")
            options = [f"RPC_HEIGHT={metadata['HEIGHT_OFF']}", "RPC_PIXEL_ERROR_THRESHOLD=1e-6"]
        return gdal.Transformer(holder, None, options)


def _relabelled(view: SourceView, crs: str | None) -> SourceView:
    """`view`, reached from another CRS."""
    if not crs or not view.crs or same_crs(crs, view.crs):
        return view
    there, back = reprojection(crs, view.crs), reprojection(view.crs, crs)
    return SourceView(
        crs, lambda xy: view.to_source(there(xy)), lambda source: back(view.from_source(source))
    )


def _miss(frame: SourceFrame, source: Array) -> float:
    """How many pixels the typical position lies outside the raster."""
    pixels = frame.to_pixels(source)
    outside = lengths(pixels - np.clip(pixels, 0, frame.size or np.inf))
    return float(np.median(np.where(np.isnan(outside), np.inf, outside))) if len(pixels) else 0.0
