"""Which of several datum transformations joins two CRSs.

Inside QGIS it is the one that the canvas uses: the project's choice, or else QGIS's own. GDAL left
to itself picks another for each position, which can differ by ten metres.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

# From two CRSs as WKT to a PROJ pipeline between them, easting first; None leaves it to GDAL.
Chooser = Callable[[str, str], "str | None"]

_chooser: ContextVar[Chooser | None] = ContextVar("chooser", default=None)


@contextmanager
def choosing(chooser: Chooser) -> Iterator[None]:
    """A block whose reprojections, also in `in_threads`, take their pipelines from `chooser`."""
    token = _chooser.set(chooser)
    try:
        yield
    finally:
        _chooser.reset(token)


def pipeline_between(source: str, target: str) -> str | None:
    """The PROJ pipeline for this job, or that of the open project. None outside QGIS."""
    chooser = current_chooser()
    return chooser(source, target) if chooser else None


def current_chooser() -> Chooser | None:
    """This job's, or else that of the open project. None outside QGIS."""
    if chooser := _chooser.get():
        return chooser
    qgis = sys.modules.get("qgis.core")  # a script that has not started QGIS has no project
    if qgis is None or qgis.QgsApplication.instance() is None:
        return None
    return as_qgis_chooses(qgis.QgsProject.instance().transformContext())


@dataclass(frozen=True)
class Choices:
    """A chooser that can travel to a worker on another machine, which has no QGIS to ask."""

    pipelines: dict[tuple[str, str], str | None] = field(default_factory=dict)

    def __call__(self, source: str, target: str) -> str | None:
        return self.pipelines.get((source, target))

    def noting(self, chooser: Chooser) -> Chooser:
        """`chooser`, with each of its answers added to these."""
        return lambda *ends: self.pipelines.setdefault(ends, chooser(*ends))


def as_qgis_chooses(context: Any) -> Chooser:
    """The choice of a `QgsCoordinateTransformContext`."""
    qgis = sys.modules["qgis.core"]

    @cache
    def choose(source: str, target: str) -> str | None:
        ends = [qgis.QgsCoordinateReferenceSystem.fromWkt(wkt) for wkt in (source, target)]
        transform = qgis.QgsCoordinateTransform(*ends, context)
        if not transform.isValid() or transform.isShortCircuited():
            return None
        pipeline = str(transform.instantiatedCoordinateOperationDetails().proj)
        chosen = context.calculateCoordinateOperation(*ends)
        # QGIS keeps a choice for one direction, and runs it backwards for the other.
        if chosen and context.mustReverseCoordinateOperation(*ends):
            pipeline = _reversed(pipeline)
        return pipeline or None

    return choose


def _reversed(pipeline: str) -> str:
    """The steps in the other order, each one inverted."""
    head, *steps = pipeline.split("+step")
    if not steps:
        head, steps = "+proj=pipeline ", [head]
    words = [step.split() for step in reversed(steps)]
    turned = [
        [w for w in step if w != "+inv"] if "+inv" in step else ["+inv", *step] for step in words
    ]
    return head + " ".join(f"+step {' '.join(step)}" for step in turned)
