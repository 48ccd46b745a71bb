"""The summary of a folder: a row for each image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ...assess.footprints import Footprint
from ...base.errors import RbncError
from ...engine.settings import FITTED_GEOMETRIES, METHODS
from ...gcps.cells import csv_text
from ...model.model import Model
from ...runtime.output import PathLike, check_output, staged

DONE, SKIPPED, FAILED, NO_POINTS = "done", "skipped", "failed", "no control points"
LEFT_OUT = "left out"  # of a subfolder or a link


@dataclass(frozen=True)
class SheetResult:
    """A row of the summary. Paths are relative to the two folders."""

    image: str
    status: str
    points: int | None = None  # the enabled ones, blunders included
    method: str = ""
    mean_error: float | None = None  # cross-validated; None if unknown
    rmse: float | None = None
    unit: str = ""
    blunders: int | None = None
    blunder_ids: str = ""
    output: str = ""
    message: str = ""
    footprint: Footprint | None = field(default=None, compare=False, repr=False)  # no column
    verdict: str | None = field(default=None, compare=False)  # its report's; no column

    @classmethod
    def of(cls, image: str, model: Model, output: str, message: str) -> SheetResult:
        ids, known = model.points.ids, model.accuracy.known
        method = FITTED_GEOMETRIES[model.findings.geometry]
        if model.ties.any():
            method = f"{method} + adjustment"
        elif model.findings.members:
            method = f"{method} + {METHODS[model.settings.method]}"
        return cls(
            image,
            DONE,
            int(model.points.enabled[~model.ties].sum()),
            method,
            model.accuracy.mean_error if known else None,
            model.accuracy.rmse if known else None,
            model.unit,
            len(model.outliers),
            ", ".join(ids[index] for index in model.outliers),
            output,
            message,
        )

    @classmethod
    def failure(cls, image: str, error: BaseException) -> SheetResult:
        reason = str(error) if isinstance(error, RbncError) else f"{type(error).__name__}: {error}"
        return cls(image, FAILED, message=reason)

    @property
    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = [each.name for each in fields(SheetResult) if each.compare]


def check_summary(summary: PathLike | None, output: Path, inputs: list[str]) -> PathLike:
    """The summary's path. The default one may replace only an earlier run's summary."""
    path = summary or output / "summary.csv"
    if os.path.splitext(path)[1].lower() != ".csv":
        raise RbncError(f"The summary is a CSV table, so its name, {path}, must end in .csv.")
    if check_output(path, inputs).path.exists() and not summary:
        with open(path, encoding="utf-8-sig", errors="replace") as older:
            if not older.readline(100).replace('"', "").startswith("image,status,points,"):
                raise RbncError(
                    f"{path} is in the way, and no earlier run wrote it. Move it, give the "
                    "summary another name, or choose another output folder."
                )
    return path


def write_summary(results: Sequence[SheetResult], path: PathLike) -> None:
    rows = ([None if cell == "" else cell for cell in result.row.values()] for result in results)
    table = csv_text(COLUMNS, rows)
    with staged(path) as temporary:
        temporary.write_bytes(table.encode("utf-8" if table.isascii() else "utf-8-sig", "replace"))
