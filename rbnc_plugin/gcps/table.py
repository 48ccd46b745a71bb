"""Control points from rows of cells, whether from text, a spreadsheet or a layer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..coordinates.crs import to_wkt
from ..coordinates.frame import SourceFrame
from ..engine.arrays import Array
from ..engine.errors import RbncError
from ..model.points import ControlPoints
from .cells import Column, cell_text, decimal_mark, guarded, is_number
from .columns import ASK_FOR_COLUMNS, COORDINATES, Layout, named_layout, unnamed_layout
from .file import GcpFile, check_count
from .orientation import as_pixels, from_sheet_units, refuse_swapped, settle_y
from .tie import PIXELS, layer_frame

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells
CRS_LINE = re.compile(r"\s*#\s*CRS:", re.IGNORECASE)
PIXELS_NAME = "pixels"  # in the column source_crs
TITLE_ROWS = 100


@dataclass(frozen=True)
class Habits:
    """What a kind of file does where the table itself does not show."""

    decimal: str | None = "."  # settles numbers such as 1.234
    header: Sequence[str] = ()
    marks_empty_cells: bool = True  # columns set apart by spaces do not


def points_from_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], crs: Any = None
) -> ControlPoints:
    """Control points from values under known headings, such as a layer's. None is an empty cell."""
    places = _given_layout(header).places
    cells = [list(map(cell_text, row)) for row in rows]
    for row in cells:
        if "id" in places and row[places["id"]]:
            row[places["id"]] = guarded(row[places["id"]])
        if "enabled" in places:  # a point that was just added to a layer
            row[places["enabled"]] = row[places["enabled"]] or "1"
    points = read_fields(header, list(enumerate(cells, 1)))
    return replace(points, crs=to_wkt(crs) or points.crs)


def table_columns(points: ControlPoints) -> dict[str, list[Any]]:
    """All but the targets and the CRS, under headings that are short enough for a shapefile."""
    columns: dict[str, Any] = {
        "source_x": points.source[:, 0],
        "source_y": points.source[:, 1],
        "enabled": points.enabled,
        "check": points.check,
        "keep": points.keep,
    }
    for names, covariance in (
        (("sigma_x", "sigma_y", "rho"), points.target_covariance),
        (("src_sig_x", "src_sig_y", "src_rho"), points.source_covariance),
    ):
        if covariance is not None:
            x, y = np.sqrt(covariance[:, 0, 0]), np.sqrt(covariance[:, 1, 1])
            columns.update(zip(names, (x, y, covariance[:, 0, 1] / (x * y))))
    return {"id": list(points.ids), **{name: values.tolist() for name, values in columns.items()}}


def read_fields(header: Sequence[str], rows: Sequence[Row]) -> ControlPoints:
    """Rows of a format whose columns are fixed, with a point as the decimal mark."""
    return _read_rows(rows, GcpFile(decimal="."), _given_layout(header), header, Habits())


def read_table(rows: Sequence[Row], file: GcpFile, habits: Habits) -> ControlPoints:
    """Find the headings below any titles, and read the points."""
    rows = [row for row in rows if "".join(row[1]).strip()]
    start = next((i for i, row in enumerate(rows[:TITLE_ROWS]) if holds_numbers(row[1])), None)
    crs = _stated_crs(rows, file)
    header, layout, start = _find_header(rows, start, file)
    if layout is None and habits.header:
        header, layout = habits.header, named_layout(habits.header)
    rows = [row for row in rows[start:] if not _is_aside(row[1], header, layout)]
    points = _read_rows(rows, file, layout, header, habits)
    return replace(points, crs=crs or points.crs)


def _stated_crs(rows: Sequence[Row], file: GcpFile) -> str | None:
    """From the "#CRS:" line, which a spreadsheet may have split at its commas."""
    lines = {",".join(cells) for _, cells in rows if CRS_LINE.match(cells[0])}
    texts = {CRS_LINE.sub("", line).strip(",;\t ") for line in lines}
    if len(texts) > 1:
        raise RbncError("It has several different #CRS lines. All points must share one CRS.")
    return file.stated_crs("".join(texts))


def _read_rows(
    rows: Sequence[Row],
    file: GcpFile,
    layout: Layout | None,
    header: Sequence[str],
    habits: Habits,
) -> ControlPoints:
    """Rows that each hold a point. Without a layout, the order of the columns is inferred."""
    if not rows:
        raise RbncError("There are no control points in it.")
    check_count(len(rows))
    _check_widths(rows, header, habits)
    inferred = layout is None
    layout = layout or unnamed_layout([_trimmed(cells) or cells for _, cells in rows])
    points = _points(_columns(rows, layout, header), file, habits.decimal)
    if layout.crs and not points.crs and not file.crs:
        file.feedback.info("Longitude and latitude are taken as WGS 84, as Map Warper writes them.")
        points = replace(points, crs=file.stated_crs(layout.crs))
    if inferred:
        file.feedback.info(f"There are no headings; reading {', '.join(layout.places)}.")
    if file.pixels_per_unit:
        return from_sheet_units(points, file, file.pixels_per_unit)
    if inferred:
        refuse_swapped(points)
    if layout.source_y == "either":
        return settle_y(points, file)
    return as_pixels(points) if layout.source_y == "row" else points


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a row is a point, even a faulty one, and not a title or a remark."""
    cells = [cell for cell in cells[:100] if cell.strip()]
    count = sum(map(is_number, cells))
    return count >= min(4, max(2, len(cells) / 2)) and not CRS_LINE.match(cells[0])


def _find_header(
    rows: Sequence[Row], start: int | None, file: GcpFile
) -> tuple[Sequence[str], Layout | None, int]:
    """The headings, their layout, and the index of the first row below them."""
    if file.columns:
        names = file.columns
        names = re.split(r"\s*[,;]\s*|\s+", names.strip()) if isinstance(names, str) else names
        return names, _given_layout(names), len(rows) if start is None else start
    for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        if layout := named_layout(cells):
            if start is not None and start < index and sum(map(is_number, rows[start][1])) >= 4:
                raise RbncError(
                    f"Row {rows[start][0]} looks like a point, but is above the headings."
                )
            return cells, layout, index + 1
    if start is None:
        raise RbncError(
            "No control points were found in it: it has no rows of four coordinates, and is in "
            "no other format that is known."
        )
    above = _trimmed(rows[start - 1][1]) if start else ()
    if len(above) >= 4 and abs(len(above) - len(_trimmed(rows[start][1]))) <= 1:
        raise RbncError(
            f"The headings '{', '.join(above)[:200]}' do not tell which columns hold the source "
            f"and the target. {ASK_FOR_COLUMNS}"
        )
    return (), None, start


def _given_layout(names: Sequence[str]) -> Layout:
    if layout := named_layout(names):
        return layout
    raise RbncError(
        f"The columns '{', '.join(names)}' must include source_x, source_y, target_x and target_y."
    )


def _is_aside(cells: Sequence[str], header: Sequence[str], layout: Layout | None) -> bool:
    """The headings once more, a remark, or a point that is commented out."""
    first = cells[0].strip()
    if not first.startswith("#"):
        return cells == header
    if not holds_numbers(cells):
        return True
    # "#1" may be a point's name, and "#N/A" is a spreadsheet's error.
    named = layout is None or layout.places.get("id") == 0
    return not named and (first == "#" or is_number(first[1:]))


def _trimmed(cells: Sequence[str]) -> Sequence[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _check_widths(rows: Sequence[Row], header: Sequence[str], habits: Habits) -> None:
    """A stray separator or a lost cell would shift the numbers into other columns."""
    usual = int(np.median([len(cells) for _, cells in rows]))
    fewest = 0 if header and habits.marks_empty_cells else usual
    for number, cells in rows:
        if len(cells) < fewest or len(_trimmed(cells)) > (len(header) or usual):
            raise RbncError(
                f"Row {number} has {len(cells)} cells, but the table has {len(header) or usual} "
                "columns. Look for a missing cell or heading, or a comma inside a number."
            )


def _columns(rows: Sequence[Row], layout: Layout, header: Sequence[str]) -> dict[str, Column]:
    """By role. An optional column that is empty throughout is left out."""
    numbers, columns = [number for number, _ in rows], {}
    for role, place in layout.places.items():
        cells = [row[place] if place < len(row) else "" for _, row in rows]
        if role in COORDINATES or any(map(str.strip, cells)):
            name = f"'{header[place].strip()}'" if header else f"{place + 1} ({role})"
            columns[role] = Column(name, cells, numbers)
    return columns


def _points(columns: dict[str, Column], file: GcpFile, usual_mark: str | None) -> ControlPoints:
    numeric = {
        role: column
        for role, column in columns.items()
        if role in COORDINATES or "sigma" in role or "rho" in role
    }
    mark = file.decimal or decimal_mark(list(numeric.values()), usual_mark)
    values = {role: column.numbers(mark) for role, column in numeric.items()}
    flags: dict[str, Any] = {
        role: columns[role].flags(empty)
        for role, empty in (("enabled", None), ("check", False), ("keep", False))
        if role in columns
    }
    coordinates = np.column_stack([values[role] for role in COORDINATES])
    return ControlPoints.of(
        coordinates[:, :2],
        coordinates[:, 2:],
        file.stated_crs(_shared(columns.get("crs"))),
        ids=columns["id"].labels() if "id" in columns else None,
        target_sigma=_covariances(values, ""),
        source_sigma=_covariances(values, "source_"),
        frame=_frame(_shared(columns.get("source_crs"))),
        **flags,
    )


def _frame(source_crs: str) -> SourceFrame:
    return PIXELS if source_crs.lower() == PIXELS_NAME else layer_frame(to_wkt(source_crs))


def _shared(column: Column | None) -> str:
    """The one value that a column gives for the whole table, in any of its rows."""
    if column is None:
        return ""
    value = next(filter(None, map(str.strip, column.cells)))
    for index, cell in enumerate(column.cells):
        if cell.strip() not in ("", value):
            raise column.complaint(index, "differs from the rows above. All points must share it")
    return value


def _covariances(values: dict[str, Array], prefix: str) -> Array | None:
    both = values.get(f"{prefix}sigma")
    x, y = (values.get(f"{prefix}sigma_{axis}", both) for axis in "xy")
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise RbncError(f"The columns {prefix}sigma_x and {prefix}sigma_y must come together.")
    with np.errstate(all="ignore"):  # `ControlPoints.of` names the point that overflows
        xy = x * y * values.get(f"{prefix}rho", 0)
        return np.column_stack([x * np.abs(x), xy, xy, y * np.abs(y)]).reshape(-1, 2, 2)
