"""A KMZ super-overlay: a tree of tiles, each with a KML file that links to its four parts.

The files are laid out as GDAL's are, but their PNGs are encoded on every core.
"""

from __future__ import annotations

import math
import zipfile
from contextlib import closing
from html import escape
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.feedback import Feedback
from ..base.threads import in_order
from .grid import Grid
from .patches import Window
from .png import as_png, read_window

_LARGEST_TILE = 400  # pixels, as in GDAL
_SHOWN_FROM, _SHOWN_TO = 128, 2048  # a tile's size on the screen, in pixels
_DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>{}</name>
<styleUrl>#closed</styleUrl>
<Style id="closed"><ListStyle><listItemType>checkHideChildren</listItemType></ListStyle></Style>
{}
</Document></kml>
"""


class Tile(NamedTuple):
    level: int  # 0 is the whole picture
    column: int
    row: int  # from the south

    @property
    def name(self) -> str:
        return f"{self.level}/{self.column}/{self.row}"

    def parts(self) -> list[Tile]:
        level, column, row = self
        return [Tile(level + 1, 2 * column + x, 2 * row + y) for x in (0, 1) for y in (0, 1)]

    def window(self, grid: Grid) -> Window:
        columns, rows = grid.columns >> self.level, grid.rows >> self.level
        return Window(self.column * columns, grid.rows - (self.row + 1) * rows, columns, rows)

    def edges(self, grid: Grid) -> str:
        corners = np.cumsum(np.reshape(self.window(grid), (2, 2)), axis=0)
        (west, north), (east, south) = grid.to_map(corners).tolist()
        sides = {"north": north, "south": south, "east": east, "west": west}
        return "".join(f"<{side}>{edge:.10f}</{side}>" for side, edge in sides.items())

    def region(self, grid: Grid, largest: int = -1) -> str:
        """Where and at what sizes it shows. -1 is no limit."""
        smallest = _SHOWN_FROM if self.level else 1
        return (
            f"<Region><LatLonAltBox>{self.edges(grid)}</LatLonAltBox><Lod>"
            f"<minLodPixels>{smallest}</minLodPixels><maxLodPixels>{largest}</maxLodPixels>"
            "</Lod></Region>"
        )

    def link(self, grid: Grid, root: str) -> str:
        return (
            f"<NetworkLink>{self.region(grid)}<Link><href>{root}{self.name}.kml</href>"
            "<viewRefreshMode>onRegion</viewRefreshMode></Link></NetworkLink>"
        )


def deepest_level(grid: Grid) -> int:
    return max(math.ceil(math.log2(max(grid.columns, grid.rows) / _LARGEST_TILE)), 0)


def write_kmz(draft: Path, target: Path, grid: Grid, complaint: str, feedback: Feedback) -> None:
    """`draft` is an RGBA picture of `grid`, which halves evenly, with overviews."""
    deepest = deepest_level(grid)
    size = grid.columns >> deepest, grid.rows >> deepest
    tiles = [
        Tile(level, column, row)
        for level in range(deepest + 1)
        for column, row in product(range(2**level), repeat=2)
    ]

    def encoded(tile: Tile) -> bytes:
        return as_png(read_window(draft, tile.window(grid), complaint, size))

    with (
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive,
        closing(in_order(encoded, tiles, None)) as pictures,
    ):
        archive.writestr("doc.kml", _DOCUMENT.format(escape(target.stem), tiles[0].link(grid, "")))
        for done, (tile, picture) in enumerate(zip(tiles, pictures), 1):
            archive.writestr(f"{tile.name}.kml", _described(tile, grid, tile.level < deepest))
            archive.writestr(f"{tile.name}.png", picture, zipfile.ZIP_STORED)
            feedback.step(done / len(tiles))


def _described(tile: Tile, grid: Grid, has_parts: bool) -> str:
    overlay = (
        f"<GroundOverlay><drawOrder>{tile.level}</drawOrder><Icon><href>{tile.row}.png</href>"
        f"</Icon><LatLonBox>{tile.edges(grid)}</LatLonBox></GroundOverlay>"
    )
    links = [part.link(grid, "../../") for part in tile.parts() if has_parts]
    region = tile.region(grid, _SHOWN_TO if has_parts else -1)
    return _DOCUMENT.format(tile.name, "\n".join([region, overlay, *links]))
