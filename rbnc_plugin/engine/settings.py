"""Everything that can be chosen about a fit, declared once."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

from ..base.errors import RbncError

# Each maps a keyword to the label that dialogs and reports show. Saved modeler chains hold
# positions in these lists, so add new entries at the end. The toolbox reads them while QGIS
# starts, so this module imports no numerics.
METHODS = {
    "auto": "Automatic ensemble",
    "geometric": "Geometric fit alone",
    "rbnc": "RBNC as published",
    "nncc": "Direct network (NNCC)",
    "bp": "Back-propagation network",
    "rbf": "RBF network with k-means centres",
    "tps": "Thin-plate spline",
}
GEOMETRIES = {
    "auto": "Automatic",
    "similarity": "Similarity (Helmert)",
    "affine": "Affine",
    "projective": "Projective",
    "polynomial2": "Polynomial 2",
    "polynomial3": "Polynomial 3",
    "rigid": "Rigid (shift and turn)",
}
SENSORS = {  # the geometric models of a fit with a DEM, which chooses among them by itself
    "affine3d": "3-D affine",
    "dlt": "Direct linear transformation (DLT)",
    "camera": "Frame camera with a lens",
    "rpc": "The image's RPCs",
}
FITTED_GEOMETRIES = {**GEOMETRIES, **SENSORS}
AVERAGES = {"auto": "The method's own choice", "median": "Median", "mean": "Mean"}
MAX_NEURONS = 200
MAX_TRIALS = 1000


@dataclass(frozen=True)
class Settings:
    """The options of a fit. The defaults need no tuning.

    method: How the distortion is learnt; a key of `METHODS`.
    geometry: The geometric model; a key of `GEOMETRIES`.
    neurons: Hidden neurons of a network. None is the method's own choice.
    trials: Networks in the ensembles of "rbnc" and "nncc".
    average: How tanh networks are joined: "mean", "median", or "auto" for the method's own way.
    find_blunders: Whether "auto" sets blunders aside. The other methods use every point.
    validate: False skips the costly validation of methods other than "auto", and leaves their
        accuracy unknown.
    seed: For the splits of the cross-validation and the networks' starting weights.
    exact: True makes the model pass exactly through every point in use, and "keep" through those
        marked `keep` alone.
    """

    method: str = "auto"
    geometry: str = "auto"
    neurons: int | None = None
    trials: int = 100
    average: str = "auto"
    find_blunders: bool = True
    validate: bool = True
    seed: int = 0
    exact: bool | str = False

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("geometry", GEOMETRIES), ("average", AVERAGES)):
            value = getattr(self, name)
            if not isinstance(value, str) or value not in choices:
                raise RbncError(f"The {name} must be one of {', '.join(choices)}, not {value!r}.")
        if self.exact not in (False, True, "keep"):
            raise RbncError(f"'exact' must be True, False or 'keep', not {self.exact!r}.")
        for name, value, low, high in (
            ("neurons", 1 if self.neurons is None else self.neurons, 1, MAX_NEURONS),
            ("trials", self.trials, 1, MAX_TRIALS),
            ("seed", self.seed, 0, 2**32 - 1),
        ):
            if not isinstance(value, Integral) or not low <= int(value) <= high:
                raise RbncError(
                    f"'{name}' must be a whole number from {low} to {high:,}, not {value!r}."
                )
