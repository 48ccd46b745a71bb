"""Drawing a mosaic sheet by sheet, so that each file is opened and decoded once.

A block is written as soon as the last sheet that touches it has been drawn.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...base.arrays import Array
from ...base.errors import about_sheet
from ...base.feedback import Feedback
from ...base.threads import in_order
from ...raster.blocks import block_side, reading_order
from ...raster.canvas import Canvas
from ...raster.colours import Colours
from ...raster.cutline import Cutline
from ...raster.grid import Grid
from ...raster.locator import LATTICE_TOLERANCE
from ...raster.ortho import located
from ...raster.patches import Window
from ...raster.placement import Placement
from ...raster.resample import KERNEL_RADII, PICKING, Painter, Reader
from ...runtime.raster_file import open_raster
from .balance import Gain
from .composite import Composite, Neighbour
from .models import ModelSource
from .outline import CollarlessReader, DepthMap
from .pieces import Piece, drawing_order

_HAIRLINE = 3  # the widest gap that is closed, in the sheets' own pixels
_HAIRLINE_LIMITS = 2, 32  # in the output's


@dataclass(frozen=True, eq=False)
class _Stroke:
    """One sheet's part in one block."""

    sheet: Piece
    layer: Neighbour
    painter: Painter
    block: Window
    window: Window  # of the output: what the sheet may cover of the block and its margin


@dataclass(frozen=True, eq=False)
class Painting:
    sheets: list[Piece]
    ranks: list[int]
    source: ModelSource
    grid: Grid
    crs: str | None
    colours: Colours
    resampling: str
    blend: float
    gains: list[Gain] | None  # that balance the sheets

    def paint(self, canvas: Canvas, scratch: Path, feedback: Feedback) -> set[int]:
        """Fill the canvas, and return the indices of the sheets that can be seen on it."""
        waiting = Counter(block for sheet in self.sheets for block in self._blocks(sheet))
        total, shelf, shown = sum(waiting.values()), Shelf(scratch), set[int]()
        watch = feedback.muted().without_progress()
        with (
            closing(self._strokes(watch)) as strokes,
            closing(in_order(self._draw, strokes, None)) as results,
        ):
            for done, (stroke, planes) in enumerate(results, 1):
                block, surround = stroke.block, self._with_margin(stroke.block)
                waiting[block] -= 1
                composite = shelf.take(surround)
                if planes is not None:
                    composite = composite or Composite.empty(surround, self.colours.bands)
                    composite.add(stroke.layer, stroke.window, planes, self.blend)
                if composite and waiting[block]:
                    shelf.put(composite)
                elif composite:
                    shown |= {n for n in composite.layers.keys() - shown if composite.shows(n)}
                    composite.close_gaps(self._margin)
                    canvas.write(block, composite.planes[(..., *block.within(surround))])
                feedback.step(done / total)
        return {number - 1 for number in shown}

    def _strokes(self, feedback: Feedback) -> Generator[_Stroke, None, None]:
        """The next few sheets are made ready while one is drawn."""
        order = drawing_order(self.sheets, self.ranks)
        with closing(in_order(lambda index: self._open(index, feedback), order, 1)) as opened:
            for strokes in opened:
                yield from strokes

    def _open(self, index: int, feedback: Feedback) -> list[_Stroke]:
        sheet = self.sheets[index]
        area, blocks = self._area(sheet), self._blocks(sheet)
        left, top = self.grid.to_map(np.array(area[:2])).tolist()
        grid = replace(self.grid, left=left, top=top, columns=area.columns, rows=area.rows)
        with about_sheet(sheet.image):
            placement = sheet.placement(self.source.opened(sheet.model), self.crs, feedback)
            placement, locator = located(placement, grid, LATTICE_TOLERANCE, feedback)
            picked = bool(sheet.contents.palette) and self.resampling not in PICKING
            resampling = "near" if picked else self.resampling
            reader = self._reader(sheet, placement, resampling)
            reader.load()
        painter = Painter(reader, locator, resampling, feedback, Cutline.of(placement, grid))
        depths = DepthMap.of(sheet.outline.mapped(self.grid.to_pixels), area)
        layer = Neighbour(index + 1, self.ranks[index], depths)
        windows = [self._with_margin(block).shared_with(area) for block in blocks]
        order = reading_order([window.seen_from(area) for window in windows], locator)
        return [_Stroke(sheet, layer, painter, blocks[each], windows[each]) for each in order]

    def _reader(self, sheet: Piece, placement: Placement, resampling: str) -> Reader:
        dataset, bands = open_raster(sheet.image), sheet.contents.bands
        if placement.mask is None:
            return Reader(dataset, bands)
        reach = KERNEL_RADII.get(resampling, 1) * max(1 / self._enlargement(sheet) - 0.1, 1)
        return CollarlessReader(dataset, bands, placement.mask, reach)

    def _draw(self, stroke: _Stroke) -> tuple[_Stroke, Array | None]:
        with about_sheet(stroke.sheet.image):
            planes = stroke.painter.draw(stroke.window.seen_from(stroke.layer.depths.window))
        if planes is not None:
            planes = self.colours.converted(planes, stroke.sheet.contents)
        if planes is not None and self.gains:
            columns, rows = stroke.window.centres()
            x = self.grid.left + columns * self.grid.pixel_width
            y = self.grid.top - rows * self.grid.pixel_height
            self.gains[stroke.layer.number - 1].apply(planes, x, y, self.colours.bands)
        return stroke, planes

    def _enlargement(self, sheet: Piece) -> float:
        """The output's pixels along one of the sheet's."""
        return float(np.sqrt(sheet.pixel.prod() / self.grid.pixel_width / self.grid.pixel_height))

    @cached_property
    def _margin(self) -> int:
        """The pixels that are drawn around each block, to see across a gap on its edge."""
        usual = np.median([self._enlargement(sheet) for sheet in self.sheets])
        return int(np.clip(round(_HAIRLINE * usual), *_HAIRLINE_LIMITS))

    def _with_margin(self, block: Window) -> Window:
        return block.grown(self._margin)

    def _area(self, sheet: Piece) -> Window:
        """The part of the output that a sheet may cover."""
        west, south, east, north = sheet.extent
        first, last = self.grid.to_pixels(np.array([[west, north], [east, south]]))
        first, last = np.floor(first).astype(int), np.ceil(last).astype(int)
        around = Window(*first.tolist(), *(last - first).tolist()).grown(1)
        return around.shared_with(Window(0, 0, self.grid.columns, self.grid.rows))

    def _blocks(self, sheet: Piece) -> list[Window]:
        """Those whose margins the sheet may touch, row by row."""
        side, whole = (
            block_side(self.colours.bands),
            Window(0, 0, self.grid.columns, self.grid.rows),
        )
        left, top, columns, rows = self._area(sheet).grown(self._margin).shared_with(whole)
        return [
            Window(column, row, side, side).shared_with(whole)
            for row in range(top - top % side, top + rows, side)
            for column in range(left - left % side, left + columns, side)
        ]


MEMORY_BYTES = 96 << 20


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._at_hand: dict[Window, Composite] = {}  # the longest unused first
        self._stored: dict[Window, Composite] = {}  # without their pixels
        self._bytes = 0

    def put(self, composite: Composite) -> None:
        self._at_hand[composite.window] = composite
        self._bytes += _size(composite)
        while self._bytes > MEMORY_BYTES:
            oldest = self._at_hand.pop(next(iter(self._at_hand)))
            self._bytes -= _size(oldest)
            with self._path(oldest.window).open("wb") as file:
                np.save(file, oldest.planes.ravel("K"))  # as they lie in memory, which is quick
                np.save(file, oldest.owners)
            self._stored[oldest.window] = replace(oldest, planes=np.empty(0), owners=np.empty(0))

    def take(self, window: Window) -> Composite | None:
        if composite := self._at_hand.pop(window, None):
            self._bytes -= _size(composite)
        elif composite := self._stored.pop(window, None):
            with self._path(window).open("rb") as file:
                composite.planes = composite.bands.blank(window.rows, window.columns)
                composite.planes.ravel("K")[:], composite.owners = np.load(file), np.load(file)
            self._path(window).unlink()
        return composite

    def _path(self, window: Window) -> Path:
        return self._folder / "block {} {} {} {}".format(*window)


def _size(composite: Composite) -> int:
    return composite.planes.nbytes + composite.owners.nbytes
