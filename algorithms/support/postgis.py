"""A PostGIS table as an output: written under another name, then swapped in one transaction."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from qgis.core import QgsDataSourceUri, QgsProviderConnectionException, QgsProviderRegistry

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.translation import tr

_PATIENCE = "SET LOCAL lock_timeout = '5s'"


class PostgisTable:
    """The table that a layer's source, `uri`, names."""

    def __init__(self, uri: str) -> None:
        self._uri, self._draft = QgsDataSourceUri(uri), f"rbnc_{uuid.uuid4().hex[:12]}"
        providers = QgsProviderRegistry.instance()
        self._connection = providers.providerMetadata("postgres").createConnection(uri, {})
        self.geometry_column = str(self._uri.geometryColumn())
        if not self._uri.schema():
            self._uri.setSchema(self._query("SELECT current_schema()")[0][0])

    @property
    def address(self) -> str:
        """As Processing names a layer in a database."""
        return f"postgres://{self._uri.uri(False)}"

    @property
    def draft_address(self) -> str:
        uri = QgsDataSourceUri(self._uri)
        uri.setTable(self._draft)
        return f"postgres://{uri.uri(False)}"

    def check(self, inputs: Iterable[Any]) -> None:
        """Raise if one of the layers `inputs` reads this table, or if it cannot be replaced."""
        for layer in inputs:
            if layer.providerType() == "postgres" and PostgisTable(layer.source())._reads(self):
                complaint = tr("The output {} would replace an input. Choose another name.")
                raise RbncError(complaint.format(self._uri.table()))
        # A rehearsal, undone by its own exception, finds views, locks and missing rights.
        rehearsal = (
            f"BEGIN {_PATIENCE}; DROP TABLE IF EXISTS {self._name()}; "
            f"CREATE TABLE {self._name()} (); RAISE SQLSTATE 'RB000'; "
            "EXCEPTION WHEN SQLSTATE 'RB000' THEN NULL; END"
        )
        self._query("DO E'" + rehearsal.replace("\\", "\\\\").replace("'", "''") + "'")

    def commit(self) -> None:
        """Statements that are sent together are one transaction."""
        self._query(
            f"{_PATIENCE}; DROP TABLE IF EXISTS {self._name()}; "
            f"ALTER TABLE {self._name(self._draft)} RENAME TO {_quoted(self._uri.table())}"
        )

    def discard(self) -> None:
        with suppress(RbncError):  # the error that ended the run says more
            self._query(f"DROP TABLE IF EXISTS {self._name(self._draft)}")

    def _reads(self, other: PostgisTable) -> bool:
        """The server is asked, since a database has many addresses, and a query many tables."""
        identity = "SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database()"
        if self._query(identity) != other._query(identity):
            return False
        table = self._uri.table()
        source = table if table.startswith("(") else self._name()
        plan = self._query(
            f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT * FROM {source} AS input"  # nosec B608
        )[0][0]
        steps = json.loads(plan) if isinstance(plan, str) else plan
        read = {(self._uri.schema(), table), *_relations(steps[0]["Plan"])}
        return (other._uri.schema(), other._uri.table()) in read

    def _name(self, table: str | None = None) -> str:
        return f"{_quoted(self._uri.schema())}.{_quoted(table or self._uri.table())}"

    def _query(self, sql: str) -> list[list[Any]]:
        try:
            return list(self._connection.executeSql(sql))
        except QgsProviderConnectionException as error:
            # QGIS's message repeats the statement, or the address with its password.
            _, found, reason = str(error).rpartition("ERROR:")
            reason = reason.partition("CONTEXT:")[0].strip() if found else tr("no connection")
            complaint = tr("Cannot write the table {} of the database {}: {}")
            table, database = self._uri.table(), self._uri.database() or self._uri.service()
            raise RbncError(complaint.format(table, database, reason)) from None


def _relations(step: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "Relation Name" in step:
        yield step["Schema"], step["Relation Name"]
    for inner in step.get("Plans", ()):
        yield from _relations(inner)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
