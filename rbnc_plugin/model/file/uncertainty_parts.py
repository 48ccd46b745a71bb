"""The parts that give a position's covariance. Tags and keys are the file format."""

from __future__ import annotations

from ...engine.networks.kriging import Kriging, RandomField
from ...engine.uncertainty.calibration import LocalScale
from ...engine.uncertainty.covariance import Uncertainty
from ...engine.uncertainty.gaps import AcrossGaps
from ...engine.uncertainty.posterior import Posterior
from .transform_parts import GEOMETRY, HULL, KERNEL, MATRIX, POSITIONS, SCALING, TREE
from .values import ANY, NUMBER, Maybe, OneOf, Part, Several, Table

FIELD = Part(
    "random-field",
    RandomField,
    kernels=Several(KERNEL),
    variances=Table(ANY),
    shear=NUMBER,
    bend=NUMBER,
    reach=Maybe(NUMBER),
)
KRIGING = Part(
    "kriging",
    Kriging,
    scaling=SCALING,
    centres=POSITIONS,
    field=FIELD,
    noises=Table(ANY, 1, 1),
    noise=Table(1, 1),
)
LOCAL_SCALE = Part(
    "local-scale",
    LocalScale,
    scaling=SCALING,
    nodes=POSITIONS,
    totals=Table(ANY, 2),
    width=NUMBER,
    prior_points=NUMBER,
    falloff=NUMBER,
)
UNCERTAINTY = OneOf(
    Part(
        "posterior",
        Posterior,
        scaling=SCALING,
        centres=POSITIONS,
        field=FIELD,
        noises=Table(ANY, 2, 2),
        noise=MATRIX,
        geometry=GEOMETRY,
        root=Table(ANY, ANY),
        ties=Table(ANY, ANY),
        nugget=NUMBER,
    ),
    Part(
        "uncertainty",
        Uncertainty,
        geometry=GEOMETRY,
        coefficients=Table(ANY, ANY),
        shape=MATRIX,
        local=Maybe(LOCAL_SCALE),
        tree=TREE,
        krigings=Several(KRIGING),
        hull=Maybe(HULL),
        margin_radii=Several(NUMBER),
        margin_factors=Several(NUMBER),
    ),
)
ACROSS_GAPS = Part(
    "across-gaps",
    AcrossGaps,
    inner=UNCERTAINTY,
    matches=POSITIONS,
    distances=Table(ANY),
    factors=Table(ANY),
    ceiling=NUMBER,
)
