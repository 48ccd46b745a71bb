"""The steps of each method that `Settings.method` can name."""

from __future__ import annotations

from ..engine.methods.automatic import AUTOMATIC
from ..engine.methods.method import Method
from ..engine.methods.published import NNCC, RBNC
from ..engine.methods.spline import SPLINE
from .baselines import BACK_PROPAGATION, K_MEANS_RBF

STEPS: dict[str, Method] = {
    "auto": AUTOMATIC,
    "geometric": Method(),
    "rbnc": RBNC,
    "nncc": NNCC,
    "bp": BACK_PROPAGATION,
    "rbf": K_MEANS_RBF,
    "tps": SPLINE,
}
