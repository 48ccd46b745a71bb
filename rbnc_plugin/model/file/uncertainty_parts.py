"""The parts that give a position's covariance. Tags and keys are the file format."""

from __future__ import annotations

from ...engine.block.distortion import Distortion
from ...engine.block.estimate import SheetUncertainty
from ...engine.networks.kriging import Kriging
from ...engine.uncertainty.calibration import LocalScale
from ...engine.uncertainty.covariance import Uncertainty
from ...engine.uncertainty.expected import ExpectedError
from ...engine.uncertainty.gaps import AcrossGaps
from .transform_parts import GEOMETRY, HULL, KERNEL, MATRIX, POSITIONS, SCALING, TREE
from .values import ANY, NUMBER, Maybe, OneOf, Part, Several, Table

KRIGING = Part(
    "kriging",
    Kriging,
    scaling=SCALING,
    centres=POSITIONS,
    kernel=KERNEL,
    bend=NUMBER,
    noise=NUMBER,
    noises=Table(ANY),
    variance=NUMBER,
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
DISTORTION = Part(
    "distortion",
    Distortion,
    kernel=KERNEL,
    bumps=NUMBER,
    shear=NUMBER,
    bend=NUMBER,
    point_noise=NUMBER,
    tie_noise=NUMBER,
)
UNCERTAINTY = OneOf(
    Part(
        "expected-error",
        ExpectedError,
        geometry=GEOMETRY,
        scaling=SCALING,
        centres=POSITIONS,
        root=Table(ANY, ANY),
        kernels=Several(KERNEL),
        variances=Table(ANY),
        reach=NUMBER,
        noises=Table(ANY, 2, 2),
        noise=MATRIX,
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
    Part(
        "sheet-uncertainty",
        SheetUncertainty,
        geometry=GEOMETRY,
        scaling=SCALING,
        distortion=DISTORTION,
        centres=POSITIONS,
        noises=Table(ANY),
        ties=Table(ANY, ANY),
        freedom=NUMBER,
        factor=NUMBER,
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
