"""Many WKB geometries as one table of vertices, and back.

Only coordinates and their counts are rewritten. All other bytes pass through, so every type,
nesting and empty part is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from struct import Struct
from struct import error as struct_error

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError

POINT, LINE, ARCS = 1, 2, 8  # kinds of run, by their WKB codes
_POLYGONS = {3, 17}  # their rings are bare runs; 17 is a triangle
_CURVE_POLYGON = 10
_COLLECTIONS = {4, 5, 6, 7, 9, 11, 12, 15, 16}
_HEADER, _COUNT, _NUMBER = Struct("<BII"), Struct("<I"), Struct("<d")


@dataclass(frozen=True, eq=False)
class Packed:
    """WKB geometries end to end. One of no bytes is null."""

    data: bytes
    offsets: Array  # where each starts, and where the last ends

    @classmethod
    def of(cls, geometries: Sequence[bytes]) -> Packed:
        return cls(b"".join(geometries), np.cumsum([0, *map(len, geometries)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def split(self) -> list[bytes]:
        offsets = self.offsets.tolist()
        return [self.data[start:end] for start, end in zip(offsets, offsets[1:])]

    @property
    def little_endian(self) -> bool:
        starts = self.offsets[:-1][np.diff(self.offsets) > 0]
        return bool(np.frombuffer(self.data, np.uint8)[starts].all())

    def with_nulls(self, mask: Array) -> Packed:
        if not mask.any():
            return self
        return Packed.of([b"" if null else wkb for wkb, null in zip(self.split(), mask)])


@dataclass(frozen=True, eq=False)
class Shapes:
    """A batch of geometries. A run is a point, or the vertices of one line or string of arcs."""

    vertices: Array  # (n, 2 to 4): x, y, then Z and M where a run has them
    counts: Array  # for each run: its vertices,
    kinds: Array  # POINT, LINE or ARCS,
    widths: Array  # numbers in a vertex,
    rings: Array  # 0, or a number that a ring's runs share, negative for a hole,
    owners: Array  # its geometry's position in the batch,
    cuts: Array  # and the place in `frame` where its numbers belong
    frame: Packed  # the geometries without their coordinates

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def runs(self) -> Array:
        """(n,) the run of each vertex."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def starts(self) -> Array:
        """The first vertex of each run."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def edges(self) -> Array:
        """The vertices that have a next one in their run."""
        return np.flatnonzero(self.runs[:-1] == self.runs[1:])

    def to_wkb(self) -> Packed:
        vertices, sizes = self.vertices, 8 * self.counts * self.widths
        if (self.widths != vertices.shape[1]).any():
            vertices = vertices[_filled(self.counts, self.widths)]
        frame, counted = np.frombuffer(self.frame.data, np.uint8).copy(), self.kinds != POINT
        counts = self.counts[counted].astype("<u4").view(np.uint8).reshape(-1, 4)
        frame[self.cuts[counted, None] + np.arange(-4, 0)] = counts
        numeric = _numeric(self.cuts, sizes, len(frame))
        data = np.empty(len(numeric), np.uint8)
        data[numeric] = np.ascontiguousarray(vertices, "<f8").ravel().view(np.uint8)
        data[~numeric] = frame
        return Packed(data.tobytes(), self.frame.offsets + _before(self.owners, sizes, len(self)))


def read_wkb(geometries: Packed) -> Shapes:
    """Take little-endian WKB apart."""
    data, offsets = np.frombuffer(geometries.data, np.uint8), geometries.offsets
    simple = _single_runs(data, offsets)
    reader, others = _Parser(), np.diff(offsets) > 0
    others[simple[:, 4]] = False
    try:
        for owner in np.flatnonzero(others).tolist():
            start, end = offsets[owner : owner + 2].tolist()
            reader.wkb, reader.owner = geometries.data[start:end], owner
            if reader.geometry(0, 0) != end - start:
                raise ValueError("its length is wrong")
    except (struct_error, ValueError, RecursionError) as error:
        raise RbncError(f"A feature's geometry is damaged: {error}.") from error
    simple[:, 3] *= reader.ring_count + 1 + np.arange(len(simple))
    table = np.vstack(
        [simple, np.fromiter(chain.from_iterable(reader.runs), np.intp).reshape(-1, 6)]
    )
    counts, kinds, widths, rings, owners, starts = table[np.argsort(table[:, 4], kind="stable")].T
    sizes = 8 * counts * widths
    cuts = offsets[owners] + starts - (np.cumsum(sizes) - sizes)
    numeric = _numeric(cuts, sizes, len(data) - sizes.sum())
    numbers, shape = data[numeric].view("<f8"), (counts.sum(), widths.max(initial=2))
    if (widths == shape[1]).all():
        vertices = numbers.reshape(shape)
    else:
        vertices = np.zeros(shape)
        vertices[_filled(counts, widths)] = numbers
    frame = Packed(data[~numeric].tobytes(), offsets - _before(owners, sizes, len(geometries)))
    return Shapes(vertices, counts, kinds, widths, rings, owners, cuts, frame)


def _single_runs(data: Array, offsets: Array) -> Array:
    """Rows as `_Parser` makes them, all at once, for the commonest geometries.

    These are a point, a line and a polygon without holes, each also as a collection of one.
    """
    owners = np.flatnonzero(np.diff(offsets) >= 21)
    starts, ends = offsets[owners], offsets[owners + 1]

    def word(at: Array) -> Array:
        return data[np.minimum(at, ends - 4)[:, None] + np.arange(4)].view("<u4")[:, 0].astype(int)

    wrapped = np.isin(word(starts + 1) % 1000, (4, 5, 6)) & (word(starts + 5) == 1)
    head = starts + 9 * wrapped
    thousands, kinds = np.divmod(word(head + 1), 1000)
    polygon, widths = (kinds == 3) & (word(head + 5) == 1), 2 + (thousands + 1) // 2
    first = head + np.where(kinds == POINT, 5, 9 + 4 * polygon)
    counts = np.where(kinds == POINT, 1, word(first - 4))
    good = (polygon | (kinds == POINT) | (kinds == LINE)) & (thousands < 4) & (counts > 0)
    good &= (data[starts] == 1) & (data[head] == 1) & (first + 8 * widths * counts == ends)
    good &= word(starts + 1) < 4000
    columns = counts, np.where(polygon, LINE, kinds), widths, polygon, owners, first - starts
    return np.column_stack(columns)[good & (word(first + 4) & 0x7FF00000 != 0x7FF00000)]  # NaN


def _numeric(cuts: Array, sizes: Array, frame: int) -> Array:
    """Which bytes are coordinates, once runs of these sizes are put into a frame at the cuts."""
    spans = np.zeros(2 * len(cuts) + 1, np.intp)
    spans[::2], spans[1::2] = np.diff(cuts, prepend=0, append=frame), sizes
    return np.repeat(np.arange(len(spans)) % 2 == 1, spans)


def _before(owners: Array, sizes: Array, geometries: int) -> Array:
    """The bytes of coordinates before each geometry, and before the end."""
    return np.append(0, np.cumsum(sizes))[np.searchsorted(owners, np.arange(geometries + 1))]


def polygons_wkb(outlines: Array) -> list[bytes]:
    """A polygon for each of the (k, vertices, 2) closed outlines."""
    head = _HEADER.pack(1, 3, 1) + _COUNT.pack(outlines.shape[1])
    return [head + outline.tobytes() for outline in outlines.astype("<f8")]


def _filled(counts: Array, widths: Array) -> Array:
    """Which cells of the table of vertices hold a number."""
    return np.arange(widths.max()) < np.repeat(widths, counts)[:, None]


@cache
def _kind_and_width(code: int) -> tuple[int, int]:
    """ISO adds 1000 for Z and 2000 for M; the older "2.5D" types set the top bit for Z."""
    thousands, kind = divmod(code & 0x7FFFFFFF, 1000)
    return kind, 2 + (thousands in (1, 3) or code >> 31) + (thousands in (2, 3))


class _Parser:
    """Each method takes the offset of an item in `wkb`, and returns the offset after it."""

    def __init__(self) -> None:
        self.wkb, self.owner, self.ring_count = b"", 0, 0
        self.runs: list[tuple[int, ...]] = []  # count, kind, width, ring, owner, offset

    def geometry(self, offset: int, ring: int) -> int:
        little_endian, code, count = _HEADER.unpack_from(self.wkb, offset)
        kind, width = _kind_and_width(code)
        if little_endian != 1:
            raise ValueError("its byte order is not little-endian")
        if kind in (POINT, LINE, ARCS):
            return self.run(offset + 5, kind, width, ring)
        offset += 9
        for part in range(count):
            if kind in _COLLECTIONS:
                offset = self.geometry(offset, ring)
                continue
            self.ring_count += 1
            ring = -self.ring_count if part else self.ring_count
            if kind in _POLYGONS:
                offset = self.run(offset, LINE, width, ring)
            elif kind == _CURVE_POLYGON:
                offset = self.geometry(offset, ring)
            else:
                raise ValueError(f"its type, {code}, is unknown")
        return offset

    def run(self, offset: int, kind: int, width: int, ring: int) -> int:
        if kind == POINT:
            (x,) = _NUMBER.unpack_from(self.wkb, offset)
            count, start, empty = 1, offset, x != x  # an empty point is written as NaN
        else:
            (count,) = _COUNT.unpack_from(self.wkb, offset)
            start, empty = offset + 4, not count
        if not empty:
            self.runs.append((count, kind, width, ring, self.owner, start))
        return start + 8 * width * count
