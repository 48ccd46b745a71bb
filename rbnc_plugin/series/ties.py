"""Tie points: one place on the ground, marked on several sheets. Their table has a row a mark."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, as_points, lengths
from ..base.errors import RbncError, SheetError
from ..base.feedback import Feedback, listed
from ..gcps.cells import Column, csv_text, decimal_mark
from ..gcps.file import GcpFile
from ..gcps.formats.delimited import split_into_cells
from ..gcps.table import Row
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.output import PathLike
from ..sheet.points_file import IMAGE_ENDINGS
from ..sheet.sheet import Sheet

TIE_PREFIX = "tie "  # of a tie's id, among the points of an adjusted model
PICKED_TIES = "rbnc_ties.csv"  # the panel's, in the folder of the scans
MAX_TIES_A_SHEET = 1000  # a sheet's equations take time with the cube of its points

Ties = Mapping[Any, Mapping[Any, Any]]  # {id: {sheet's name: (x, y)}}


@dataclass(frozen=True, eq=False)
class SheetTies:
    """The ties that one sheet shares with others."""

    numbers: Array  # (k,): each one's place among all ties
    source: Array  # (k, 2)

    @classmethod
    def none(cls) -> SheetTies:
        return cls(np.zeros(0, int), np.zeros((0, 2)))

    def among(self, wanted: Array) -> SheetTies:
        """Those that the mask over all ties marks."""
        return SheetTies(self.numbers[wanted[self.numbers]], self.source[wanted[self.numbers]])


def ties_by_sheet(ties: Ties) -> dict[Hashable, SheetTies]:
    """Check the ties, and sort them by sheet."""
    marked: dict[Hashable, dict[int, Array]] = {}
    for number, (tie, sightings) in enumerate(ties.items()):
        for name, position in sightings.items():
            xy = as_points(position, f"The coordinates of tie {tie} on sheet {name}")
            if len(xy) != 1 or not np.isfinite(xy).all():
                raise RbncError(f"Tie {tie} needs one position (x, y) on sheet {name}.")
            marked.setdefault(name, {})[number] = xy[0]
    for name, own in marked.items():
        if len(own) > MAX_TIES_A_SHEET:
            raise SheetError(
                name,
                f"It has {len(own):,} ties; the limit is {MAX_TIES_A_SHEET:,}. Some twenty along "
                "each seam are plenty.",
            )
    return {
        name: SheetTies(np.array(list(own)), np.array(list(own.values())))
        for name, own in marked.items()
    }


HEADINGS = "tie", "sheet", "x", "y"
_OTHER_HEADINGS = {"id": "tie", "image": "sheet", "source_x": "x", "source_y": "y"}


def read_ties(path: PathLike) -> dict[str, dict[str, tuple[float, float]]]:
    """Read a CSV file with the columns tie, sheet, x and y."""
    try:
        rows, separator = split_into_cells(GcpFile(os.fspath(path)).lines)
        return ties_in_rows(rows, None if separator == ";" else ".")
    except RbncError as error:
        raise RbncError(f"Cannot read ties from {os.path.basename(path)}. {error}") from error


def picked_ties(folder: Path, sheets: Collection[str]) -> Ties:
    """Those that were picked in the panel, between `sheets` that are still there.

    Sheets go by their paths in `folder`. Each subfolder counts its own ties, so those do too.
    """
    ties = {}
    for within in sorted({posixpath.dirname(name) for name in sheets}):
        if (table := folder / within / PICKED_TIES).is_file():
            for tie, marks in read_ties(table).items():
                own = {posixpath.join(within, name): at for name, at in marks.items()}
                ties[posixpath.join(within, tie)] = own
    return {tie: marks for tie, marks in ties.items() if all(name in sheets for name in marks)}


def ties_text(ties: Ties) -> str:
    """The table that `read_ties` reads."""
    return csv_text(HEADINGS, ((tie, name, *at) for tie in ties for name, at in ties[tie].items()))


def ties_in_rows(
    rows: Iterable[Row], usual_mark: str | None
) -> dict[str, dict[str, tuple[float, float]]]:
    """`rows` hold a heading row, perhaps after a title. `usual_mark` is the likely decimal mark."""
    filled = ((number, cells) for number, cells in rows if any(cell.strip() for cell in cells))
    places = next(filter(None, (_places(cells) for _, cells in filled)), None)
    if places is None:
        raise RbncError(f"It needs columns with the headings {', '.join(HEADINGS)}.")
    numbers, body = zip(*marks) if (marks := list(filled)) else ((), ())
    ids, sheets, x, y = (
        Column(name, [cells[place] if place < len(cells) else "" for cells in body], numbers)
        for name, place in zip(HEADINGS, places)
    )
    for column in (ids, sheets):
        if empty := [index for index, cell in enumerate(column.cells) if not cell.strip()]:
            raise column.complaint(empty[0], "")
    mark = decimal_mark([x, y], usual_mark)
    ties: dict[str, dict[str, tuple[float, float]]] = {}
    positions = zip(x.numbers(mark).tolist(), y.numbers(mark).tolist())
    for index, (tie, sheet, position) in enumerate(zip(ids.labels(), sheets.labels(), positions)):
        if ties.setdefault(tie, {}).setdefault(sheet, position) != position:
            raise ids.complaint(index, f"is already marked at another place on {sheet}")
    return ties


def _places(cells: Sequence[str]) -> list[int] | None:
    """Where the four columns stand, if these cells are the headings."""
    names = [cell.strip().lower().replace(" ", "_") for cell in cells]
    names = [
        name if _OTHER_HEADINGS.get(name) in names else _OTHER_HEADINGS.get(name, name)
        for name in names
    ]
    return [names.index(name) for name in HEADINGS] if set(HEADINGS) <= set(names) else None


def adjusted_ties(models: Mapping[str, Model]) -> tuple[dict[str, Array], Array]:
    """The table of the ties that adjusted models hold, and each row's target position.

    A mark's `miss` is its distance from where the adjustment would put it without that mark.
    """
    parts = []
    for name, model in models.items():
        rows = np.flatnonzero(model.ties)
        ids = np.array([model.points.ids[row].removeprefix(TIE_PREFIX) for row in rows], str)
        x, y = model.points.source[rows].T
        facts = model.status[rows], lengths(model.residuals[rows]), model.points.target[rows]
        parts.append((ids, np.full(len(rows), name), x, y, *facts))
    *columns, targets = map(np.concatenate, zip(*parts))
    return dict(zip((*HEADINGS, "status", "miss"), columns)), targets


def given_ties(ties: Any, feedback: Feedback) -> Ties:
    """A user's ties, from a file or not. T20 and t20 are one, unless a sheet has both."""
    given = read_ties(ties) if isinstance(ties, (str, os.PathLike)) else ties or {}
    joined: dict[Any, dict[Any, Any]] = {}
    first_spelt: dict[Any, Any] = {}
    for tie, marks in given.items():
        if not isinstance(marks, Mapping):
            raise RbncError(f"Tie {tie} must give a position for each sheet: {{name: (x, y)}}.")
        same = first_spelt.setdefault(tie.strip().casefold() if isinstance(tie, str) else tie, tie)
        own = tie if joined.get(same, {}).keys() & marks.keys() else same
        joined.setdefault(own, {}).update(marks)
    if lone := [str(tie) for tie, marks in joined.items() if len(marks) == 1]:
        feedback.warn(
            f"These ties are marked on one sheet only, so they join nothing: {listed(lone)}."
        )
    return joined


def with_own_names(ties: Ties, images: Mapping[str, Path]) -> dict[Any, dict[str, Any]]:
    """The ties, with each sheet under its key in `images`.

    A tie may name an image with or without its folder and ending, where that is unambiguous.
    """
    endings = {*IMAGE_ENDINGS, *(path.suffix.casefold() for path in images.values())} - {""}
    ending = re.compile(f"({'|'.join(map(re.escape, endings))})(?=( \\([^()]*\\))?$)")
    meant: dict[str, set[str]] = {}
    for name in images:
        for spelling in (whole := name.casefold(), whole.rpartition("/")[2]):
            for short in (spelling, ending.sub("", spelling)):
                meant.setdefault(short, set()).add(name)

    def own_name(sheet: Any) -> str:
        text = str(sheet).replace("\\", "/").casefold()
        found = {sheet} if sheet in images else meant.get(text) or meant.get(ending.sub("", text))
        if found and len(found) == 1:
            return next(iter(found))
        raise RbncError(
            f"The ties name the sheet '{sheet}', which is {'several' if found else 'none'} of the "
            f"images, such as {', '.join(sorted(found or images)[:3])}."
        )

    return {tie: {own_name(name): at for name, at in marks.items()} for tie, marks in ties.items()}


def without_stand_ins(
    points: Mapping[str, ControlPoints], ties: Ties
) -> tuple[dict[str, ControlPoints], Ties]:
    """The panel saves a tie as a control point too, for a fit of the sheet alone.

    Here the tie takes that point's place. Where the point is disabled, so is the tie.
    """
    meant = {
        (name, TIE_PREFIX + posixpath.basename(str(tie))): tie for tie in ties for name in ties[tie]
    }
    rest, unused = dict(points), set()
    for name, own in points.items():
        stand_in = np.array([(name, each) in meant for each in own.ids], bool)
        if stand_in.any():
            rest[name] = own.take(~stand_in)
            unused |= {meant[name, own.ids[row]] for row in np.flatnonzero(stand_in & ~own.to_fit)}
    return rest, {tie: marks for tie, marks in ties.items() if tie not in unused}


def on_their_images(ties: Ties, sheets: Mapping[str, Sheet]) -> dict[Any, dict[str, Array]]:
    """The marks on these sheets, with rows that were written positive made negative."""

    def on_image(tie: Any, name: str, position: Any) -> Array:
        frame = sheets[name].frame
        x, y = position
        place = np.array([x, -abs(y) if frame.kind == "pixel" else y], float)
        pixel = frame.to_pixels(place[None])[0]
        if not (np.abs(pixel / frame.size - 0.5) < 0.55).all():
            raise RbncError(f"Tie {tie}, at ({x:.10g}, {y:.10g}), does not lie on {name}.")
        return place

    return {
        tie: {name: on_image(tie, name, at) for name, at in marks.items() if name in sheets}
        for tie, marks in ties.items()
    }
