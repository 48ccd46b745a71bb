"""Filling a GeoPackage's raster table with PNG tiles, which GDAL would encode on one core."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from ..base.feedback import Feedback
from ..base.threads import in_order
from ..runtime.container import connected
from ..runtime.tile_table import quoted
from .grid import Grid
from .patches import Window
from .png import TILE, read_window, tiles_in


def fill_table(
    draft: Path, target: Path, table: str, grid: Grid, complaint: str, feedback: Feedback
) -> None:
    """`target` has the table, empty and of the size of `draft`, whose last band is alpha."""

    def cut(piece: Window) -> list[tuple[int, int, bytes]]:
        left, top, tiles = (
            piece.column // TILE,
            piece.row // TILE,
            tiles_in(read_window(draft, piece, complaint)),
        )
        return [(left + column, top + row, picture) for column, row, picture in tiles]

    pieces = Window(0, 0, grid.columns, grid.rows).tiles(4 * TILE)
    with connected(target) as database, closing(in_order(cut, pieces)) as cuts:
        ((zoom,),) = database.execute("SELECT max(zoom_level) FROM gpkg_tile_matrix")
        columns = "zoom_level, tile_column, tile_row, tile_data"
        insertion = f"INSERT INTO {quoted(table)} ({columns}) VALUES (?, ?, ?, ?)"  # nosec B608
        database.execute("BEGIN")
        for done, tiles in enumerate(cuts, 1):
            database.executemany(insertion, [(zoom, *tile) for tile in tiles])
            feedback.step(done / len(pieces))
        database.execute("COMMIT")
