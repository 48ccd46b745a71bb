"""Encoding 8-bit pictures as PNG, on every core.

GDAL tries five filters on each row and searches for repeats, on one core. A resampled picture has
few repeats but runs, so Paeth's filter and run lengths give about its size in a fifth of its time.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..base.threads import in_order
from ..runtime.gdal_state import gdal_errors
from .patches import Window

TILE = 256  # pixels
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the count of bands
_PAETH = 4
_STRIP_BYTES = 1 << 18  # more would leave the processor's cache


def tiles_in(planes: Array) -> Iterator[tuple[int, int, bytes]]:
    """The column, the row and the PNG of each tile that shows anything. The last plane is alpha."""
    for window in Window(0, 0, planes.shape[2], planes.shape[1]).tiles(TILE):
        tile = planes[:, window.row :, window.column :][:, :TILE, :TILE]
        if not tile[-1].any():
            continue
        tile = np.pad(tile, ((0, 0), (0, TILE - window.rows), (0, TILE - window.columns)))
        yield window.column // TILE, window.row // TILE, as_png(tile)


def as_png(planes: Array) -> bytes:
    """The last plane is alpha, and is left out if all is solid."""
    planes = planes[:-1] if planes[-1].min() == 255 else planes
    count, rows, columns = planes.shape
    header = struct.pack(">IIBBxxx", columns, rows, 8, _COLOUR_TYPES[count])
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    pixels = packer.compress(_filtered(planes, np.zeros_like(planes[:, :1]))) + packer.flush()
    chunks = _chunk(b"IHDR", header), _chunk(b"IDAT", pixels), _chunk(b"IEND", b"")
    return b"".join([_SIGNATURE, *chunks])


def read_window(
    draft: Path, window: Window, complaint: str, size: tuple[int, int] | None = None
) -> Array:
    """(bands, rows, columns) of a picture with alpha, from any thread; or an overview's `size`."""
    columns, rows = size or window[2:]
    with gdal_errors(complaint):
        dataset = gdal.Open(str(draft))
        return np.asarray(dataset.ReadAsArray(*window, buf_xsize=columns, buf_ysize=rows))


def write_png(draft: Path, sample: Path, target: Path, complaint: str, feedback: Feedback) -> None:
    """Give `target` the pixels of `draft`, and all else that GDAL wrote for a `sample` of it."""
    with gdal_errors(complaint):
        columns, rows = gdal.Info(str(draft), format="json")["size"]

    def deflated(top: int) -> tuple[bytes, bytes]:
        first = max(top - 1, 0)
        planes = read_window(
            draft, Window(0, first, columns, min(top + TILE, rows) - first), complaint
        )
        above = planes[:, :1] if top else np.zeros_like(planes[:, :1])
        lines = _filtered(planes[:, top - first :], above)
        packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
        ending = zlib.Z_FINISH if top + TILE >= rows else zlib.Z_SYNC_FLUSH
        return packer.compress(lines) + packer.flush(ending), lines

    small, checksum = sample.read_bytes(), zlib.adler32(b"")
    header, further = small[16:29], small[33 : small.index(b"IDAT") - 4]
    with target.open("wb") as file, closing(in_order(deflated, range(0, rows, TILE))) as strips:
        file.write(_SIGNATURE + _chunk(b"IHDR", struct.pack(">II", columns, rows) + header[8:]))
        file.write(further + _chunk(b"IDAT", zlib.compress(b"")[:2]))
        for done, (packed, lines) in enumerate(strips, 1):
            file.write(_chunk(b"IDAT", packed))
            checksum = zlib.adler32(lines, checksum)
            feedback.step(min(done * TILE / rows, 1))
        file.write(_chunk(b"IDAT", struct.pack(">I", checksum)) + _chunk(b"IEND", b""))
    if (placement := Path(f"{sample}.aux.xml")).exists():
        placement.replace(f"{target}.aux.xml")


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(content, zlib.crc32(kind))
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def _filtered(planes: Array, above: Array) -> bytes:
    """PNG's rows: each is its filter's number, and each byte's difference from its prediction."""
    count, rows, columns = planes.shape
    lines = np.full((rows, 1 + columns * count), _PAETH, np.uint8)
    step = max(_STRIP_BYTES // (columns * count), 1)
    for top in range(0, rows, step):
        strip = planes[:, top : top + step]
        padded = np.zeros((count, strip.shape[1] + 1, columns + 1), np.int16)
        padded[:, :1, 1:], padded[:, 1:, 1:] = planes[:, top - 1 : top] if top else above, strip
        left, up, corner = padded[:, 1:, :-1], padded[:, :-1, 1:], padded[:, :-1, :-1]
        across, down = up - corner, left - corner
        off_left, off_up, off_corner = np.abs(across), np.abs(down), np.abs(across + down)
        by_left = off_left <= np.minimum(off_up, off_corner)
        by_up = ~by_left & (off_up <= off_corner)
        differences = padded[:, 1:, 1:] - corner - down * by_left - across * by_up
        for band in range(count):
            lines[top : top + step, 1 + band :: count] = differences[band]
    return lines.tobytes()
