"""Copying vector layers into a container that holds others."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal, ogr

from ..base.errors import RbncError
from ..base.feedback import Feedback
from .container import PROJECTS, STYLES
from .gdal_state import gdal_errors, gdal_options


def copy_layers(draft: Path, final: Path, feedback: Feedback) -> None:
    """Put the draft's vector layers in `final`, over their namesakes, in one transaction."""
    complaint = f"Cannot add the layer to {final}"
    source = target = None
    try:
        # GDAL's faster way of copying fails on a field that is named ogc_fid.
        with gdal_errors(complaint), gdal_options(OGR2OGR_USE_ARROW_API="NO"):
            source = gdal.OpenEx(str(draft), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
            flags = gdal.OF_VECTOR | gdal.OF_UPDATE | gdal.OF_VERBOSE_ERROR
            target = gdal.OpenEx(str(final), flags)
            names = [layer.GetName() for layer in _layers(source)]
            shared = [n for n in (STYLES, PROJECTS) if n in names and target.GetLayerByName(n)]
            names = [name for name in names if name not in shared]
            options = ["-overwrite", "-ds_transaction", "-gt", "unlimited"]
            if target.GetDriver().ShortName == "SQLite":
                options += ["-lco", "LAUNDER=NO"]  # or names would turn to lower case
            gdal.VectorTranslate(
                target,
                source,
                options=[*options, *names],
                callback=lambda *_: not feedback.cancelled(),
            )
        if STYLES in shared:
            with gdal_errors(complaint):
                _copy_styles(source.GetLayerByName(STYLES), target.GetLayerByName(STYLES), names)
    except RbncError:
        feedback.step(1)  # GDAL calls cancelling a failure
        raise
    finally:
        source = target = None  # closes them


def _layers(dataset: gdal.Dataset) -> list[ogr.Layer]:
    return [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]


def _copy_styles(new: ogr.Layer, old: ogr.Layer, layers: list[str]) -> None:
    """Add the styles of `layers`. One that the user has saved under the same name stays."""
    saved = [(style["f_table_name"], style["styleName"], style["useAsDefault"]) for style in old]
    taken = {(layer, name) for layer, name, _default in saved}
    with_default = {layer for layer, _name, default in saved if default}
    for style in new:
        layer = style["f_table_name"]
        if layer in layers and (layer, style["styleName"]) not in taken:
            copy = ogr.Feature(old.GetLayerDefn())
            copy.SetFrom(style)
            if layer in with_default:
                copy["useAsDefault"] = 0
            old.CreateFeature(copy)
