"""Cutting a picture into web tiles at every zoom level, as MBTiles or as a folder.

GDAL's own overviews of MBTiles end where the picture fits one tile, and it encodes on one core.
So each level is cut piece by piece, and the pieces' tiles are gathered in one file.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.bounds import Bounds, bounds_of
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.threads import in_order
from ..runtime.container import connected
from ..runtime.gdal_state import gdal_errors
from .copying import copy_draft
from .formats import Format
from .grid import Grid
from .patches import Window
from .png import TILE, read_window, tiles_in

_HALF_WORLD = math.pi * 6_378_137
_DEEPEST_ZOOM = 22  # the last at which GDAL's 32 bits count the world's pixels


def zoom_of(grid: Grid) -> float:
    return math.log2(2 * _HALF_WORLD / TILE / min(grid.pixel_width, grid.pixel_height))


def on_zoom_level(grid: Grid) -> Grid:
    """The same area in the pixels of the first zoom level that keeps its detail."""
    zoom = min(max(math.ceil(zoom_of(grid) - 0.1), 0), _DEEPEST_ZOOM)  # 7 % is not worth a level
    across, pixel = TILE * 2**zoom, 2 * _HALF_WORLD / (TILE * 2**zoom)
    corners = grid.to_map(np.array([[0, 0], [grid.columns, grid.rows]]))
    first, last = (corners * (1, -1) + _HALF_WORLD) / pixel
    # A sheet across 180° runs on past the edge, and its tiles wrap. A world map ends there.
    reach = across * (last[0] - first[0] < 0.98 * across)
    limits = (-reach, 0), (across + reach, across)
    (left, top), (right, bottom) = np.clip([np.floor(first), np.ceil(last)], *limits)
    if left == right or top == bottom:
        raise RbncError("The image lies beyond the edge of web maps, which end at 85° of latitude.")
    extent = np.array([left, across - bottom, right, across - top]) * pixel - _HALF_WORLD
    return Grid.over(Bounds(*extent.tolist()), np.array([pixel, pixel]))


def in_whole_tiles(grid: Grid) -> Grid:
    """A grid on a zoom level, grown to the edges of the tiles that it touches."""
    corner = np.array([grid.left + _HALF_WORLD, _HALF_WORLD - grid.top]) / grid.pixel_width
    left, top = (np.rint(corner).astype(int) % TILE).tolist()
    x, y = grid.to_map(np.array([-left, -top])).tolist()
    columns, rows = (-(-count // TILE) * TILE for count in (grid.columns + left, grid.rows + top))
    return replace(grid, left=x, top=y, columns=columns, rows=rows)


def degrees_around(grid: Grid) -> list[float]:
    """West, south, east and north. Readers take no bounds that cross 180°."""
    corners = grid.to_map(np.array([[0, grid.rows], [grid.columns, 0]])) * math.pi / _HALF_WORLD
    corners[:, 1] = np.arctan(np.sinh(corners[:, 1]))
    west, south, east, north = np.degrees(corners).ravel().round(9).tolist()
    return [west, south, east, north] if west >= -180 and east <= 180 else [-180, south, 180, north]


_PIECE = 8 * TILE
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE metadata (name TEXT, value TEXT);
    CREATE TABLE tiles (
        zoom_level INTEGER NOT NULL, tile_column INTEGER NOT NULL, tile_row INTEGER NOT NULL,
        tile_data BLOB NOT NULL, UNIQUE (zoom_level, tile_column, tile_row)
    );
    BEGIN;
"""

Tile = tuple[int, int, int, bytes]  # its zoom level, its column, its row from the south, its file


class Piece(NamedTuple):
    level: Path  # the picture at one zoom level
    window: Window
    place: Bounds


def write_mbtiles(
    draft: Path, target: Path, grid: Grid, file_format: Format, complaint: str, feedback: Feedback
) -> None:
    """`draft` is an RGBA picture of `grid` in whole tiles. Its folder takes scratch files."""
    watch, options = feedback.without_progress(), file_format.creation_options(1, {})

    def cut(piece: Piece) -> tuple[list[Tile], int]:
        if file_format.is_plain_png:
            tiles = _as_png(piece, complaint)
        else:
            tiles = _by_gdal(piece, options, complaint, watch)
        return tiles, piece.window.columns * piece.window.rows

    done, pixels = 0, grid.columns * grid.rows * 4 / 3
    pieces = _pieces(draft, in_whole_tiles(grid), complaint, watch)
    with connected(target) as database, closing(in_order(cut, pieces, None)) as cuts:
        database.executescript(_SCHEMA)
        for tiles, area in cuts:
            database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", tiles)
            done += area
            feedback.step(min(done / pixels, 1))
        ((lowest,),) = database.execute("SELECT min(zoom_level) FROM tiles")
        facts = _metadata(target.stem, grid, file_format, lowest)
        database.executemany("INSERT INTO metadata VALUES (?, ?)", facts.items())
        database.execute("COMMIT")


def _as_png(piece: Piece, complaint: str) -> list[Tile]:
    side = piece.place.size[0] * TILE / piece.window.columns  # of a tile, in metres
    zoom = round(math.log2(2 * _HALF_WORLD / side))
    left, _, _, above = (round((edge + _HALF_WORLD) / side) for edge in piece.place)
    tiles = tiles_in(read_window(piece.level, piece.window, complaint))
    return [(zoom, left + column, above - 1 - row, picture) for column, row, picture in tiles]


def _by_gdal(piece: Piece, options: list[str], complaint: str, feedback: Feedback) -> list[Tile]:
    level, window, (left, bottom, right, top) = piece
    part = level.with_name(f"{level.name}-{window.column}-{window.row}.vrt")
    place = {"srcWin": window, "outputBounds": (left, top, right, bottom)}
    with gdal_errors(complaint):
        gdal.Translate(str(part), str(level), format="VRT", **place)
    copy_draft(part, cut := part.with_suffix(".mbtiles"), "MBTiles", options, complaint, feedback)
    with connected(cut) as database:
        columns = database.execute("SELECT zoom_level, tile_column, tile_row, tile_data FROM tiles")
        tiles = columns.fetchall()
    cut.unlink()
    return tiles


def _pieces(level: Path, grid: Grid, complaint: str, feedback: Feedback) -> Iterator[Piece]:
    """Each level's file, windows and their places, from the deepest. It is made in its turn."""
    for zoom in range(round(zoom_of(grid)), -1, -1):
        with gdal_errors(complaint):
            grid = _folded(level, grid, TILE * 2**zoom)
        yield from (Piece(level, *part) for part in _within_the_world(grid))
        if not zoom:
            return
        coarser = level.with_name(f"zoom{zoom - 1}")
        grid, level = _write_halved(level, grid, coarser, complaint, feedback), coarser


def _write_halved(
    level: Path, grid: Grid, coarser: Path, complaint: str, feedback: Feedback
) -> Grid:
    """Write the next level up, in whole tiles, and give its grid."""
    pixel = 2 * grid.pixel_width
    half = Grid(grid.left, grid.top, pixel, pixel, grid.columns // 2, grid.rows // 2)
    whole, windows = in_whole_tiles(half), Window(0, 0, grid.columns, grid.rows).tiles(4 * TILE)
    left, top = np.rint(whole.to_pixels(half.to_map(np.zeros(2)))).astype(int).tolist()
    options = ["TILED=YES", "BIGTIFF=IF_NEEDED", "PHOTOMETRIC=RGB", "ALPHA=YES", "SPARSE_OK=YES"]
    halves = in_order(lambda window: halved(read_window(level, window, complaint)), windows, None)
    with gdal_errors(complaint), closing(halves):
        create = gdal.GetDriverByName("GTiff").Create
        dataset = create(str(coarser), whole.columns, whole.rows, 4, options=options)
        dataset.SetProjection(gdal.Open(str(level)).GetProjection())
        for window, planes in zip(windows, halves):
            dataset.WriteArray(planes, left + window.column // 2, top + window.row // 2)
            dataset.FlushCache()
            feedback.step(0)
        del dataset
    return whole


def halved(planes: Array) -> Array:
    """The means of RGBA bytes in squares of four. A colour counts by its alpha."""
    pairs = np.add(planes[:, ::2], planes[:, 1::2], dtype=np.uint16)
    sums = pairs[..., ::2] + pairs[..., 1::2]
    rows, columns = np.nonzero((sums[3] > 0) & (sums[3] < 4 * 255))
    means = ((sums + 2) >> 2).astype(np.uint8)
    down, across = np.divmod(np.arange(4), 2)
    squares = planes[:, 2 * rows[:, None] + down, 2 * columns[:, None] + across]
    weighed = (squares[:3] * squares[3].astype(np.uint32)).sum(axis=-1)
    means[:3, rows, columns] = np.rint(weighed / sums[3, rows, columns])
    return means


def _folded(level: Path, grid: Grid, across: int) -> Grid:
    """Where a level's last column of tiles is its first again, draw it there. Gives the rest."""
    if grid.columns > across:
        dataset = gdal.Open(str(level), gdal.GA_Update)
        first, last = (dataset.ReadAsArray(x, 0, TILE, grid.rows) for x in (0, across))
        dataset.WriteArray(np.where(last[3] > first[3], last, first), 0, 0)
    return replace(grid, columns=min(grid.columns, across))


def _within_the_world(grid: Grid) -> Iterator[tuple[Window, Bounds]]:
    """Pieces of the grid, of which none crosses 180°, each with its place this side of that."""
    world = 2 * _HALF_WORLD
    edge = min(round((_HALF_WORLD - grid.left) % world / grid.pixel_width), grid.columns)
    for side in Window(0, 0, edge, grid.rows), Window(edge, 0, grid.columns - edge, grid.rows):
        for window in side.tiles(_PIECE):
            place = bounds_of(grid.to_map(np.cumsum(np.reshape(window, (2, 2)), axis=0)))
            shift = np.array([round(place.middle[0] / world) * world, 0])
            yield window, Bounds.between(*(place.corners - shift))


def _metadata(name: str, grid: Grid, file_format: Format, lowest: int | None) -> dict[str, str]:
    options, deepest = file_format.options, round(zoom_of(grid))
    kind = options.get("TILE_FORMAT", "PNG").upper()
    return {
        "name": options.get("NAME", name),
        "description": options.get("DESCRIPTION", name),
        "type": options.get("TYPE", "overlay"),
        "version": options.get("VERSION", "1.3" if kind == "WEBP" else "1.1"),
        "format": {"JPEG": "jpg", "WEBP": "webp"}.get(kind, "png"),
        "bounds": ",".join(map(str, degrees_around(grid))),
        "minzoom": str(deepest if lowest is None else lowest),
        "maxzoom": str(deepest),
    }


def unpack(tiles: Path, folder: Path, feedback: Feedback) -> dict[str, Any]:
    """Write each tile as z/x/y, and give the set's TileJSON. MBTiles counts rows upwards."""
    with connected(tiles) as database:
        facts = dict(database.execute("SELECT name, value FROM metadata"))
        ((count,),) = database.execute("SELECT count(*) FROM tiles")
        rows = database.execute("SELECT zoom_level, tile_column, tile_row, tile_data FROM tiles")
        for done, (zoom, column, row, picture) in enumerate(rows, 1):
            file = folder / f"{zoom}/{column}/{2**zoom - 1 - row}.{facts['format']}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(picture)
            feedback.step(done / count)
    return {
        "tilejson": "3.0.0",
        "name": facts["name"],
        "tiles": [f"{{z}}/{{x}}/{{y}}.{facts['format']}"],
        "bounds": [float(edge) for edge in facts["bounds"].split(",")],
        "minzoom": int(facts["minzoom"]),
        "maxzoom": int(facts["maxzoom"]),
    }
