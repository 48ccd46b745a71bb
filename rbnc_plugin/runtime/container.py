"""Files that hold many tables: GeoPackages, SQLite databases and file geodatabases."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..base.errors import RbncError

ENDINGS = (".gpkg", ".sqlite", ".db", ".sqlite3", ".gdb")
STYLES, PROJECTS = "layer_styles", "qgis_projects"  # QGIS's tables, which serve the whole file
_BOOKKEEPING = ("gpkg_", "rtree_", "sqlite_")
_PATIENCE = 5  # seconds to wait for another program's transaction


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to an existing database. Closing it undoes an unfinished transaction."""
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise RbncError(f"Cannot write {path}: {error}.") from error


def tables(path: Path) -> dict[str, str]:
    """Each table's name in lower case, with "raster" or "vector". Other files have no tables."""
    if path.is_dir() and path.suffix.lower() == ".gdb":
        return _geodatabase_tables(path)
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


def _geodatabase_tables(path: Path) -> dict[str, str]:
    from osgeo import gdal  # a model is saved and loaded without it

    from .gdal_state import gdal_errors

    with gdal_errors(f"Cannot read {path}"):
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount()))
        return {layer.GetName().lower(): "vector" for layer in layers}
