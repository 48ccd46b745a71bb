"""The model's own part, and those that record the fit. Tags and keys are the file format."""

from __future__ import annotations

from typing import Any

from ...coordinates import rpcs
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...engine.accuracy import Accuracy
from ...engine.fit import Findings
from ...engine.geometric.validation import Parameter
from ...engine.methods.structure import StructureTest
from ...engine.settings import Settings
from ..points import ControlPoints, MatchedTo
from .terrain_parts import TERRAIN_TRANSFORM, TERRAIN_UNCERTAINTY, VIEW
from .transform_parts import GEOMETRY, PLANE, POSITIONS, TRANSFORM
from .uncertainty_parts import ACROSS_GAPS, UNCERTAINTY
from .values import ANY, FLAG, NUMBER, TEXT, WHOLE, Maybe, OneOf, Pair, Part, Several, Table


class _Exact(Maybe):
    """The setting `exact`, as "all", "keep" or null."""

    def write(self, value: Any) -> Any:
        return "keep" if value == "keep" else "all" if value else None

    def read(self, written: Any) -> Any:
        return {None: False, "all": True, "keep": "keep"}[written]


FLAGS, COVARIANCES = Table(ANY, of=bool), Table(ANY, 2, 2)

MASK = Part("mask", Mask, polygons=Several(Several(POSITIONS)))
FRAME = Part(
    "frame",
    SourceFrame,
    kind=TEXT,
    crs=Maybe(TEXT),
    size=Maybe(Pair(WHOLE, WHOLE)),
    geotransform=Maybe(Several(NUMBER)),
    view_gcps=Maybe(Table(ANY, 4)),
    view_crs=Maybe(TEXT),
    focal_length=Maybe(NUMBER),
    rpcs=Maybe(Table(rpcs.COUNT)),
    mask=Maybe(MASK),
)
POINTS = Part(
    "points",
    ControlPoints,
    source=POSITIONS,
    target=POSITIONS,
    crs=Maybe(TEXT),
    ids=Several(TEXT),
    enabled=FLAGS,
    check=FLAGS,
    keep=FLAGS,
    target_covariance=Maybe(COVARIANCES),
    source_covariance=Maybe(COVARIANCES),
    frame=FRAME,
    heights=Maybe(Table(ANY)),
    quality=Maybe(Table(ANY)),
    map_crs=Maybe(TEXT),
    georeferencer_ids=Maybe(Table(ANY, of=int)),
    matched_to=Maybe(Part("matched-to", MatchedTo, name=TEXT, corner=Maybe(Pair(NUMBER, NUMBER)))),
)
SETTINGS = Part(
    "settings",
    Settings,
    method=TEXT,
    geometry=TEXT,
    neurons=Maybe(WHOLE),
    trials=WHOLE,
    average=TEXT,
    find_blunders=FLAG,
    validate=FLAG,
    seed=WHOLE,
    exact=_Exact(TEXT),
)
ACCURACY = Part(
    "accuracy", Accuracy, mean_error=NUMBER, rmse=NUMBER, p95=NUMBER, maximum=NUMBER, count=WHOLE
)
PARAMETER = Part("parameter", Parameter, name=TEXT, value=NUMBER, deviation=NUMBER)
STRUCTURE = Part(
    "structure-test", StructureTest, statistic=NUMBER, p_value=NUMBER, found=FLAG, exact=FLAG
)
FINDINGS = Part(
    "findings",
    Findings,
    geometry=TEXT,
    parameters=Several(PARAMETER),
    formula=TEXT,
    structure=STRUCTURE,
    members=Several(Pair(TEXT, NUMBER)),
    notes=Several(TEXT),
    warnings=Several(TEXT),
)
MODEL = Part(
    "model",
    dict,  # the arguments of `Model`, whose module imports this one
    points=POINTS,
    settings=SETTINGS,
    plane=PLANE,
    transform=OneOf(TRANSFORM, TERRAIN_TRANSFORM),
    plain=OneOf(*GEOMETRY.parts, VIEW),
    uncertainty=Maybe(OneOf(*UNCERTAINTY.parts, ACROSS_GAPS, TERRAIN_UNCERTAINTY)),
    findings=FINDINGS,
    outliers=Several(WHOLE),
    residuals=POSITIONS,
    geometric_residuals=POSITIONS,
    accuracy=ACCURACY,
    geometric_accuracy=ACCURACY,
    ground_scale=NUMBER,
    spread=Maybe(POSITIONS),
    doubtful=Maybe(Several(WHOLE)),
    tie_count=Maybe(WHOLE),
)
