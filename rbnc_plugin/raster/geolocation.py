"""Having GDAL warp one array into another, with a patch's nodes as the output's geolocation."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array

from ..base.arrays import Array
from .patches import Patch

# Older versions, as in QGIS 3 for macOS, take geolocation for an output only in a warped VRT.
_DIRECT = int(gdal.VersionInfo()) >= 3_06_00_00
_SHORTCUT = 0.008  # source pixels: small beside the nodes' own tolerance


def allowed_shortcut(patch: Patch) -> float:
    """How far GDAL may stray to look up fewer positions, which saves a quarter to a half.

    It tests a line only at its middle. That is sound where each row of nodes is a parabola.
    """
    rows = patch.nodes.swapaxes(0, 1).reshape(patch.nodes.shape[1], -1)
    parabolas = np.linalg.qr(np.vander(np.linspace(-1, 1, len(rows)), 3))[0]
    misses = rows - parabolas @ (parabolas.T @ rows)
    return _SHORTCUT if patch.step > 1 and (np.abs(misses) < _SHORTCUT / 2).all() else 0


def warp_patch(output: Array, pixels: Array, patch: Patch, **options: Any) -> None:
    """Draw `pixels` on `output`, both (bands, rows, columns). `options` are those of gdal.Warp."""
    nodes = np.moveaxis(patch.nodes - patch.source[:2], -1, 0)
    # A pixel that has its own node would be spoilt by a neighbour's NaN. Older versions take none.
    if patch.step == 1 or not _DIRECT:
        nodes = np.nan_to_num(nodes, nan=-1.0 - patch.source.columns)
    with _in_memory(nodes) as name:
        geolocation = {
            "X_DATASET": name,
            "X_BAND": "1",
            "Y_DATASET": name,
            "Y_BAND": "2",
            "PIXEL_OFFSET": str(0.5 - patch.step),
            "LINE_OFFSET": str(0.5 - patch.step),
            "PIXEL_STEP": str(patch.step),
            "LINE_STEP": str(patch.step),
            "GEOREFERENCING_CONVENTION": "TOP_LEFT_CORNER",
        }
        if _DIRECT:
            _directly(output, pixels, geolocation, options)
        else:
            drawn = _through_vrt(patch, pixels, geolocation, options).reshape(output.shape)
            shown = (drawn[-1] != 0) & ~_beside_holes(patch) if options["dstAlpha"] else True
            np.copyto(output, drawn, where=shown)


def _directly(output: Array, pixels: Array, geolocation: dict[str, str], options: dict) -> None:
    dataset = gdal_array.OpenArray(output)
    dataset.SetMetadata(geolocation, "GEOLOCATION")
    transformer = [
        "SRC_METHOD=NO_GEOTRANSFORM",
        "DST_METHOD=GEOLOC_ARRAY",
        "GEOLOC_BACKMAP_OVERSAMPLE_FACTOR=0.1",  # the way back is never used
    ]
    gdal.Warp(dataset, gdal_array.OpenArray(pixels), transformerOptions=transformer, **options)
    dataset.FlushCache()


def _through_vrt(patch: Patch, pixels: Array, geolocation: dict[str, str], options: dict) -> Array:
    """Let GDAL describe a plain warp, and put the geolocation in place of its geotransform."""
    items = "".join(f'<MDI key="{key}">{value}</MDI>' for key, value in geolocation.items())
    transformer = f"<GeoLocTransformer><Metadata>{items}</Metadata></GeoLocTransformer>"
    _, _, columns, rows = patch.window
    with _in_memory(pixels) as source:
        plain = gdal.Warp(
            "",
            source,
            format="VRT",
            outputBounds=(0, 0, columns, rows),
            width=columns,
            height=rows,
            transformerOptions=["SRC_METHOD=NO_GEOTRANSFORM"],
            **options,
        )
        text = plain.GetMetadata("xml:VRT")[0]
        for pattern, replacement in (
            ("(?s)<DstGeoTransform>.*</DstInvGeoTransform>", f"<Dst>{transformer}</Dst>"),
            ("<SrcNoDataReal>[^<]+", f"<SrcNoDataReal>{options['srcNodata']}"),  # GDAL rounds it
        ):
            text = re.sub(pattern, replacement, text)
        return gdal.Open(text).ReadAsArray()


def _beside_holes(patch: Patch) -> Array:
    """(rows, columns): the pixels that are interpolated from a node without a position."""
    holes, (_, _, columns, rows) = np.isnan(patch.nodes[1:, 1:, 0]), patch.window
    if patch.step > 1:
        holes = holes[:-1, :-1] | holes[1:, :-1] | holes[:-1, 1:] | holes[1:, 1:]
    return holes.repeat(patch.step, axis=0)[:rows].repeat(patch.step, axis=1)[:, :columns]


@contextmanager
def _in_memory(planes: Array) -> Iterator[str]:
    """The name of a file that holds them."""
    name = f"/vsimem/rbnc-{uuid.uuid4().hex}.tif"
    try:
        plain = ["INTERLEAVE=BAND", "PHOTOMETRIC=MINISBLACK"]
        gdal.GetDriverByName("GTiff").CreateCopy(name, gdal_array.OpenArray(planes), options=plain)
        yield name
    finally:
        gdal.Unlink(name)
