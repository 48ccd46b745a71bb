"""The blocks in which an output is drawn and written."""

from __future__ import annotations

import numpy as np

from .bands import Bands
from .locator import Locator
from .ortho import OrthoLocator
from .patches import Window

_BLOCK_BYTES = 8 << 20


def block_side(bands: Bands) -> int:
    """In pixels: a whole number of the output's tiles."""
    side = 1024
    while side > 256 and side**2 * len(bands.numbers) * bands.dtype.itemsize > _BLOCK_BYTES:
        side //= 2
    return side


def reading_order(blocks: list[Window], locator: Locator | OrthoLocator) -> list[int]:
    """The indices of `blocks` in the order of the source's rows, as files store them.

    blocks: a whole rectangle of them, row by row.
    """
    columns = [(block.column, block.columns) for block in blocks if block.row == blocks[0].row]
    rows = [(block.row, block.rows) for block in blocks[:: len(columns)]]
    x, y = ((np.array(spans) @ [[1, 1], [0.25, 0.75]]).ravel() for spans in (columns, rows))
    lines = locator.over(x, y)[..., 1].reshape(len(rows), 2, len(columns), 2)
    return list(np.argsort(np.fmax.reduce(lines, axis=(1, 3)), axis=None, kind="stable"))
