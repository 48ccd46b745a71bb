"""The parameter FORMAT: a list in dialogs, and the name of any GDAL driver in scripts."""

from __future__ import annotations

from typing import Any, NamedTuple

from qgis.core import QgsProcessingParameterString

from ...rbnc_plugin.translation import tr
from .parameters import advanced


class ListedFormat(NamedTuple):
    title: str
    endings: tuple[str, ...]  # the usual one first


FORMATS = {
    "GTiff": ListedFormat(tr("GeoTIFF"), (".tif", ".tiff")),
    "COG": ListedFormat(tr("Cloud Optimized GeoTIFF (COG)"), (".tif", ".tiff")),
    "VRT": ListedFormat(tr("VRT, which refers to the untouched image"), (".vrt",)),
    "GPKG": ListedFormat(tr("GeoPackage"), (".gpkg",)),
    "PNG": ListedFormat(tr("PNG"), (".png",)),
    "JPEG": ListedFormat(tr("JPEG"), (".jpg", ".jpeg")),
    "JP2OpenJPEG": ListedFormat(tr("JPEG 2000"), (".jp2",)),
    "WEBP": ListedFormat(tr("WebP"), (".webp",)),
    "MBTiles": ListedFormat(tr("MBTiles, for web maps"), (".mbtiles",)),
    "XYZ tiles": ListedFormat(tr("Web tiles in a folder, with a page to view them"), (".tiles",)),
    "KMLSUPEROVERLAY": ListedFormat(tr("KMZ, for Google Earth"), (".kmz",)),
}


def format_parameter() -> Any:
    parameter = QgsProcessingParameterString("FORMAT", tr("Output format"), optional=True)
    parameter.setMetadata({"widget_wrapper": {"value_hints": list(FORMATS)}})
    return advanced(
        parameter, tr("If not set, the output's ending tells. A script may name any GDAL driver.")
    )


def usual_ending(driver: str | None) -> str | None:
    """With its dot. None for a driver that is not listed."""
    return FORMATS[driver].endings[0] if driver in FORMATS else None
