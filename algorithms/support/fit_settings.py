"""The fit's settings, as advanced parameters."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterBoolean, QgsProcessingParameterString

from ...rbnc_plugin.engine.settings import (
    AVERAGES,
    GEOMETRIES,
    MAX_NEURONS,
    MAX_TRIALS,
    METHODS,
    Settings,
)
from ...rbnc_plugin.translation import tr
from .parameters import advanced, choice, positive_number, whole_number

if TYPE_CHECKING:
    from .job import Job


def settings_parameters() -> list[Any]:
    default = Settings()
    return [
        advanced(
            choice("METHOD", tr("Method"), METHODS.values()),
            tr("The automatic ensemble needs no tuning. The others are there for comparison."),
        ),
        advanced(
            choice("GEOMETRY", tr("Geometric fit"), GEOMETRIES.values()),
            tr("The fit that takes out the bulk, before the correction."),
        ),
        advanced(
            QgsProcessingParameterBoolean(
                "FIND_BLUNDERS", tr("Find blunders and set them aside"), default.find_blunders
            ),
            tr("For the automatic ensemble. The other methods use every point."),
        ),
        advanced(
            whole_number("NEURONS", tr("Hidden neurons"), default.neurons, 1, MAX_NEURONS),
            tr("If not set, the method chooses."),
        ),
        advanced(
            whole_number("TRIALS", tr("Number of networks"), default.trials, 1, MAX_TRIALS),
            tr("The trials of RBNC as published and of NNCC."),
        ),
        advanced(choice("AVERAGE", tr("Average of the networks"), AVERAGES.values())),
        advanced(
            QgsProcessingParameterBoolean("VALIDATE", tr("Cross-validate"), default.validate),
            tr("Without it the accuracy is unknown. The automatic ensemble always validates."),
        ),
        advanced(whole_number("SEED", tr("Random seed"), default.seed, 0, 2**31 - 1)),
        advanced(
            QgsProcessingParameterBoolean("EXACT", tr("Pass exactly through the points"), False),
            tr("Known points keep their official coordinates. Blunders are still set aside."),
        ),
        advanced(
            QgsProcessingParameterBoolean(
                "EXACT_KEPT", tr("Pass exactly through the kept points only"), False
            ),
            tr("Those named in 'Points to keep', or marked in the points' field 'keep'."),
        ),
    ]


def read_settings(job: Job) -> Settings:
    default = Settings()
    return Settings(
        method=job.choice("METHOD", METHODS),
        geometry=job.choice("GEOMETRY", GEOMETRIES),
        find_blunders=job.flag("FIND_BLUNDERS"),
        neurons=job.integer("NEURONS"),
        trials=job.integer("TRIALS") or default.trials,
        average=job.choice("AVERAGE", AVERAGES),
        validate=job.flag("VALIDATE"),
        seed=job.integer("SEED") or 0,
        exact="keep" if job.flag("EXACT_KEPT") else job.flag("EXACT"),
    )


def lens_parameters() -> list[Any]:
    return [
        advanced(
            positive_number("FOCAL_LENGTH", tr("Focal length of the camera")),
            tr("In millimetres, with the scan's resolution; else in pixels. It helps few points."),
        ),
        advanced(positive_number("DPI", tr("Resolution of the film's scan, in dpi"))),
    ]


def read_lens(job: Job) -> dict[str, Any]:
    return {"focal_length": job.number("FOCAL_LENGTH") or None, "dpi": job.number("DPI") or None}


def keep_drop_parameters() -> list[Any]:
    return [
        advanced(
            QgsProcessingParameterString("KEEP", tr("Points to keep"), optional=True),
            tr("Their ids, such as 3, 7. They are never set aside as blunders."),
        ),
        advanced(
            QgsProcessingParameterString("DROP", tr("Points to drop"), optional=True),
            tr("Their ids, such as 3, 7. The fit does not use them."),
        ),
    ]


def read_ids(job: Job, name: str) -> list[str]:
    """The ids in KEEP or DROP."""
    return [part.strip() for part in re.split("[,;]", job.text(name) or "") if part.strip()]
