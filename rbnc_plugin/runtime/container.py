"""Files that hold many tables: GeoPackages, SQLite databases and file geodatabases."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from osgeo import gdal, ogr

from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from .gdal_errors import gdal_errors
from .gdal_options import gdal_options

ENDINGS = (".gpkg", ".sqlite", ".db", ".sqlite3", ".gdb")
STYLES, PROJECTS = "layer_styles", "qgis_projects"  # QGIS's tables, which serve the whole file
_BOOKKEEPING = ("gpkg_", "rtree_", "sqlite_")
_PATIENCE = 5  # seconds to wait for another program's transaction


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to an existing database. Closing it undoes an unfinished transaction."""
    try:
        with closing(sqlite3.connect(path, _PATIENCE, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise RbncError(f"Cannot write {path}: {error}.") from error


def tables(path: Path) -> dict[str, str]:
    """Each table's name in lower case, with "raster" or "vector". Other files have no tables."""
    if path.is_dir() and path.suffix.lower() == ".gdb":
        with gdal_errors(f"Cannot read {path}"):
            dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
            return {layer.GetName().lower(): "vector" for layer in _layers(dataset)}
    if not path.is_file() or path.suffix.lower() == ".mbtiles":  # whose tables make one raster
        return {}
    with connected(path) as database:
        try:
            rows = database.execute(
                "SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'view')"
            )
        except sqlite3.DatabaseError as error:
            if "not a database" in str(error):
                return {}
            raise  # a locked or damaged database must not pass for an empty one
        names = [name for (name,) in rows]
        found = {name: "vector" for name in names if not name.startswith(_BOOKKEEPING)}
        if "gpkg_contents" in names:
            rasters = database.execute(
                "SELECT lower(table_name) FROM gpkg_contents "
                "WHERE data_type IN ('tiles', '2d-gridded-coverage')"
            )
            found.update({name: "raster" for (name,) in rasters})
    return found


def refuse_busy(path: Path) -> None:
    """Raise if another program is in the middle of changing the database."""
    if path.is_file():
        with connected(path) as database:
            database.execute("BEGIN IMMEDIATE")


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
