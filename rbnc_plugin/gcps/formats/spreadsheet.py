"""Spreadsheets that OGR opens: Excel's and OpenDocument's."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile

from osgeo import gdal, ogr

from ...base.errors import RbncError
from ...model.points import ControlPoints
from ...runtime.gdal_state import gdal_errors, gdal_options
from ..columns import optional_places
from ..file import GcpFile, check_count, check_size
from ..table import TITLE_ROWS, Habits, holds_numbers, read_table

_DRIVERS = {".xlsx": "XLSX", ".xlsm": "XLSX", ".xls": "XLS", ".ods": "ODS"}
_MAX_COLUMNS = 100


def recognises(file: GcpFile) -> bool:
    return file.path.suffix.lower() in _DRIVERS and file.path.is_file()


def read(file: GcpFile) -> ControlPoints:
    check_size(file.path.stat().st_size)
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, OSError, ValueError),
        zipfile.ZipFile(file.path) as archive,
    ):
        check_size(sum(member.file_size for member in archive.infolist()))
    driver = _DRIVERS[file.path.suffix.lower()]
    no_guessing = {f"OGR_{driver}_HEADERS": "DISABLE", f"OGR_{driver}_FIELD_TYPES": "STRING"}
    with gdal_options(**no_guessing), gdal_errors("It cannot be opened as a spreadsheet"):
        book = gdal.OpenEx(file.name, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR, [driver])
        sheets = [book.GetLayer(index) for index in range(book.GetLayerCount())]
        sheets = [sheet for sheet in sheets if _holds_points(sheet)]
        if not sheets:
            raise RbncError("None of its sheets has rows of coordinates.")
        titles = takewhile(lambda row: not holds_numbers(row), _rows(sheets[0]))
        has_maps = any("map" in optional_places(row) for row in titles)
        index, file = file.choose_part([sheet.GetName() for sheet in sheets], "sheet", has_maps)
        sheet = sheets[index]
        check_count(sheet.GetFeatureCount() - 1)
        rows = list(enumerate(_rows(sheet), 1))
    return read_table(rows, file, Habits())


def _holds_points(sheet: ogr.Layer) -> bool:
    return any(map(holds_numbers, islice(_rows(sheet), TITLE_ROWS)))


def _rows(sheet: ogr.Layer) -> Iterator[list[str]]:
    width = min(sheet.GetLayerDefn().GetFieldCount(), _MAX_COLUMNS)
    sheet.ResetReading()
    return ([row.GetFieldAsString(place) for place in range(width)] for row in sheet)
