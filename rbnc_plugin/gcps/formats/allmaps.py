"""Which of Allmaps' transformations, in which projection, comes nearest to a model.

Allmaps fits its own transformation to an annotation's points, in Web Mercator unless a
`resourceCrs` names another projection. Each choice is worked out here as Allmaps would.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...base.arrays import Array, Mapping, as_complex, as_pairs, lengths, squared_distances
from ...base.bounds import grid_over
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...base.units import distance, rounded
from ...coordinates.crs import crs_name, reprojection, spatial_reference, to_wkt
from ...model.model import Model
from ...model.points import ControlPoints

# Those that its proj4js has, in the same form as PROJ.
_KNOWN = re.compile(r"\+proj=(aea|aeqd|cass|eqc|eqdc|laea|lcc|merc|poly|somerc|sterea?|tmerc|utm) ")
_DATUM_WORDS = (
    "+datum=",
    "+towgs84=",
    "+nadgrids=",
    "+ellps=",
    "+a=",
    "+b=",
    "+rf=",
    "+R=",
    "+type=",
)
_WEB_MERCATOR = "+proj=merc +a=6378137 +b=6378137"
_AS_GOOD = 1.1, 0.1  # a factor and pixels, within which the earlier and plainer choice stays
_MOST_SPLINE_POINTS = 2000  # a viewer solves for them all at once


def nearest_in_allmaps(points: ControlPoints, model: Model, feedback: Feedback) -> dict[str, Any]:
    """The keys `transformation` and perhaps `resourceCrs` of an annotation's body."""
    probes = grid_over(points.frame.bounds or model.bounds, 21, 21)
    probes = np.vstack([probes[model.usable(probes)], points.source[:500]])
    to_degrees = reprojection(str(points.crs), str(to_wkt(4326)))
    given, wanted = to_degrees(points.target), to_degrees(model.forward(probes))
    pixels, at = (points.frame.to_pixels(xy) * (1, -1) for xy in (points.source, probes))
    pixel, choices = (points.frame.pixel_size or 1) * model.ground_scale, []
    for projection in _projections(points, given):
        with suppress(RbncError):
            there, back = _both_ways(projection["definition"] if projection else _WEB_MERCATOR)
            for kind, landed in _fits(pixels, there(given), at):
                misses = lengths(model.residuals_at(probes, _targets(back(landed), points)))
                misses = np.nan_to_num(misses[np.isfinite(wanted[:, 0])], nan=np.inf)
                choices.append((float(np.sqrt(np.mean(misses**2))), misses.max(), kind, projection))
    limit = _AS_GOOD[0] * min(choice[0] for choice in choices) + _AS_GOOD[1] * pixel
    usual, worst, kind, projection = next(choice for choice in choices if choice[0] <= limit)
    feedback.info(
        f"Allmaps is asked for its '{kind}' transformation, in "
        f"{projection['name'] if projection else 'Web Mercator'}. That misses the model by "
        f"{distance(usual, model.unit)} ({rounded(usual / pixel)} px) as a rule, and by "
        f"{distance(worst, model.unit)} at most."
    )
    options = {"options": {"order": 1}} if kind == "polynomial" else {}
    stated = {"resourceCrs": projection} if projection else {}
    return {"transformation": {"type": kind, **options}, **stated}


def _projections(points: ControlPoints, degrees: Array) -> Iterator[dict[str, str] | None]:
    """The likeliest first. None is Allmaps' own."""
    for crs in filter(None, (points.map_crs, _WEB_MERCATOR, points.crs)):
        if crs is _WEB_MERCATOR:
            yield None
            continue
        reference = spatial_reference(crs)
        words = [w for w in reference.ExportToProj4().split() if not w.startswith(_DATUM_WORDS)]
        globe = f"+a={reference.GetSemiMajor()!r} +b={reference.GetSemiMinor()!r}"
        if _KNOWN.match(definition := " ".join([*words, globe])) and "+axis" not in definition:
            yield {"name": crs_name(crs), "definition": definition}
    longitude, latitude = degrees[len(degrees) // 2].round(2).tolist()
    for name, projection in (
        ("longitude and latitude", f"+proj=eqc +lat_ts={latitude} +lon_0={longitude}"),
        ("a Mercator projection", f"+proj=merc +lon_0={longitude}"),
        ("a local stereographic projection", f"+proj=sterea +lat_0={latitude} +lon_0={longitude}"),
    ):
        yield {"name": name, "definition": f"{projection} +a=6378137 +b=6356752.314245"}


def _both_ways(definition: str) -> tuple[Mapping, Mapping]:
    """With no datum shift, since the definition names none."""
    projected = str(to_wkt(definition))
    globe = str(to_wkt(spatial_reference(projected).CloneGeogCS()))
    return reprojection(globe, projected), reprojection(projected, globe)


def _targets(degrees: Array, points: ControlPoints) -> Array:
    return reprojection(str(to_wkt(4326)), str(points.crs))(degrees)


def _fits(source: Array, target: Array, at: Array) -> Iterator[tuple[str, Array]]:
    """Where each transformation puts the positions `at`, the plainest first."""
    if not np.isfinite(target).all():
        return
    middle, size = source.mean(axis=0), np.ptp(source, axis=0).max()
    unit, probes = (source - middle) / size, (at - middle) / size
    factors = np.polyfit(as_complex(unit), as_complex(target), 1)
    yield "helmert", as_pairs(np.polyval(factors, as_complex(probes)))
    if np.linalg.matrix_rank(terms := _terms(unit), 1e-6) < 3:
        return
    yield "polynomial", _terms(probes) @ np.linalg.lstsq(terms, target, rcond=None)[0]
    if len(source) >= 4:  # Allmaps does not scale the coordinates first, which weighs the points
        rows = _terms(source)[:, None]
        equations = np.hstack(
            [np.kron(-np.eye(2), rows).reshape(-1, 6), (target[..., None] * rows).reshape(-1, 3)]
        )
        matrix = np.linalg.svd(np.vstack([equations, np.zeros(9)]), full_matrices=False)[2][-1]
        landed = _terms(at) @ matrix.reshape(3, 3).T
        yield "projective", landed[:, :2] / landed[:, 2:]
    if len(np.unique(source, axis=0)) == len(source) <= _MOST_SPLINE_POINTS:
        system = np.block([[_thin_plate(unit, unit), terms], [terms.T, np.zeros((3, 3))]])
        weights = np.linalg.solve(system, np.vstack([target, np.zeros((3, 2))]))
        yield "thinPlateSpline", np.hstack([_thin_plate(probes, unit), _terms(probes)]) @ weights


def _terms(xy: Array) -> Array:
    return np.column_stack([xy, np.ones(len(xy))])


def _thin_plate(first: Array, second: Array) -> Array:
    squares = squared_distances(first, second)
    return squares * np.log(squares + 1e-300)
