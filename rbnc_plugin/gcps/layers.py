"""Control points from a vector layer, whether OGR or QGIS has opened it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..base.arrays import as_points
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import layer_view
from ..model.points import ControlPoints
from .cells import cell_text, guarded
from .columns import COORDINATES, optional_places, source_places
from .file import GcpFile
from .table import read_fields, rows_of_one_map

Vertex = Sequence[float]  # x and y, perhaps with z
_SOURCE, _TARGET = COORDINATES[:2], COORDINATES[2:]


@dataclass(frozen=True)
class LayerContent:
    """A layer's content in plain values."""

    name: str
    crs: str | None
    fields: Sequence[str]
    values: Sequence[Sequence[Any]]  # for each feature; None is an empty field
    shapes: Sequence[Sequence[Vertex]]  # for each feature; empty unless it is one point or line
    # The user's choice of fields, by heading, such as {"source_x": "u"}.
    picked: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for row, vertices in enumerate(self.shapes, 1):
            if not vertices:
                raise RbncError(
                    f"Row {row} of the layer {self.name} must hold one point or one line. Mend or "
                    "delete it."
                )

    def place(self, name: str) -> int:
        """Where a field stands. Its case matters only if that tells two apart."""
        if name in self.fields:
            return self.fields.index(name)
        for place, present in enumerate(self.fields):
            if present.casefold() == name.casefold():
                return place
        raise RbncError(f"The layer {self.name} has no field '{name}'.")

    def places(self) -> dict[str, int]:
        """Where the field for each of our headings stands."""
        picked = {heading: self.place(name) for heading, name in self.picked.items()}
        return {**optional_places(self.fields), **picked}


def read_layer(
    layer: LayerContent,
    file: GcpFile,
    partner: LayerContent | None = None,
    *,
    disable_blunders: bool = False,
) -> ControlPoints:
    """Points at their targets with source fields, link lines, or points paired with `partner`'s.

    file: What the user says about the layer: the source's frame, a CRS, and which map to pick.
    disable_blunders: Disable the points whose field `status` says that a fit set them aside.
    """
    drawn = partner is not None or all(len(vertices) > 1 for vertices in layer.shapes)
    header, rows = _table(layer, drawn)
    numbered = rows_of_one_map(list(enumerate(rows, 1)), header, file)
    chosen = [number - 1 for number, _ in numbered]
    points = read_fields(header, numbered, file.feedback)
    points = replace(points, crs=layer.crs or points.crs or file.crs)
    if disable_blunders and "status" in map(str.casefold, layer.fields):
        place = layer.place("status")
        sound = [layer.values[row][place] != "blunder" for row in chosen]
        points = replace(points, enabled=points.enabled & sound)
    if not drawn:
        return points
    crs = points.crs
    if partner is not None:
        points, crs = _paired(points, layer, chosen, partner, file), partner.crs
    return from_drawn(points, crs, file.frame or SourceFrame(), file.feedback)


def _table(layer: LayerContent, drawn: bool) -> tuple[list[str], list[list[str]]]:
    """The layer as a table under our own headings. With `drawn`, the sources are geometries."""
    places = layer.places()
    columns = {
        heading: [cell_text(values[place]) for values in layer.values]
        for heading, place in {**places, **({} if drawn else _source_fields(layer, places))}.items()
    }
    if "id" in columns:
        columns["id"] = [cell and guarded(cell) for cell in columns["id"]]
    if "enabled" in columns:  # empty in a point that was just added to the layer
        columns["enabled"] = [cell or "1" for cell in columns["enabled"]]
    if "height" not in columns:
        columns["height"] = [
            cell_text(ends[-1][2]) if len(ends[-1]) > 2 else "" for ends in layer.shapes
        ]
    for headings, end in [(_TARGET, -1), (_SOURCE, 0)][: 1 + drawn]:
        for axis, heading in enumerate(headings):
            columns[heading] = [cell_text(vertices[end][axis]) for vertices in layer.shapes]
    return list(columns), [list(row) for row in zip(*columns.values())]


def _source_fields(layer: LayerContent, places: dict[str, int]) -> dict[str, int]:
    """Pixel positions go under the headings column and row, whose rows may have either sign."""
    found = source_places(layer.fields)
    if any(heading in places for heading in _SOURCE):
        found = {**dict(zip(_SOURCE, found.values())), **places}
        found = {heading: found[heading] for heading in _SOURCE if heading in found}
    if len(found) < 2:
        raise RbncError(
            f"The layer {layer.name} has no fields source_x and source_y, nor link lines in every "
            "row. Under Advanced, pick the fields that hold the source positions, or a layer of "
            "source points."
        )
    return found


def _paired(
    points: ControlPoints,
    layer: LayerContent,
    rows: list[int],
    partner: LayerContent,
    file: GcpFile,
) -> ControlPoints:
    """Those of `points` that have a partner, whose position becomes their source."""
    place = layer.places().get("id")
    place = layer.place("id") if place is None else place
    partner_place = partner.place(partner.picked.get("id", layer.fields[place]))
    pairs = pair_by_id(
        [values[partner_place] for values in partner.values],
        [vertices[-1][:2] for vertices in partner.shapes],
        [layer.values[row][place] for row in rows],
        points.target,
        feedback=file.feedback,
    )
    return replace(points.take(np.isin(points.ids, pairs.ids)), source=pairs.source)


def pair_by_id(
    source_ids: Iterable[Any],
    source: Any,
    target_ids: Iterable[Any],
    target: Any,
    crs: Any = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> ControlPoints:
    """The points whose id is on both sides, in the targets' order. The log names the others."""
    source, target = as_points(source), as_points(target)
    sources, targets = (
        _rows(source_ids, len(source), "source"),
        _rows(target_ids, len(target), "target"),
    )
    ids = [name for name in targets if name in sources]
    if not ids:
        raise RbncError("The two sets of points have no id in common. Check the id fields.")
    if lone := sorted(sources.keys() ^ targets.keys()):
        feedback.warn(f"Left out, as only one side has them ({len(lone)}): {', '.join(lone[:10])}.")
    return ControlPoints.of(
        source[[sources[name] for name in ids]],
        target[[targets[name] for name in ids]],
        crs,
        ids=ids,
    )


def from_drawn(
    points: ControlPoints, crs: str | None, frame: SourceFrame, feedback: Feedback
) -> ControlPoints:
    """Take sources that were drawn in a layer labelled `crs` into `frame`."""
    view = layer_view(frame, crs, points.source, feedback)
    return replace(points, source=view.to_source(points.source), frame=frame)


def _rows(ids: Iterable[Any], count: int, side: str) -> dict[str, int]:
    names = [cell_text(name) for name in ids]
    if len(names) != count:
        raise RbncError(f"There are {count} {side} points but {len(names)} ids.")
    if "" in names:
        raise RbncError(f"Row {names.index('') + 1} of the {side} points has no id.")
    for name, uses in Counter(names).most_common(1):
        if uses > 1:
            raise RbncError(f"{uses} {side} points have the id '{name}'. Give each its own.")
    return {name: row for row, name in enumerate(names)}
