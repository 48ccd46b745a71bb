"""The records of a DXF file, and how the numbers of each kind of entity change in a move.

A record is a list of tags, each a group code and a value, as in Autodesk's DXF reference. A y
follows its x. Positions go through the model. The other numbers follow the turn and the scale that
the model has at the entity's first position.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array

PLACE, OFFSET, DIRECTION, SIZE, ANGLE, CLOCKWISE = range(6)


def _roles(*groups: tuple[int, ...]) -> dict[int, int]:
    """From the codes of places, offsets, directions, sizes and angles."""
    return {code: role for role, codes in enumerate(groups) for code in codes}


_TEXTS = "TEXT", "ATTRIB", "ATTDEF"
_ROLES = {
    **dict.fromkeys(("POINT", "LINE", "3DFACE", "SOLID", "TRACE"), _roles((10, 11, 12, 13))),
    **dict.fromkeys(("CIRCLE", "ARC"), _roles((10,), (), (), (40,))),
    **dict.fromkeys(_TEXTS, _roles((10, 11), (), (), (40,), (50,))),
    **dict.fromkeys(("LWPOLYLINE", "VERTEX"), _roles((10,), (), (), (40, 41, 43))),
    **dict.fromkeys(("XLINE", "RAY"), _roles((10,), (), (11,))),
    **dict.fromkeys(("ELLIPSE", "IMAGE", "WIPEOUT"), _roles((10,), (11, 12))),
    "POLYLINE": _roles((), (), (), (40, 41)),
    "MTEXT": _roles((10,), (), (11,), (40, 41, 42, 43, 46), (50,)),
    "INSERT": _roles((10,), (), (), (41, 42, 43, 44, 45), (50,)),
    "SPLINE": _roles((10, 11), (), (12, 13)),
    "LEADER": _roles((10,), (), (211,), (40, 41)),
    "MULTILEADER": _roles((10, 12, 15, 110), (), (11, 13), (40, 41, 43, 140, 145)),
    "DIMENSION": _roles((10, 11, 13, 14, 15, 16), (), (), (), (50,)),
    "HATCH": _roles((10,), (), (), (40,), (50, 51)),  # for its arcs
}
_HATCH_EDGES = {
    1: _roles((10, 11)),
    2: _ROLES["HATCH"],
    3: _roles((10,), (11,)),
    4: _ROLES["SPLINE"],
}
_HATCH_PATTERN = _roles((10, 43), (45,), (), (41, 49), (52, 53))
_DEFAULTS = {  # of the numbers that a file may leave out
    **{kind: {50: 0} for kind in (*_TEXTS, "MTEXT")},
    "INSERT": {41: 1, 42: 1, 43: 1, 50: 0},
}
# These are given in a plane of their own, which a mirrored entity sees from below.
_PLANAR = (*_TEXTS, "CIRCLE", "ARC", "INSERT", "LWPOLYLINE", "POLYLINE", "HATCH", "SOLID", "TRACE")
_EMBEDDED, _SUBCLASS = 101, 100

Tag = tuple[int, str]


@dataclass(eq=False)
class Record:
    tags: list[Tag]

    @property
    def kind(self) -> str:
        return self.tags[0][1].strip()

    def find(self, code: int) -> int | None:
        return next((at for at, tag in enumerate(self.tags) if tag[0] == code), None)

    def text(self, code: int) -> str:
        return "" if (at := self.find(code)) is None else self.tags[at][1].strip()

    def number(self, code: int, default: float = 0) -> float:
        return float(self.text(code) or default)

    def pair(self, at: int) -> complex:
        return complex(float(self.tags[at][1]), float(self.tags[at + 1][1]))

    def put(self, first: int | None, *numbers: float) -> None:
        """Into the tags from `first` on, if there is one."""
        if first is not None:
            for at, number in enumerate(numbers, first):
                self.tags[at] = self.tags[at][0], repr(float(number))


class Entity:
    """A record that can be moved. `owner` is a vertex's polyline, and else the record itself."""

    def __init__(self, record: Record, owner: Record) -> None:
        self.record = record
        self._from_below = owner.kind in _PLANAR and owner.number(230, 1) < 0
        after_place = (record.find(30) or record.find(20) or 0) + 1
        for code, value in reversed(_DEFAULTS.get(record.kind, {}).items()):
            if record.find(code) is None and not (record.kind == "MTEXT" and record.text(11)):
                record.tags.insert(after_place, (code, str(value)))
        self._roles = list(_hatch_roles(record) if record.kind == "HATCH" else _plain_roles(record))
        self.places = [record.pair(at) for at, role in self._roles if role == PLACE]
        if record.kind == "ARC":  # by its ends and middle, so that it still meets its neighbours
            start, sweep = record.number(50), (record.number(51) - record.number(50)) % 360
            turns = np.radians([start, start + sweep / 2, start + sweep] if sweep else [])
            self.places += (self.places[0] + record.number(40) * np.exp(1j * turns)).tolist()
        self.places = self._seen(self.places)
        if self.bends and record.kind == "LWPOLYLINE" and int(record.number(70)) & 1:
            self.places.append(self.places[0])

    @staticmethod
    def knows(record: Record, owner: Record) -> bool:
        tilted = owner.kind in _PLANAR and abs(abs(owner.number(230, 1)) - 1) > 1e-9
        return record.kind in _ROLES and not tilted

    @property
    def bends(self) -> bool:
        """Whether it can take more vertices: a level line, or a polyline without arcs or tapers."""
        record = self.record
        if record.kind == "LINE":  # the oldest files have no light polylines to put in its place
            return record.number(30) == record.number(31) and bool(record.text(_SUBCLASS))
        shaped = any(code in (40, 41, 42) and float(value) for code, value in record.tags)
        return record.kind == "LWPOLYLINE" and len(self.places) > 1 and not shaped

    def _seen(self, places: list[complex]) -> list[complex]:
        return [-each.conjugate() for each in places] if self._from_below else places

    def move(self, places: list[complex], slopes: Array) -> None:
        """To new `places`, where the model has these (2, 2) derivatives."""
        (a, b), (c, d) = slopes
        factor, record, places = complex(a + d, c - b) / 2, self.record, self._seen(places)
        factor = factor.conjugate() if self._from_below else factor
        turn, remaining = math.degrees(cmath.phase(factor)), iter(places)
        for at, role in self._roles:
            if role in (SIZE, ANGLE, CLOCKWISE):
                old = float(record.tags[at][1])
                turned = (old + (turn if role == ANGLE else -turn)) % 360
                record.put(at, old * abs(factor) if role == SIZE else turned)
            else:
                new = next(remaining) if role == PLACE else record.pair(at) * factor
                new /= abs(factor) if role == DIRECTION else 1
                record.put(at, new.real, new.imag)
        if record.kind == "ARC" and len(places) == 4:
            _through(record, *places[1:])
        elif len(places) > len(self.places):
            _with_vertices(record, places)


def _plain_roles(record: Record) -> Iterator[tuple[int, int]]:
    """The place in the record, and the role, of each number that changes."""
    if record.kind == "VERTEX" and int(record.number(70)) & 192 == 128:
        return  # a face of a mesh, which only names vertices
    first, end = 0, record.find(_EMBEDDED)
    if record.kind == "MULTILEADER":
        first, end = record.find(300) or 0, record.find(301)
    roles = _ROLES[record.kind]
    for at, (code, _) in enumerate(record.tags[first:end], first):
        if code in roles:
            yield at, roles[code]


def _hatch_roles(record: Record) -> Iterator[tuple[int, int]]:
    """A hatch uses the same codes for its elevation, each kind of edge, and its pattern."""
    roles: dict[int, int] = {}
    of_edges = False
    for at, (code, value) in enumerate(record.tags):
        if code == 92:
            roles, of_edges = _HATCH_EDGES[1], not int(value) & 2
        elif code == 72 and of_edges:
            roles = _HATCH_EDGES[int(value)]
        elif code == 75:
            roles, of_edges = _HATCH_PATTERN, False
        elif code in (50, 51) and of_edges:
            start, end, anticlockwise = (float(tag[1]) for tag in record.tags[at + 50 - code :][:3])
            if code in roles and abs(end - start) < 360:  # a whole circle would close up
                yield at, ANGLE if anticlockwise else CLOCKWISE
        elif code in roles:
            yield at, roles[code]


def _through(arc: Record, start: complex, middle: complex, end: complex) -> None:
    u, v = middle - start, end - start
    centre = start + (abs(u) ** 2 * v - abs(v) ** 2 * u) / (2j * (u.conjugate() * v).imag or 1)
    if (u.conjugate() * v).imag < 0:  # a flat arc has been bent the other way
        start, end = end, start
    arc.put(arc.find(10), centre.real, centre.imag)
    arc.put(arc.find(40), abs(start - centre))
    for code, place in (50, start), (51, end):
        arc.put(arc.find(code), math.degrees(cmath.phase(place - centre)) % 360)


def _with_vertices(record: Record, places: list[complex]) -> None:
    """Make a line or a polyline into a polyline through these places."""
    closed = int(record.number(70))
    places = places[:-1] if closed & 1 else places
    own = max(at for at, tag in enumerate(record.tags) if tag[0] == _SUBCLASS or not at)
    tags = [(0, "LWPOLYLINE"), *record.tags[1:own], (_SUBCLASS, "AcDbPolyline")]
    tags += [(90, str(len(places))), (70, str(closed))]
    tags += [tag for tag in record.tags[own:] if tag[0] in (43, 38, 39)]
    tags += [(38, record.text(30))] if record.number(30) else []
    for place in places:
        tags += [(10, repr(place.real)), (20, repr(place.imag))]
    normal = (210, 220, 230) if record.kind == "LWPOLYLINE" else ()
    record.tags = tags + [tag for tag in record.tags[own:] if tag[0] in normal or tag[0] >= 1000]
