"""The steps of each method that `Settings.method` can name."""

from __future__ import annotations

from ..engine.geometric.planes import Plane
from ..engine.methods.automatic import AUTOMATIC
from ..engine.methods.method import Method
from ..engine.methods.published import NNCC, RBNC
from ..engine.methods.rubber_sheet import holding_still, is_rubber_sheet
from ..engine.methods.spline import MAX_POINTS, SPLINE
from ..engine.settings import Settings
from .baselines import BACK_PROPAGATION, K_MEANS_RBF
from .points import ControlPoints

STEPS: dict[str, Method] = {
    "auto": AUTOMATIC,
    "geometric": Method(),
    "rbnc": RBNC,
    "nncc": NNCC,
    "bp": BACK_PROPAGATION,
    "rbf": K_MEANS_RBF,
    "tps": SPLINE,
}


def steps_for(points: ControlPoints, plane: Plane, settings: Settings) -> Method:
    """The steps of the chosen method, or of a rubber sheet if the points make one.

    Beside points that are pinned in place, each one that moves would pass for a blunder. So by
    default a rubber sheet is a spline through them all.
    """
    method, by_default = STEPS[settings.method], settings.method == settings.geometry == "auto"
    if not (by_default or settings.exact) or not is_rubber_sheet(points.source, points.target):
        return method
    spline = settings.method == "auto" and len(points) <= MAX_POINTS
    return holding_still(SPLINE if spline else method, plane)
