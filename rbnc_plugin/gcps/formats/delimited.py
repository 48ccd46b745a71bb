"""Delimited text, with or without headings: spreadsheet CSV, ArcGIS, Map Warper, MapAnalyst."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest

from ...base.errors import RbncError
from ...coordinates.crs import spatial_reference, to_wkt
from ...model.points import MAX_POINTS, ControlPoints
from ..angles import split_at_spaces
from ..cells import csv_text, is_coordinate
from ..file import GcpFile
from ..table import CRS_LINE, PIXELS_NAME, Habits, Row, read_table, table_columns

_SEPARATORS = "\t;,| "  # a tie goes to the first
_MAX_CELLS = 40 * MAX_POINTS


def recognises(file: GcpFile) -> bool:
    return True


def read(file: GcpFile) -> ControlPoints:
    return read_lines(file.lines, file)


def read_lines(
    lines: Sequence[str], file: GcpFile, usual_header: Sequence[str] = ()
) -> ControlPoints:
    rows, separator = split_into_cells(lines)
    # Semicolons come from countries where 1.234 may be a thousand and more.
    habits = Habits(None if separator == ";" else ".", usual_header, separator != " ")
    return read_table(rows, file, habits)


def split_into_cells(lines: Sequence[str]) -> tuple[list[Row], str]:
    """The rows, and the separator that the lines turn out to use."""
    if any("\0" in line for line in lines):
        raise RbncError(
            "It is not text in UTF-8, nor a raster, a layer or a spreadsheet. If it is a table, "
            "save it as 'CSV UTF-8'."
        )
    sample = [line[:1000].replace('"', "") for line in lines[:200] if not CRS_LINE.match(line)]
    separator = max(_SEPARATORS, key=lambda separator: _count_digits(sample, separator))
    if sum(line.count(separator) for line in lines) > _MAX_CELLS:
        raise RbncError(f"It has more cells than the limit of {_MAX_CELLS:,}.")
    return list(_rows(lines, separator)), separator


def write(points: ControlPoints) -> str:
    """A plain table. The two CRSs stand in its first row."""
    columns = list(table_columns(points).items())
    columns[3:3] = zip(("target_x", "target_y"), points.target.T.tolist())
    source_crs = PIXELS_NAME if points.frame.kind == "pixel" else _short(points.frame.crs)
    systems = {
        "crs": _short(points.crs),
        "source_crs": source_crs,
        "map_crs": _short(points.map_crs),
    }
    columns += [(name, [text]) for name, text in systems.items() if text]
    return csv_text([name for name, _ in columns], zip_longest(*(cells for _, cells in columns)))


def _short(wkt: str | None) -> str | None:
    """A CRS's code, if that says exactly the same."""
    if wkt:
        reference = spatial_reference(wkt)
        code = f"{reference.GetAuthorityName(None)}:{reference.GetAuthorityCode(None)}"
        with suppress(RbncError):
            return code if to_wkt(code) == wkt else wkt
    return wkt


def _count_digits(lines: Sequence[str], separator: str) -> int:
    """Those that end up in coordinates. Counting cells would favour cutting 7 30 00 E apart."""
    rows = (split_at_spaces(line) if separator == " " else line.split(separator) for line in lines)
    cells = (cell for row in rows if len(row) > 1 for cell in row)
    return sum(len(re.findall("[0-9]", cell)) for cell in cells if is_coordinate(cell))


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    def prepared(line: str) -> str:
        if CRS_LINE.match(line):  # one cell, whatever it holds
            return '"{}"\n'.format(line.replace('"', '""'))
        if separator == " ":  # the spaces within an angle become ones that do not split
            line = " ".join(word.replace(" ", "\u00a0") for word in split_at_spaces(line))
        return line + "\n"

    reader = csv.reader(
        map(prepared, lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise RbncError(
            f"Row {number} cannot be split into cells ({error}). Check its quotation marks."
        ) from error
