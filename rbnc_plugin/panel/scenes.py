"""What the two canvases show of the work in hand."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, solve_pairs
from ..model.points import ControlPoints
from . import edits
from .fitter import Fitter
from .marks import Markings
from .outline import Outlining
from .picking import Picking
from .placing import mask_rings
from .session import Session
from .source import Source
from .view import CanvasView


def points_scene(view: CanvasView, session: Session, fitter: Fitter, picking: Picking) -> Markings:
    points, model = picking.dragged or session.points, fitter.outcome.model
    begun, expected, on_map = picking.begun, picking.expected, view.end == "target"
    shown = {"points": getattr(points, view.end)}
    if begun and begun.end == view.end:
        shown["begun"] = begun.position[None]
    elif expected:
        shown.update(expected=expected.position[None], ellipse=expected.ellipse)
    if model and fitter.suggestion is not None and not begun:
        source = fitter.suggestion[None]
        shown["suggested"] = model.forward(source) if on_map else source
    if model and on_map and not fitter.fitting:
        targets = model.points.target
        shown["predicted"] = targets - solve_pairs(model.ground_jacobian(targets), model.residuals)
    return Markings(
        labels=points.ids,
        statuses=[fitter.outcome.status(points, row) for row in range(len(points))],
        selection=session.selection,
        mask=(),
        sheets={},
        **{name: view.to_canvas(positions) for name, positions in shown.items()},
    )


def with_mask(
    scene: Markings, source: Source, points: ControlPoints, outlining: Outlining | None
) -> Markings:
    """The image's scene with its mask, and with what is being done to that."""
    if outlining and outlining.dragged:
        points = edits.masked(points, outlining.dragged)
    scene, mask = replace(scene, mask=mask_rings(source, points)), points.frame.mask
    if outlining is None:
        return scene
    scene = replace(scene, suggested=np.empty((0, 2)))
    if corners := outlining.corners:
        pointer = [] if outlining.pointer is None else [outlining.pointer]
        outline = source.view.from_source(np.array([*corners, *pointer, corners[0]]))
        return replace(scene, outline=outline, handles=outline[: len(corners)])
    return replace(scene, handles=source.view.from_source(mask.vertices)) if mask else scene


def with_handles(scene: Markings, corners: Array) -> Markings:
    """The map's scene while the preview is moved by hand."""
    return replace(scene, outline=np.vstack([corners, corners[:1]]), handles=corners)
