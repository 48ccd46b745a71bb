"""Bilinear resampling of 8-bit pictures, the commonest job, several times faster than GDAL's.

A pixel's bands lie side by side in one 64-bit integer, 16 bits each, so one multiplication weighs
them all. Positions and weights are counted in 256ths, which between black and white can put a
value about 2 off, and in a photo hardly more than rounding does.
"""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array
from .patches import Patch

MAX_BANDS = 4
_CHUNK = (
    1 << 17
)  # output pixels at a time: more would leave the cache, fewer queue at Python's lock
_HALVES = 0x0080_0080_0080_0080  # 128 in each band, to round


def draw_bilinear(drawn: Array, pixels: Array, patch: Patch, solid: bool) -> None:
    """Fill `drawn`, (bands + 1, rows, columns) with alpha last, from the source's `pixels`.

    `solid` promises that the whole patch lies on the image.
    """
    count, height, width = pixels.shape
    packed, stride = _packed(pixels), width + 2
    _, _, columns, rows = patch.window
    step, lines = patch.step, _node_rows(patch)
    rises, shares = np.diff(lines, axis=1), (np.arange(step, dtype=np.float32) / step)[:, None]
    cells = min(max(_CHUNK // (step * columns), 1), -(-rows // step))  # rows of them in a chunk
    # Fresh arrays of this size would cost more than the arithmetic on them.
    floats = np.empty((2, cells, step, columns), np.float32)
    whole, parts = (np.empty((2, cells * step, columns), np.int32) for _ in range(2))
    integers = np.empty((5, cells * step, columns), np.int64)
    drawn[-1] = 255
    for top in range(0, rows, cells * step):
        these, tall = slice(top // step, top // step + cells), min(cells * step, rows - top)
        used = -(-tall // step)
        with np.errstate(invalid="ignore", over="ignore"):
            if step == 1:  # a neighbour's NaN must not spoil a pixel that has its own node
                position = lines[:, these][:, :tall]
            else:
                np.multiply(rises[:, these, None][:, :used], shares, out=floats[:, :used])
                floats[:, :used] += lines[:, these, None][:, :used]
                position = floats.reshape(2, -1, columns)[:, :tall]
            np.copyto(whole[:, :tall], position, casting="unsafe")
        corner, fractions = whole[:, :tall], parts[:, :tall]
        np.bitwise_and(corner, 255, out=fractions)
        corner >>= 8
        mixed = _mixed(packed, stride, corner, fractions, integers[:, :tall])
        if not solid:
            (x, y), edge = position, 128.5  # where the image starts, in the packed one
            inside = (
                (x >= edge) & (x < edge + 256 * width) & (y >= edge) & (y < edge + 256 * height)
            )
            mixed *= inside
            drawn[-1, top : top + tall] *= inside
        high_bytes = mixed.view(np.uint8).reshape(tall, columns, 8)[..., 1::2]
        for band in range(count):
            drawn[band, top : top + tall] = high_bytes[..., band]


def _packed(pixels: Array) -> Array:
    """An integer for each pixel, row by row, with the edge's pixels repeated once all round."""
    count, height, width = pixels.shape
    lanes = np.zeros((height + 2, width + 2, MAX_BANDS), np.uint16)
    for band in range(count):
        lanes[1:-1, 1:-1, band] = pixels[band]
    packed = lanes.view(np.int64)[..., 0]
    packed[[0, -1]] = packed[[1, -2]]
    packed[:, [0, -1]] = packed[:, [1, -2]]
    return packed.ravel()


def _node_rows(patch: Patch) -> Array:
    """(2, node rows, columns): x and y for every column, in 256ths from the first packed centre.

    A half is added, so that cutting off the fraction rounds.
    """
    nodes = np.moveaxis(patch.nodes[1:, 1:] - patch.source[:2] + 0.5, -1, 0) * 256 + 0.5
    if patch.step > 1:
        shares = np.arange(patch.step) / patch.step
        nodes = nodes[..., :-1, None] + np.diff(nodes)[..., None] * shares
    with np.errstate(over="ignore"):
        return nodes.reshape(2, nodes.shape[1], -1)[..., : patch.window.columns].astype(np.float32)


def _mixed(packed: Array, stride: int, corner: Array, fractions: Array, scratch: Array) -> Array:
    """256 a + (b - a) s + (c - a) t + (a - b - c + d) s t / 256, for a b above c d.

    A band may borrow from the next on the way, but the sum fits its 16 bits, so all is paid back.
    """
    (column, row), (s, t), (a, b, c, d, places) = corner, fractions, scratch
    row *= stride
    np.add(row, column, out=places)
    for neighbour, offset in zip((a, b, c, d), (0, 1, stride, stride + 1)):
        packed[offset:].take(places, out=neighbour, mode="clip")
    b -= a
    d -= c
    d -= b
    c -= a
    a <<= 8
    b *= s
    c *= t
    s *= t
    s += 128
    s >>= 8
    d *= s
    for term in (b, c, d, _HALVES):
        a += term
    return a
