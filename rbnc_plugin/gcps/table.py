"""Control points from rows of cells, whether from text, a spreadsheet or a layer."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import crs_name, to_wkt
from ..coordinates.frame import SourceFrame
from ..model.points import ControlPoints, MatchedTo
from .angles import degrees_to_crs
from .cells import Column, decimal_mark, is_coordinate, is_number, positions
from .columns import (
    ASK_FOR_COLUMNS,
    COORDINATES,
    ColumnRoles,
    named_layout,
    optional_places,
    unnamed_layout,
)
from .file import GcpFile, check_count
from .on_source import PIXELS, layer_frame
from .orientation import as_map_warper, as_pixels, from_sheet_units, refuse_swapped, settle_y

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells
CRS_LINE = re.compile(r"\s*#\s*CRS:", re.IGNORECASE)
PIXELS_NAME = "pixels"  # in the column source_crs
TITLE_ROWS = 100
_WORD = re.compile(r"\s*[^\W\d]{2}\D*")
_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|sum|summe|mean|average|count|rmse?)\W*", re.IGNORECASE
)


@dataclass(frozen=True)
class Habits:
    """What a kind of file does where the table itself does not show."""

    decimal: str | None = "."  # settles numbers such as 1.234
    header: Sequence[str] = ()
    marks_empty_cells: bool = True  # columns set apart by spaces do not


def table_columns(points: ControlPoints) -> dict[str, list[Any]]:
    """All but the targets and the CRS, under headings that are short enough for a shapefile."""
    columns: dict[str, Any] = {
        "source_x": points.source[:, 0],
        "source_y": points.source[:, 1],
        "enabled": points.enabled,
        "check": points.check,
        "keep": points.keep,
    }
    if points.heights is not None:
        columns["height"] = points.heights
    if points.quality is not None:
        columns["quality"] = points.quality
    if matched := points.matched_to:
        values = zip(("matched_to", "ref_left", "ref_top"), (matched.name, *(matched.corner or ())))
        columns.update({name: np.full(len(points), value) for name, value in values})
    for names, covariance in (
        (("sigma_x", "sigma_y", "rho"), points.target_covariance),
        (("src_sig_x", "src_sig_y", "src_rho"), points.source_covariance),
    ):
        if covariance is not None:
            x, y = np.sqrt(covariance[:, 0, 0]), np.sqrt(covariance[:, 1, 1])
            columns.update(zip(names, (x, y, covariance[:, 0, 1] / (x * y))))
    return {"id": list(points.ids), **{name: values.tolist() for name, values in columns.items()}}


def read_fields(
    header: Sequence[str], rows: Sequence[Row], feedback: Feedback = DEFAULT_FEEDBACK
) -> ControlPoints:
    """Rows of a format whose columns are fixed, with a point as the decimal mark."""
    file = GcpFile(decimal=".", feedback=feedback)
    return _read_rows(rows, file, _given_layout(header), header, Habits())


def rows_of_one_map(rows: Sequence[Row], header: Sequence[str], file: GcpFile) -> Sequence[Row]:
    """The rows of the map that is picked or is the source, where a column names several."""
    place = optional_places(header).get("map")
    if place is None or str(file.pick).strip().casefold() == "all":
        return rows
    cells = [row[place].strip() if place < len(row) else "" for _, row in rows]
    names = list(dict.fromkeys(filter(None, cells)))
    # A name of its own in every row is a point's, such as that of a photo of its marker.
    if not names or (file.pick is None and (len(names) == 1 or len(names) == len(rows) > 2)):
        return rows
    if "" in cells and len(names) > 1:
        column = Column(f"'{header[place].strip()}'", cells, [number for number, _ in rows])
        raise column.complaint(cells.index(""), "")
    if file.pick is None and file.source:
        own = os.path.basename(file.source).casefold()
        matches = [name for name in names if name.casefold() in (own, os.path.splitext(own)[0])]
        file = replace(file, pick=matches[0]) if len(matches) == 1 else file
    advice = f", or 'all' if those in the column '{header[place].strip()}' share one source"
    chosen = names[file.choose(names, "map", advice)]
    return [row for row, cell in zip(rows, cells) if cell in (chosen, "")]


def read_table(rows: Sequence[Row], file: GcpFile, habits: Habits) -> ControlPoints:
    """Find the headings below any titles, and read the points."""
    rows = [row for row in rows if "".join(row[1]).strip()]
    start = next((i for i, row in enumerate(rows[:TITLE_ROWS]) if holds_numbers(row[1])), None)
    crs = _stated_crs(rows, file)
    header, layout, start = _find_header(rows, start, file)
    if layout is None and habits.header:
        header, layout = habits.header, named_layout(habits.header)
    rows = [row for row in rows[start:] if not _is_aside(row[1], header, layout)]
    check_count(len(rows))
    if len(rows) > 2 and _is_total(rows[-1][1], [cells for _, cells in rows[:-1]]):
        file.feedback.info(f"Row {rows.pop()[0]} sums up the others, and is left out.")
    if rows:
        _check_widths(rows, header, habits)
    return _read_rows(rows_of_one_map(rows, header, file), file, layout, header, habits, crs)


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
    layout: ColumnRoles | None,
    header: Sequence[str],
    habits: Habits,
    crs: str | None = None,
) -> ControlPoints:
    """Rows that each hold a point. Without a layout, the order of the columns is inferred."""
    if not rows:
        raise RbncError("There are no control points in it.")
    check_count(len(rows))
    _check_widths(rows, header, habits)
    inferred = layout is None
    layout = layout or unnamed_layout([_trimmed(cells) or cells for _, cells in rows])
    points = _points(_columns(rows, layout, header), file, habits.decimal, crs)
    if layout.map_warper and not points.crs and not file.crs:
        file.feedback.info("Longitude and latitude are taken as WGS 84, as Map Warper writes them.")
        points = replace(points, crs=to_wkt(4326))
    if inferred:
        file.feedback.info(f"There are no headings; reading {', '.join(layout.places)}.")
    if file.pixels_per_unit:
        return from_sheet_units(points, file, file.pixels_per_unit)
    if inferred:
        refuse_swapped(points)
    if layout.map_warper:
        return as_map_warper(points, file)
    if layout.source_y == "either":
        return settle_y(points, file)
    return as_pixels(points) if layout.source_y == "row" else points


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a row is a point, even a faulty one, and not a title or a remark."""
    cells = [cell for cell in cells[:100] if cell.strip()]
    count = sum(map(is_coordinate, cells))
    return count >= min(4, max(2, len(cells) / 2)) and not CRS_LINE.match(cells[0])


def _find_header(
    rows: Sequence[Row], start: int | None, file: GcpFile
) -> tuple[Sequence[str], ColumnRoles | None, int]:
    """The headings, their layout, and the index of the first row below them."""
    if file.columns:
        names = file.columns
        names = re.split(r"\s*[,;]\s*|\s+", names.strip()) if isinstance(names, str) else names
        return names, _given_layout(names), len(rows) if start is None else start
    for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        if layout := named_layout(cells):
            if start is not None and start < index and sum(map(is_coordinate, rows[start][1])) >= 4:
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


def _given_layout(names: Sequence[str]) -> ColumnRoles:
    if layout := named_layout(names):
        return layout
    raise RbncError(
        f"The columns '{', '.join(names)}' must include source_x, source_y, target_x and target_y."
    )


def _is_aside(cells: Sequence[str], header: Sequence[str], layout: ColumnRoles | None) -> bool:
    """The headings once more, a remark, or a point that is commented out."""
    first = cells[0].strip()
    if not first.startswith("#"):
        return cells == header
    if not holds_numbers(cells):
        return True
    # "#1" may be a point's name, and "#N/A" is a spreadsheet's error.
    named = layout is None or layout.places.get("id") == 0
    return not named and (first == "#" or is_number(first[1:]))


def _is_total(cells: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether a last row is a spreadsheet's sum, in any language, or is labelled as its like."""
    words = [cell for cell in cells if _WORD.fullmatch(cell)]
    if any(_TOTAL.fullmatch(word) for word in words):
        return True

    def sums_up(place: int) -> bool:
        try:
            *values, last = (float(row[place].replace(",", ".")) for row in (*above, cells))
        except (ValueError, IndexError):
            return False
        return last != 0 and math.isclose(sum(values), last, rel_tol=1e-5)

    return bool(words) and sum(map(sums_up, range(min(len(cells), 100)))) >= 4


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


def _columns(rows: Sequence[Row], layout: ColumnRoles, header: Sequence[str]) -> dict[str, Column]:
    """By role. An optional column that is empty throughout is left out."""
    numbers, columns = [number for number, _ in rows], {}
    for role, place in layout.places.items():
        cells = [row[place] if place < len(row) else "" for _, row in rows]
        if role in COORDINATES or any(map(str.strip, cells)):
            name = f"'{header[place].strip()}'" if header else f"{place + 1} ({role})"
            columns[role] = Column(name, cells, numbers)
    return columns


def _points(
    columns: dict[str, Column], file: GcpFile, usual_mark: str | None, crs: str | None
) -> ControlPoints:
    deviations = [role for role in columns if "sigma" in role or "rho" in role]
    numeric = [columns[role] for role in (*COORDINATES, *deviations, "height") if role in columns]
    mark = file.decimal or decimal_mark(numeric, usual_mark)
    values = {role: columns[role].numbers(mark) for role in deviations}
    flags: dict[str, Any] = {
        role: columns[role].flags(empty)
        for role, empty in (("enabled", None), ("check", False), ("keep", False))
        if role in columns
    }
    crs = crs or file.stated_crs(_shared(columns.get("crs")))
    frame = _frame(_shared(columns.get("source_crs")))
    source_crs = frame.crs or (file.frame.crs if file.frame else None)
    points = ControlPoints.of(
        _positions(columns["source_x"], columns["source_y"], mark, source_crs, file),
        _positions(columns["target_x"], columns["target_y"], mark, crs or file.crs, file),
        crs,
        ids=columns["id"].labels() if "id" in columns else None,
        target_sigma=_covariances(values, ""),
        source_sigma=_covariances(values, "source_"),
        frame=frame,
        heights=_heights(columns["height"], mark, file) if "height" in columns else None,
        map_crs=to_wkt(_shared(columns.get("map_crs"))),
        **flags,
    )
    # Matches have deviations too. Any other column of that name is the user's own grading.
    quality = columns["quality"].numbers_or_nan(mark) if "quality" in columns and values else None
    if quality is not None and ((quality >= 0) & (quality <= 1)).all():
        return replace(points, quality=quality, matched_to=_matched_to(columns, mark))
    return points


def _matched_to(columns: dict[str, Column], mark: str) -> MatchedTo | None:
    """That of the first match. Points may have been added by hand, or from another reference."""
    names = columns["matched_to"].labels() if "matched_to" in columns else []
    if (row := next((row for row, name in enumerate(names) if name), None)) is None:
        return None
    x, y = (
        float(columns[role].numbers_or_nan(mark)[row]) if role in columns else np.nan
        for role in ("ref_left", "ref_top")
    )
    return MatchedTo(names[row], (x, y) if np.isfinite(x + y) else None)


def _positions(x: Column, y: Column, mark: str, crs: str | None, file: GcpFile) -> Array:
    """Angles are longitudes and latitudes, also where the CRS is a projected one."""
    xy, in_degrees = positions(x, y, mark)
    if not in_degrees or not crs:
        return xy
    if len(beyond := np.flatnonzero((np.abs(xy) > 360).any(axis=1))):
        raise x.complaint(beyond[0], "is not in degrees, as other rows are")
    file.feedback.info(f"The angles are taken as longitude and latitude for {crs_name(crs)}.")
    return degrees_to_crs(xy, crs)


def _heights(column: Column, mark: str, file: GcpFile) -> Array | None:
    """Most fits need none, so a cell that is no number only means that it is unknown."""
    heights = column.numbers_or_nan(mark)
    for index in np.flatnonzero(np.isnan(heights)).tolist():
        if re.search("[0-9]", column.cells[index]):
            file.feedback.warn(f"{column.complaint(index, 'is not a number')} It is left out.")
            break
    return heights if np.nan_to_num(heights).any() else None  # programs write 0 for unknown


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
    both = values.get(f"{prefix}sigma", values.get(f"{prefix}sigma_x"))
    x, y = (values.get(f"{prefix}sigma_{axis}", both) for axis in "xy")
    if y is None:
        return None
    if x is None:
        raise RbncError(f"The column {prefix}sigma_y needs {prefix}sigma_x beside it.")
    with np.errstate(all="ignore"):  # `ControlPoints.of` names the point that overflows
        xy = x * y * values.get(f"{prefix}rho", 0)
        return np.column_stack([x * np.abs(x), xy, xy, y * np.abs(y)]).reshape(-1, 2, 2)
