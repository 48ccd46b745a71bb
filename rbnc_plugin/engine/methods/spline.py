"""The thin-plate spline, which passes through every point."""

from __future__ import annotations

import numpy as np

from ...base.arrays import squared_distances
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ..geometric import Undetermined
from ..geometric.choice import Choice
from ..geometric.polynomial import monomials
from ..geometric.similarity import on_a_line
from ..networks.radial import Kernel, RadialNetwork
from ..sample import Sample
from ..scaling import Scaling
from ..settings import Settings
from .direct import learn_directly
from .method import Learned, Method, always

MAX_POINTS = 5000  # its equations take memory with the square of the points, and time with the cube


def learn_spline(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    if len(choice.fit.sample) > MAX_POINTS:
        raise RbncError(
            f"The thin-plate spline takes at most {MAX_POINTS:,} points; there are "
            f"{len(choice.fit.sample):,}. The automatic method takes them all."
        )
    return learn_directly(choice, settings, feedback, "thin-plate spline", thin_plate_spline)


def thin_plate_spline(sample: Sample) -> RadialNetwork:
    """Solve K w + P a = target and Pᵀ w = 0, with K = r² log r² and P = (1, x, y)."""
    if len(sample) < 3 or on_a_line(sample.source):
        raise Undetermined("The thin-plate spline needs three points that are not on one line.")
    scaling, kernel, middle = (
        Scaling.round(sample.source),
        Kernel("thin-plate"),
        sample.target.mean(axis=0),
    )
    unit = scaling.apply(sample.source)
    terms = monomials(unit, 1)
    system = np.block([[kernel(squared_distances(unit, unit)), terms], [terms.T, np.zeros((3, 3))]])
    solution = np.linalg.solve(system, np.vstack([sample.target - middle, np.zeros((3, 2))]))
    trend = np.vstack([solution[-3] + middle, solution[-2:], np.zeros((3, 2))])
    return RadialNetwork(scaling, unit, (kernel,), solution[None, :-3], trend)


SPLINE = Method(correct=always(learn_spline))
