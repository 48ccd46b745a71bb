"""Bilinear resampling of 8-bit pictures, the commonest job, several times faster than GDAL's.

A pixel's bands lie side by side in one integer, 16 bits each, so one multiplication weighs them
all. Positions and weights are counted in 256ths, which between black and white can put a value
up to 2.5 off, and in a photo hardly more than rounding does.
"""

from __future__ import annotations

import math

import numpy as np

from ..base.arrays import Array
from .patches import Patch, Window

MAX_BANDS = 4
_TILE = 256  # output pixels a side: more would leave the cache, fewer queue at Python's lock
_EDGE = 128.5  # the position at which the image starts


def draw_bilinear(drawn: Array, pixels: Array, patch: Patch) -> None:
    """Draw the source's `pixels` on the blank `drawn`, (bands + 1, rows, columns), alpha last."""
    count, height, width = pixels.shape
    whole, step = Window(0, 0, *patch.window[2:]), patch.step
    lines, image = _node_rows(patch), Window(0, 0, width, height)
    side = max(_TILE // step, 1) * step
    # Fresh arrays for each tile would cost more than the arithmetic on them.
    most = min(side, whole.rows + step) * min(side, whole.columns)
    floats, counts = np.empty((2, most), np.float32), np.empty((5, most), np.int32)
    values = np.empty((4, most), f"i{2 * _lanes(count)}")
    for tile in whole.tiles(side):
        rows, columns = tile.within(whole)
        nodes = lines[:, rows.start // step : -(-rows.stop // step) + (step > 1), columns]
        reached = _reached(nodes, image)
        source = reached.shared_with(image)
        if not (source.columns and source.rows):
            continue
        size = tile.rows * tile.columns
        with np.errstate(invalid="ignore", over="ignore"):
            position = _positions(nodes, step, floats)[:, :size]
            np.copyto(counts[3:, :size], position, casting="unsafe")
        mixed = _mixed(pixels, source, counts[:, :size], values[:, :size])
        inside = np.ones(tile.columns, bool)
        if source != reached or np.isnan(nodes).any():
            ends = np.array([[width], [height]], np.float32) * 256 + _EDGE
            across, down = (position >= _EDGE) & (position < ends)
            inside = across & down
            mixed *= inside
        lanes = mixed.view(np.uint16).reshape(tile.rows, tile.columns, -1).transpose(2, 0, 1)
        lanes >>= 8
        drawn[: len(lanes), rows, columns] = lanes
        if len(lanes) == count:
            drawn[-1, rows, columns] = np.uint8(255) * inside.reshape(-1, tile.columns)


def _lanes(bands: int) -> int:
    """The 16-bit parts of a pixel's integer. One that is left over holds 255, and gives alpha."""
    return bands + bands % 2


def _node_rows(patch: Patch) -> Array:
    """(2, node rows, columns): x and y for every column, in 256ths from the centre of pixel -1.

    A half is added, so that cutting off the fraction rounds.
    """
    corner = np.reshape(patch.source[:2], (2, 1, 1))
    nodes = np.subtract(np.moveaxis(patch.nodes[1:, 1:], -1, 0), corner - 0.5, order="C")
    nodes *= 256
    nodes += 0.5
    if patch.step > 1:
        shares = np.arange(patch.step) / patch.step
        nodes = nodes[..., :-1, None] + np.diff(nodes)[..., None] * shares
    with np.errstate(over="ignore"):
        return nodes.reshape(2, nodes.shape[1], -1)[..., : patch.window.columns].astype(np.float32)


def _reached(nodes: Array, image: Window) -> Window:
    """The pixels that the kernel reads between `nodes`, as far as one beyond the `image`."""
    limit = np.array([[image.columns], [image.rows]]) + 1
    low = np.fmin.reduce(nodes, axis=(1, 2), initial=np.inf)
    high = np.fmax.reduce(nodes, axis=(1, 2), initial=-np.inf)
    spans = np.column_stack([low - 257, high + 257]) / 256
    (left, right), (top, bottom) = np.minimum(np.maximum(spans, -1), limit).tolist()
    left, top, right, bottom = map(math.floor, (left, top, right, bottom))
    return Window(left, top, right - left, bottom - top)


def _positions(nodes: Array, step: int, scratch: Array) -> Array:
    """(2, pixels): x and y at every pixel from the first row of `nodes` to the last."""
    if step == 1:  # a neighbour's NaN must not spoil a pixel that has its own node
        return nodes.reshape(2, -1)
    above, below = nodes[:, :-1, None], nodes[:, 1:, None]
    positions = scratch[:, : above[0].size * step]
    between = positions.reshape(2, -1, step, nodes.shape[2])
    np.multiply(below - above, np.arange(step, dtype=np.float32)[:, None] / step, out=between)
    between += above
    return positions


def _packed(pixels: Array) -> Array:
    """An integer for each pixel, row by row, with the edge's pixels repeated once all round."""
    count, height, width = pixels.shape
    lanes = np.full((height + 2, width + 2, _lanes(count)), 255, np.uint8)
    for band in range(count):
        lanes[1:-1, 1:-1, band] = pixels[band]
    packed = lanes.astype(np.uint16).view(f"i{2 * _lanes(count)}")[..., 0]
    packed[0], packed[-1] = packed[1], packed[-2]
    packed[:, 0], packed[:, -1] = packed[:, 1], packed[:, -2]
    return packed.ravel()


def _mixed(pixels: Array, source: Window, counts: Array, values: Array) -> Array:
    """256 a + (b - a) s + (c - a) t + (a - b - c + d) s t / 256, for a b above c d.

    The last two rows of `counts` hold the positions; its others, and `values`, are scratch.
    A band may borrow from the next on the way, but the sum fits its 16 bits, so all is paid back.
    """
    weights, corners, stride = counts[:3], counts[3:], source.columns + 2
    np.bitwise_and(corners, 255, out=weights[:2])
    s, t, both = weights
    np.multiply(s, t, out=both)
    both += 128
    counts[2:] >>= 8
    column, row = corners
    row *= stride
    row += column
    places = np.subtract(row, source.row * stride + source.column, dtype=np.intp)
    packed = _packed(pixels[:, source.row :, source.column :][:, : source.rows, : source.columns])
    for neighbours, offset in zip(values, (0, 1, stride, stride + 1)):
        packed[offset:].take(places, out=neighbours, mode="clip")
    a, b, c, d = values
    d -= c
    b -= a
    d -= b
    c -= a
    a <<= 8
    np.multiply(values[1:], weights, out=values[1:], dtype=values.dtype, casting="unsafe")
    for term in (b, c, d, int.from_bytes(b"\x00\x80" * _lanes(len(pixels)), "big")):
        a += term
    return a
