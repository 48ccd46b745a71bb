"""Control points whose sources are drawn, as link lines or as a second point layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import layer_view
from ..engine.arrays import as_points
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..model.points import ControlPoints
from .cells import cell_text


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
