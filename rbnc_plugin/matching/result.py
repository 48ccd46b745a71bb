"""A match as the user gets it: control points, and lines in the log."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import jacobians, lengths, propagate
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.ground import ground_jacobian
from ..engine.geometric.polynomial import monomials
from ..engine.neighbours import nearest
from ..model.points import ControlPoints
from .attempt import GOOD_SHARE, Match
from .guide import fit_geometry
from .raster import Raster
from .windows import Matches

_NEIGHBOURS = 12
_FEW = 0.35  # of the windows
_VAGUE = 1.0  # pixels: twice the usual deviation of matches between unlike images
_LEANING = 1.2  # times the scatter across that line
_ROUGH = 4.0  # times the matches' own deviation


def log_match(match: Match, origin: str, feedback: Feedback, *, hint_dem: bool) -> None:
    matches = match.matches
    feedback.info(
        f"Starting from {origin}, {len(matches)} of {matches.tried} windows matched, typically to "
        f"{rounded(np.median(matches.deviation))} pixels of the reference."
    )
    if match.by_edges:
        feedback.info(f"{match.by_edges} of them matched only by the direction of their edges.")
    if matches.share < GOOD_SHARE:
        feedback.warn(
            f"Only {matches.share:.0%} of the overlap matches: the rest has changed, or shows "
            "something else. Check where the points lie; a model is right only among them."
        )
    if hint_dem and _is_rough(matches):
        feedback.warn(
            "Neighbouring matches disagree by far more than their precision. If this is a photo of "
            "hilly ground or of buildings, it needs a DEM: without one, it is right only at the "
            "matches, and can be many pixels off between them."
        )
    if match.ambiguous:
        feedback.warn(
            "The pattern repeats, and the next period fits as well, so the match may be a whole "
            f"period off. Check it against {origin}."
        )


def _is_rough(matches: Matches) -> bool:
    """Whether the matches miss the quadratic surface through their neighbours, as relief does."""
    if len(matches) < 4 * _NEIGHBOURS:
        return False
    around = nearest(matches.source, _NEIGHBOURS)
    offsets = matches.source[around] - matches.source[:, None]
    offsets /= lengths(offsets).mean(axis=1)[:, None, None]
    design = monomials(offsets.reshape(-1, 2), 2).reshape(len(matches), _NEIGHBOURS, -1)
    normal = design.swapaxes(1, 2) @ design + 1e-6 * np.eye(design.shape[2])
    steps = matches.target[around] - matches.target[:, None]
    miss = np.median(lengths(np.linalg.solve(normal, design.swapaxes(1, 2) @ steps)[:, 0]))
    return bool(miss > max(_ROUGH * np.median(matches.deviation), 0.3 * np.median(matches.pixel)))


def lean(match: Match) -> bool:
    """Whether few windows match, vaguely, and lie apart along one line, as leaning roofs do.

    Nothing then tells which of them are on the ground.
    """
    matches = match.matches
    vague = np.median(matches.deviation / matches.pixel) > _VAGUE
    if matches.share > _FEW or not (match.by_edges and vague):
        return False
    flat = fit_geometry(matches.source, matches.target)
    misses = (matches.target - flat(matches.source)) / matches.pixel[:, None]
    axes = np.linalg.eigh(np.cov(misses.T))[1]
    across, along = np.quantile(np.abs(misses @ axes), 0.75, axis=0)
    return bool(along > _LEANING * across)


def control_points(
    matches: Matches, ours: Raster, theirs: Raster, crs: str | None
) -> ControlPoints:
    """In the reference's CRS; or in `crs`, if it is georeferenced but names none."""
    crs = theirs.view.crs or (crs if theirs.georeferenced else None)
    target = theirs.to_map(matches.target)
    to_ground = ground_jacobian(crs, target) @ jacobians(theirs.to_map, matches.target, 1e5, target)
    points = ControlPoints.of(
        ours.frame.from_pixels(matches.source),
        target,
        crs,
        target_sigma=propagate(to_ground, matches.covariance),
        frame=ours.frame,
    )
    return replace(points, quality=matches.quality.astype(float))
