"""Numbers, flags and text in the cells of a table, and a position as someone types it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from ..coordinates.crs import crs_name, to_wkt
from .angles import Angle, degrees_to_crs, parse_angle

_SPACERS = " '’\u00a0\u202f"  # group digits, and are never a decimal mark
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?=[{mark}]?[0-9])([1-9][0-9]{{0,2}}([{other}{_SPACERS}][0-9]{{3}})+|[0-9]*)"
        rf"([{mark}][0-9]*)?([eE][-+]?[0-9]+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−", ".-", other + _SPACERS) for mark, other in _OTHER_MARK.items()
}
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "on", "x"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "off"), False),
}
# What a spreadsheet would run, or a reader trim or skip, unless an apostrophe goes before it.
_NEEDS_GUARD = re.compile(r"\A'*([-=+@\s]|#\s*crs:|\Z)|\s\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """The cells under one heading, with the number of each one's row in the file."""

    name: str
    cells: Sequence[str]
    rows: Sequence[int]

    def complaint(self, index: int, problem: str) -> RbncError:
        cell = self.cells[index].strip()
        content = f"holds '{cell[:40]}', which {problem}" if cell else "is empty"
        return RbncError(f"Row {self.rows[index]}, column {self.name} {content}.")

    def numbers(self, mark: str = ".") -> Array:
        values = self.numbers_or_nan(mark)
        self._require_numbers(values, mark)
        return values

    def numbers_or_nan(self, mark: str = ".") -> Array:
        pattern, table = _NUMBER[mark], _TO_PYTHON[mark]
        cells = map(str.strip, self.cells)
        values = np.array(
            [float(cell.translate(table)) if pattern.fullmatch(cell) else np.nan for cell in cells]
        )
        return np.where(np.isfinite(values), values, np.nan)

    def numbers_or_angles(self, mark: str) -> tuple[Array, dict[int, int | None]]:
        """The values, and by index each angle's axis, if its letter tells one."""
        values, axes = self.numbers_or_nan(mark), {}
        for index in np.flatnonzero(np.isnan(values)).tolist():
            if (angle := parse_angle(self.cells[index])) is None:
                break
            values[index], axes[index] = angle
        self._require_numbers(values, mark)
        return values, axes

    def _require_numbers(self, values: Array, mark: str) -> None:
        if len(bad := np.flatnonzero(np.isnan(values))):
            cell, problem = self.cells[bad[0]].strip(), "is not a number"
            if _NUMBER[_OTHER_MARK[mark]].fullmatch(cell):
                problem += f" with the decimal mark '{mark}'"
            elif re.search("°|[0-9] *[NSEW]$", cell):
                problem += ", nor an angle in degrees, minutes and seconds"
            raise self.complaint(bad[0], problem)

    def flags(self, empty: bool | None) -> Array:
        """An empty cell means `empty`; with None it is an error."""
        meanings = {**_FLAGS, "": empty}
        values = [meanings.get(cell.strip().lower()) for cell in self.cells]
        if None in values:
            raise self.complaint(values.index(None), "is neither 1 nor 0")
        return np.array(values)

    def labels(self) -> list[str]:
        """Undoes `guarded`. A point without a label gets its number."""
        labels = []
        for index, cell in enumerate(self.cells):
            if "\ufffd" in cell:
                raise self.complaint(index, "is not in UTF-8. Save the file in that encoding")
            was_guarded = cell.startswith("'") and _NEEDS_GUARD.search(cell[1:])
            labels.append(cell[1:] if was_guarded else cell.strip() or str(index + 1))
        return labels


def guarded(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet shows and never runs as a formula."""
    return f"'{text}" if _NEEDS_GUARD.search(text) else text


def csv_text(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """A table in which text stays text, numbers keep every digit, and flags are 1 and 0."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return guarded(value)
        if isinstance(value, float) and np.isnan(value):
            return None
        return int(value) if isinstance(value, bool) else value

    stream = io.StringIO()
    plain, quoting = csv.writer(stream), csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    for row in (header, *rows):
        cells = list(map(cell, row))
        # A spreadsheet may be set to split at these too, and would find a formula behind them.
        splits = any(isinstance(text, str) and re.search("[;\t|]", text) for text in cells)
        (quoting if splits else plain).writerow(cells)
    return stream.getvalue()


def cell_text(value: Any) -> str:
    """A field's value as a cell. The ids 7 and 7.0 are the same."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def is_coordinate(cell: str) -> bool:
    return is_number(cell) or parse_angle(cell) is not None


def positions(x: Column, y: Column, mark: str) -> tuple[Array, bool]:
    """(n, 2) positions, and whether any is written as an angle. N, S, E and W set the order."""
    (first, first_axes), (second, second_axes) = (
        x.numbers_or_angles(mark),
        y.numbers_or_angles(mark),
    )
    xy = np.column_stack([first, second])
    for index in sorted({*first_axes, *second_axes}):
        axes = first_axes.get(index), second_axes.get(index)
        if axes in ((0, 0), (1, 1)):
            kind = "latitude" if axes[0] else "longitude"
            raise y.complaint(index, f"is a {kind}, as is the cell in column {x.name}")
        if axes[0] == 1 or axes[1] == 0:
            xy[index] = second[index], first[index]
    return xy, bool(first_axes or second_axes)


def decimal_mark(columns: Sequence[Column], usual: str | None) -> str:
    """The mark that the numbers show. `usual` settles a table that has only ones like 1.234."""
    votes, grouped = dict.fromkeys(_NUMBER, 0), False
    doubtful: dict[str, tuple[Column, int]] = {}
    for column in columns:
        for index, cell in enumerate(map(str.strip, column.cells)):
            point, comma = _NUMBER["."].fullmatch(cell), _NUMBER[","].fullmatch(cell)
            if point and comma:
                if "." in cell or "," in cell:
                    doubtful.setdefault("." if "." in cell else ",", (column, index))
            elif point or comma:
                mark = "." if point else ","
                votes[mark] += 1
                grouped = grouped or _OTHER_MARK[mark] in cell
    best = max(votes, key=votes.__getitem__) if any(votes.values()) else usual
    for mark, (column, index) in doubtful.items():
        if mark != best and not grouped:
            raise column.complaint(
                index,
                "may have a decimal mark or a thousands separator. Give the 'Decimal mark' "
                "(decimal=)",
            )
    return best or "."


def parse_position(x: str, y: str, crs: Any = None) -> tuple[float, float]:
    """Two typed coordinates as numbers in `crs`, easting or longitude first.

    x: A number with either decimal mark, or an angle such as 7°30'00"E or 7 30 E.
    y: The same. The letters N, S, E and W put the two in order.
    crs: The position's CRS. If that is projected, angles are taken on its datum and projected.
    """
    angles = [parse_angle(text) for text in (x, y)]
    first, second = (angle or Angle(_number(text), None) for angle, text in zip(angles, (x, y)))
    if first.axis is not None and first.axis == second.axis:
        raise RbncError(f"{x} and {y} are both {'latitudes' if first.axis else 'longitudes'}.")
    if first.axis == 1 or second.axis == 0:
        first, second = second, first
    xy = np.array([[first.degrees, second.degrees]])
    if any(angles) and (np.abs(xy) > (360, 90)).any():
        raise RbncError(f"{x} and {y} are no longitude and latitude. Give both in degrees.")
    if any(angles) and (wkt := to_wkt(crs)):
        xy = degrees_to_crs(xy, wkt)
        if np.isnan(xy).any():
            raise RbncError(f"{x}, {y} lies outside {crs_name(wkt)}.")
    return float(xy[0, 0]), float(xy[0, 1])


def _number(text: str) -> float:
    """A point is a decimal mark where it can be. A comma is one where it can be nothing else."""
    by_point, by_comma = (float(Column("", [text], [1]).numbers_or_nan(mark)[0]) for mark in ".,")
    if np.isnan(by_point) and np.isnan(by_comma):
        raise RbncError(f"'{text[:40]}' is neither a number nor an angle such as 7°30'00\"E.")
    if "," in text and not np.isnan(by_point + by_comma):
        raise RbncError(
            f"The comma in {text} may be a decimal mark or a thousands separator. Use a point for "
            "decimals, or leave it out."
        )
    return by_comma if np.isnan(by_point) else by_point
