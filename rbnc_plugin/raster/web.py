"""Pyramids of tiles for the web and Google Earth: MBTiles, a folder of XYZ tiles, and KMZ.

Each has its own CRS and grid. The image is drawn straight on those, so it is resampled once.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import crs_name, reprojection, same_crs, to_wkt
from ..runtime.container import connected
from ..runtime.destination import listed_in_manifest
from .bands import Bands
from .copying import build_overviews, copy_draft
from .formats import KMZ, XYZ_TILES, Format
from .grid import Grid
from .kmz import deepest_level, write_kmz
from .tiles import in_whole_tiles, on_zoom_level, unpack, write_mbtiles

_PAGE = Path(__file__).parents[2] / "resources" / "tiles" / "index.html"


def format_crs(file_format: Format, asked: Any, known: str | None) -> Any:
    """The output's CRS: `asked`, unless the format has its own. `known` is the model's."""
    if not file_format.pyramid:
        return asked
    name = "EPSG:4326" if file_format.driver == KMZ else "EPSG:3857"
    own = to_wkt(name) or ""
    if (chosen := to_wkt(asked)) and not same_crs(chosen, own):
        raise RbncError(f"This format is always in {name}. Leave the output's CRS unset.")
    if not known and not chosen:
        raise RbncError("A web map needs a place on the Earth. Give the control points a CRS.")
    try:
        reprojection(known or own, own)
    except RbncError as error:
        name = crs_name(known or own)
        raise RbncError(f"A web map needs a place on the Earth, and {name} gives none.") from error
    return own


def format_grid(file_format: Format, grid: Grid) -> Grid:
    """`grid` or, for web tiles, its area in the pixels of the zoom level that keeps its detail."""
    if not file_format.pyramid or file_format.driver == KMZ:
        return grid
    return on_zoom_level(grid)


def padded_grid(file_format: Format, grid: Grid) -> Grid:
    """The grid grown so that halving it leaves no remainder, which would shift the overviews."""
    if file_format.driver != KMZ:
        return in_whole_tiles(grid)
    step = 2 ** deepest_level(grid)
    return replace(grid, columns=-(-grid.columns // step) * step, rows=-(-grid.rows // step) * step)


def colour_table(bands: Bands, described: gdal.Dataset, complaint: str) -> Array | None:
    """(4, values): each value's red, green, blue and alpha. None if the bands are those colours."""
    if bands.data_type == gdal.GDT_Byte and not bands.signed_byte:
        if len(bands.numbers) == 3:
            return None
        if len(bands.numbers) == 1:
            grey = np.minimum(np.arange(256) * 255 // (2 ** (bands.bits or 8) - 1), 255)
            table = np.stack([grey, grey, grey, np.full(256, 255)]).astype(np.uint8)
            if palette := described.GetRasterBand(1).GetColorTable():
                for value in range(min(palette.GetCount(), 256)):
                    table[:, value] = palette.GetColorEntry(value)
            return table
    raise RbncError(
        f"{complaint}: tiles hold pictures of 8 bits in grey, RGB or a palette, not "
        f"{len(bands.numbers)} band(s) of {gdal.GetDataTypeName(bands.data_type)}. "
        "Write a COG instead."
    )


def coloured(planes: Array, table: Array | None, opaque: int) -> Array:
    """Red, green, blue and alpha, from bands and an alpha that runs up to `opaque`."""
    if table is None:
        return planes
    colours = table[:, planes[0]]
    colours[3] = colours[3].astype(np.uint16) * planes[-1] // opaque
    return colours


def write_pyramid(
    draft: Path,
    target: Path,
    final: Path,
    file_format: Format,
    grid: Grid,
    complaint: str,
    feedback: Feedback,
) -> None:
    """Cut an RGBA draft, which is `grid` with its padding, into tiles at every level.

    They are written to `target`, which is to become `final`.
    """
    if file_format.driver == KMZ:
        build_overviews(draft, deepest_level(grid), complaint, feedback.part(0, 0.2))
        if file_format.is_plain_png:
            padded = padded_grid(file_format, grid)
            write_kmz(draft, target, padded, complaint, feedback.part(0.2, 1))
        else:
            options = file_format.creation_options(1, {})
            copy_draft(draft, target, KMZ, options, complaint, feedback.part(0.2, 1))
    elif file_format.driver == XYZ_TILES:
        tiles = draft.with_name(f"{target.name}.mbtiles")
        write_mbtiles(draft, tiles, grid, file_format, complaint, feedback.part(0, 0.9))
        description = unpack(tiles, target, feedback.part(0.9, 1))
        _publish(description, file_format.options, grid, target, final)
    else:
        write_mbtiles(draft, target, grid, file_format, complaint, feedback)
        with connected(target) as database:
            for key, text in _credits(file_format.options).items():
                database.execute("DELETE FROM metadata WHERE name = ?", [key])
                database.execute("INSERT INTO metadata VALUES (?, ?)", [key, text])


def _credits(options: Mapping[str, str]) -> dict[str, str]:
    """By their keys in TileJSON and MBTiles. Viewers show an attribution as HTML."""
    given = {"name": options.get("TITLE"), "attribution": escape(options.get("ATTRIBUTION", ""))}
    return {key: text for key, text in given.items() if text}


def _publish(
    description: dict[str, Any], options: Mapping[str, str], grid: Grid, target: Path, final: Path
) -> None:
    """Write tiles.json, and a page that shows the tiles, unless the user has their own there."""
    description = {**description, **_credits(options)}
    shown = {**description, "attribution": options.get("ATTRIBUTION", ""), "extent": grid.bounds}
    if _PAGE.name in listed_in_manifest(final) or not (final / _PAGE.name).exists():
        facts = json.dumps(shown).replace("<", "\\u003c")  # so that no text ends the script
        page = _PAGE.read_text("utf-8").replace("{/*facts*/}", facts)
        (target / _PAGE.name).write_text(page, "utf-8")
    if base := options.get("BASE_URL"):
        description["tiles"] = [f"{base.rstrip('/')}/{name}" for name in description["tiles"]]
    (target / "tiles.json").write_text(json.dumps(description, indent=2), "utf-8")
