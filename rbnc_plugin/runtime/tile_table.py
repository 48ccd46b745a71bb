"""Copying a raster from one GeoPackage to another in one transaction, which GDAL cannot do.

A raster is a table of tiles, and rows that name it in the tables of the OGC GeoPackage standard.
"""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any

from ..base.errors import RbncError
from ..base.feedback import Feedback
from .container import connected

Row = dict[str, Any]

# Each with the column that names the raster. A table comes after those that it refers to.
_REGISTERS = {
    "gpkg_contents": "table_name",
    "gpkg_tile_matrix_set": "table_name",
    "gpkg_tile_matrix": "table_name",
    "gpkg_extensions": "table_name",
    "gpkg_2d_gridded_coverage_ancillary": "tile_matrix_set_name",
    "gpkg_2d_gridded_tile_ancillary": "tpudt_name",
    "gpkg_metadata_reference": "table_name",
}
_FIRST_CUSTOM_CRS = 100_000  # as GDAL numbers them


def copy_raster(draft: Path, final: Path, name: str, feedback: Feedback) -> None:
    """Put the raster `name`, the draft's only one, in `final`, over its namesake."""
    with connected(final) as database:
        database.row_factory = sqlite3.Row
        database.execute("ATTACH ? AS draft", [str(draft)])
        database.execute("BEGIN IMMEDIATE")
        if "gpkg_contents" not in _table_names(database, "main"):
            raise RbncError(f"{final} is a database, but no GeoPackage. Choose another name.")
        _remove(database, name)
        _create_missing_tables(database)
        _register(database)
        database.set_progress_handler(feedback.cancelled, 10_000)
        try:
            table = quoted(name)
            database.execute(f"INSERT INTO main.{table} SELECT * FROM draft.{table}")  # nosec B608
        finally:
            feedback.step(1)  # SQLite calls cancelling a failure
        database.set_progress_handler(None, 0)
        database.execute("COMMIT")


def _remove(database: sqlite3.Connection, name: str) -> None:
    present = _table_names(database, "main")
    if "gpkg_metadata_reference" in present:
        database.execute(
            "DELETE FROM main.gpkg_metadata WHERE id IN (SELECT md_file_id "
            "FROM main.gpkg_metadata_reference GROUP BY md_file_id "
            "HAVING count(*) = sum(lower(table_name) = lower(?)))",
            [name],
        )
    for table, column in reversed(_REGISTERS.items()):
        if table in present:
            database.execute(
                f"DELETE FROM main.{table} WHERE lower({column}) = lower(?)",  # nosec B608
                [name],
            )
    database.execute(f"DROP TABLE IF EXISTS main.{quoted(name)}")


def _create_missing_tables(database: sqlite3.Connection) -> None:
    present = _table_names(database, "main")
    query = "SELECT tbl_name, sql FROM draft.sqlite_master WHERE sql NOTNULL ORDER BY rowid"
    for table, definition in database.execute(query).fetchall():
        if table not in present and not table.startswith("sqlite_"):
            database.execute(definition)


def _register(database: sqlite3.Connection) -> None:
    """Copy the rows that describe the raster. Their numbers may be taken, so they get new ones."""
    crs_ids = {
        row["srs_id"]: _crs_id(database, row)
        for row in _rows(database, "draft", "gpkg_spatial_ref_sys")
    }
    metadata_ids = {}
    for row in _rows(database, "draft", "gpkg_metadata"):
        metadata_ids[row["id"]] = _insert(database, "gpkg_metadata", {**row, "id": None})
    extensions = _rows(database, "main", "gpkg_extensions")
    known = {(row["table_name"], row["extension_name"]) for row in extensions}
    titles = {row["identifier"] for row in _rows(database, "main", "gpkg_contents")}
    for table in _REGISTERS:
        for row in _rows(database, "draft", table):
            if (row.get("table_name"), row.get("extension_name")) in known:
                continue
            row.pop("id", None)
            if "srs_id" in row:
                row["srs_id"] = crs_ids[row["srs_id"]]
            if "md_file_id" in row:
                row["md_file_id"] = metadata_ids[row["md_file_id"]]
            if row.get("identifier") in titles:  # which must be unique
                row["identifier"] = None
            _insert(database, table, row)


def _crs_id(database: sqlite3.Connection, crs: Row) -> int:
    """The number of a CRS in the final file, which gains it if need be."""
    rows = _rows(database, "main", "gpkg_spatial_ref_sys")
    if crs["organization"].upper() != "NONE" or crs["srs_id"] <= 0:
        keys = ["organization", "organization_coordsys_id"]
    else:
        keys = [key for key in crs if key.startswith("definition")]
    for row in rows:
        if all(row.get(key) == crs[key] for key in keys):
            return int(row["srs_id"])
    taken = {row["srs_id"] for row in rows}
    number = max(*taken, _FIRST_CUSTOM_CRS) + 1 if crs["srs_id"] in taken else crs["srs_id"]
    # An extension of the standard adds columns, and either file may lack them.
    columns = database.execute("PRAGMA main.table_info(gpkg_spatial_ref_sys)")
    present = {column["name"] for column in columns}
    for column, kind in (
        ("definition_12_063", "TEXT NOT NULL DEFAULT 'undefined'"),
        ("epoch", "DOUBLE"),
    ):
        if column in crs and column not in present:
            database.execute(f"ALTER TABLE main.gpkg_spatial_ref_sys ADD COLUMN {column} {kind}")
    if "definition_12_063" in present:
        crs = {"definition_12_063": "undefined", **crs}
    _insert(database, "gpkg_spatial_ref_sys", {**crs, "srs_id": number})
    return int(number)


def _table_names(database: sqlite3.Connection, schema: str) -> set[str]:
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table'"  # nosec B608
    return {name for (name,) in database.execute(query)}


def _rows(database: sqlite3.Connection, schema: str, table: str) -> list[Row]:
    if table not in _table_names(database, schema):
        return []
    return [dict(row) for row in database.execute(f"SELECT * FROM {schema}.{table}")]  # nosec B608


def _insert(database: sqlite3.Connection, table: str, row: Row) -> int | None:
    columns, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    query = f"INSERT INTO main.{table} ({columns}) VALUES ({marks})"  # nosec B608
    return database.execute(query, list(row.values())).lastrowid


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
