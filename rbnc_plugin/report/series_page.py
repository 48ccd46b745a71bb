"""The report on a series of sheets."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ..assess.footprints import Footprint
from ..base.feedback import Feedback
from ..runtime.output import PathLike
from .page import draw, write_page
from .series_maps import index_map, mosaic_map

_STANDS_OUT = 3  # times the series' median error


@dataclass(frozen=True)
class Listing:
    """An image of the series, placed or not."""

    name: str
    status: str
    message: str
    footprint: Footprint | None
    page: Path | None  # its own report
    verdict: str | None  # of that report

    @property
    def error(self) -> float:
        """The mean error to expect over the whole sheet."""
        return self.footprint.expected if self.footprint else math.nan


def write_series_report(
    entries: Sequence[Listing],
    path: PathLike,
    subject: str,
    mosaic: Path | None,
    warnings: Sequence[str],
    feedback: Feedback,
    **options: Any,
) -> None:
    """Write one HTML page, with links to the sheets' own. `mosaic` is a raster to show on it.

    `options` are the parties, the tolerance and the criterion, as in `write_report`.
    """
    placed = [entry for entry in entries if entry.footprint]
    footprints = [entry.footprint for entry in placed if entry.footprint]
    errors, names = np.array([entry.error for entry in placed]), [f.sheet for f in footprints]
    plots = draw(
        feedback,
        mosaic=lambda: mosaic_map(footprints, mosaic) if mosaic and placed else None,
        index=lambda: index_map(footprints, names, errors) if placed else None,
    )
    judged = sorted((e for e in placed if math.isfinite(e.error)), key=lambda entry: -entry.error)
    usual, pixel = _median(errors), _median([footprint.pixel_size for footprint in footprints])
    write_page(
        "series.html",
        path,
        (),
        subject=subject,
        entries=entries,
        placed=placed,
        judged=judged,
        missing=[entry for entry in entries if not entry.footprint],
        large=[entry for entry in judged if entry.error > max(_STANDS_OUT * usual, pixel)],
        stands_out=_STANDS_OUT,
        usual=usual,
        pixel=pixel,
        seam=_median([footprint.seam_error for footprint in footprints]),
        warnings=warnings,
        link=lambda page: _link(page, Path(os.path.realpath(path)).parent),
        plots=plots,
        **options,
    )


def _median(values: Sequence[float] | np.ndarray) -> float:
    known = [value for value in values if math.isfinite(value)]
    return float(np.median(known)) if known else math.nan


def _link(page: Path, folder: Path) -> str:
    """Relative, so that it survives a move of both."""
    if page.drive != folder.drive:
        return page.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(page, folder)).as_posix()))
