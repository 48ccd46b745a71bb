"""The adjustment of a large series, beside that of a tenth as many sheets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import rbnc

from .harness import Bench, require
from .simulated_series import Series
from .table import Row


def many_sheets(bench: Bench) -> Iterator[Row]:
    measures = []
    for columns, rows in (10, 10), (40, 25):
        series = Series(max(2, round(columns * bench.size)), rows)
        measures.append(bench.python(_adjust, series.sheets, series.ties))
        models = measures[-1].result
        require(series.gaps(models).max() < 0.5, "The sheets do not meet along their seams.")
    few, many = measures
    yield Row(
        f"Adjust {len(many.result):,} sheets", many, f"{len(few.result)} sheets", few, time=12
    )


def _adjust(sheets: dict[Any, rbnc.ControlPoints], ties: dict[int, Any]) -> dict[Any, rbnc.Model]:
    return rbnc.adjust(sheets, ties)
