"""Which sensor took the image: the one under which the control points are most probable."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, lengths
from ..neighbours import spread_out
from ..screening.outliers import jury
from .adjustment import Adjusted, Sightings, adjust
from .camera import Camera
from .dlt import Dlt
from .rpc import Rpc
from .sensor import Sensor, Units

FEWEST = 4  # points, for any sensor but RPCs
JUDGED_ON = 150  # points, which are plenty to tell sensors apart
_FITTED_ON = 3000  # more would not improve so few coefficients
_STARTS = 6
_WRONG_RPCS = 0.01  # the chance that they are not the image's own


@dataclass(frozen=True, eq=False)
class Clues:
    """What is known about the sensor besides the control points."""

    units: Units
    focal_length: float | None = None  # by the photo's tags, in source units
    rpcs: Rpc | None = None
    asked: str | None = None  # the name of the only kind of `Dlt` to consider

    @property
    def fewest(self) -> int:
        """The points that a fit needs."""
        return FEWEST if self.rpcs is None else 0


def choose_sensor(sightings: Sightings, clues: Clues, near: Sensor | None = None) -> Adjusted:
    """The most probable hypothesis, fitted to all the points. `near` may be an earlier choice."""
    some = sightings.take(spread_out(sightings.source, JUDGED_ON))
    fits = _without_rpcs(some, clues, near) if len(some) >= FEWEST else []
    if rpcs := clues.rpcs:
        fits = [replace(fit, evidence=fit.evidence + np.log(_WRONG_RPCS)) for fit in fits]
        fits += adjust(rpcs, rpcs.coefficients, rpcs.hypotheses(), some)
    best = max(fits, key=lambda fit: fit.evidence)
    return best if len(some) == len(sightings) else readjust(best, sightings)


def readjust(fit: Adjusted, sightings: Sightings) -> Adjusted:
    """The same hypothesis, fitted to other points."""
    if len(sightings) > _FITTED_ON:
        sightings = sightings.take(jury(sightings.source, _FITTED_ON))
    return adjust(fit.sensor, fit.sensor.coefficients, [fit.hypothesis], sightings)[0]


def _without_rpcs(sightings: Sightings, clues: Clues, near: Sensor | None) -> list[Adjusted]:
    dlt = Dlt.start(clues.units)
    hypotheses = [one for one in dlt.hypotheses() if clues.asked in (None, one.name)]
    fits = adjust(dlt, dlt.coefficients, hypotheses, sightings)
    if clues.asked:
        return fits
    if not isinstance(near, Camera):
        rough = rough_cameras(sightings, clues.units, np.ones((1, len(sightings)), bool), _STARTS)
        near = max(rough, key=lambda fit: fit.evidence).sensor
    start = near.coefficients
    camera = Camera(clues.units, start)
    return fits + adjust(camera, start, camera.hypotheses(clues.focal_length), sightings)


def rough_cameras(sightings: Sightings, units: Units, subsets: Array, count: int) -> list[Adjusted]:
    """For each mask of points in turn, cameras from its `count` most promising starts."""
    starts = Camera.starts(units, sightings.source, sightings.ground, subsets)
    camera = Camera(units, starts[0, 0])
    best = []
    for sets, subset in zip(starts, subsets):
        some = sightings.take(subset)
        misses = lengths(camera.project_sets(sets, some.ground) - some.source)
        best.append(sets[(np.nan_to_num(misses, nan=1e30) ** 2).sum(axis=1).argsort()[:count]])
    starts = np.concatenate(best)
    hypotheses = [camera.loosest(start) for start in starts]
    return adjust(camera, starts, hypotheses, sightings, subsets.repeat(count, axis=0), steps=15)
