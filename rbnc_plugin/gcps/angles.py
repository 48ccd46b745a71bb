"""Longitudes and latitudes in degrees, minutes and seconds, as a map's margin gives them."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..coordinates.crs import reprojection, spatial_reference, to_wkt

_PART = r"[0-9]{1,3}(?:[.,][0-9]+)?"
# U+FFFD is what remains of a degree sign or a curly quote that was saved in a Windows code page.
_DEGREE = "[°º˚d:\ufffd]"
_MINUTE = "['′’´`m:\ufffd]"
_SECOND = "(?:[\"″”\ufffd]|['′’´`]{2})"
_ANGLE = re.compile(
    rf"([NSEW]?) ?([-+−]?)({_PART})"
    rf"(?:(?: ?{_DEGREE} ?| )({_PART})"
    rf"(?:(?: ?{_MINUTE} ?| )({_PART})(?: ?{_SECOND})?| ?{_MINUTE})?| ?{_DEGREE})?"
    r" ?([NSEW]?)",
    re.IGNORECASE,
)
_MARKED_PART = rf"{_PART}(?:{_DEGREE}|{_SECOND}|{_MINUTE})?"
_SPACED_PAIRS = [
    re.compile(r"(?<!\S)({0}) ({0})(?!\S)".format(" ".join([_MARKED_PART] * parts) + " ?[NSEW]"))
    for parts in (3, 2, 1)
]
_AXES = {"E": 0, "W": 0, "N": 1, "S": 1}


class Angle(NamedTuple):
    degrees: float  # below zero in the west and the south
    axis: int | None  # 0 for a longitude and 1 for a latitude, where a letter tells


def parse_angle(text: str) -> Angle | None:
    """The angle in text such as 7°30'00"E, W 7 30, -7:30:00 or 47°15,5'N, or else None.

    A plain number is no angle, and neither are two: they may be one number with a stray space.
    """
    text = " ".join(text.split())
    found = _ANGLE.fullmatch(text) if len(text) < 100 else None
    if found is None:
        return None
    before, sign, *parts, after = found.groups()
    letter = (before + after).upper()
    values = [float(part.replace(",", ".")) for part in parts if part]
    if len(letter) + len(sign) > 1 or any(value % 1 for value in values[:-1]):
        return None
    if not letter and len(values) < 3 and not re.search(_DEGREE, text):
        return None
    degrees = sum(value / 60**place for place, value in enumerate(values))
    axis = _AXES.get(letter)
    if any(value >= 60 for value in values[1:]) or degrees > (90 if axis == 1 else 360):
        return None
    return Angle(-degrees if letter + sign in ("W", "S", "-", "−") else degrees, axis)


def split_at_spaces(line: str) -> list[str]:
    """The words of a line, but with each angle of a pair such as 7 30 E 47 15 N as one."""
    line = " ".join(line.split())
    if re.search("[NSEW]", line):
        for pattern in _SPACED_PAIRS:
            if pair := pattern.search(line):
                return [*line[: pair.start()].split(), *pair.groups(), *line[pair.end() :].split()]
    return line.split()


def degrees_to_crs(degrees: Array, crs: str) -> Array:
    """(n, 2) longitudes and latitudes on the datum of `crs`, in its own coordinates."""
    reference = spatial_reference(crs)
    if not (reference.IsGeographic() or reference.IsProjected()):
        return degrees
    own_unit = degrees * np.round(np.radians(1) / reference.GetAngularUnits(), 12)  # grads, say
    return reprojection(to_wkt(reference.CloneGeogCS()) or crs, crs)(own_unit)
