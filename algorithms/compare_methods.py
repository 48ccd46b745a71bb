"""rbnc:comparemethods."""

from __future__ import annotations

import re
from math import inf, nan
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
)

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.engine.settings import GEOMETRIES, METHODS
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import control_point_parameters, read_control_points
from .support.parameters import TABLE, advanced, hinted, report_output, whole_number
from .support.report import party_parameters, read_parties

if TYPE_CHECKING:
    from .support.job import Job

# Saved modeler chains hold positions in this list, so add new entries at the end.
_CHOICES = (
    *("auto", "similarity", "affine", "projective", "polynomial2", "polynomial3", "tps"),
    *("rbnc", "nncc", "bp", "rbf"),
)


class CompareMethods(Algorithm):
    ID = "comparemethods"
    TITLE = tr("Compare methods")
    GROUP = "accuracy"
    TAGS = tr("compare,cross-validation,helmert,polynomial,thin plate spline,neurons,benchmark")
    HELP = tr(
        "Scores transformation methods on your control points, at points that they have not seen.\n"
        "The points are dealt into splits. Every method is fitted without each split in turn and "
        "tested on it, so the spline gets a true error too. The network methods are tried with "
        "each neuron count.\n"
        "The table lists the best first, with its mean, RMSE, 95th percentile and largest error, "
        "and its time. Errors are in metres on the ground, or in target units without a CRS. The "
        "report plots them by method and by neuron count."
    )

    def inputs(self) -> list[Any]:
        labels = [tr({**GEOMETRIES, **METHODS}[key]) for key in _CHOICES]
        methods = QgsProcessingParameterEnum(
            "METHODS", tr("Methods"), labels, True, list(range(_CHOICES.index("rbnc") + 1))
        )
        neurons = QgsProcessingParameterString("NEURONS", tr("Neuron counts"), "5, 10, 20")
        return [
            *control_point_parameters(),
            hinted(methods, tr("The last three are slow, and the last two need scikit-learn.")),
            advanced(neurons, tr("Whole numbers, separated by commas, for the network methods.")),
            advanced(
                whole_number("FOLDS", tr("Splits of the cross-validation"), 5, 2, 100),
                tr("With more, each fit sees more of the points, and the run takes longer."),
            ),
            *party_parameters(),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Scores"), TABLE),
            report_output(by_default=True),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.assess.compare import compare_methods
        from ..rbnc_plugin.base.units import rounded
        from ..rbnc_plugin.report.compare_page import full_name, write_comparison_report
        from .support.layers import present, write_layer

        points = read_control_points(job)
        scores = compare_methods(
            points,
            methods=[_CHOICES[index] for index in job.value("Enums", "METHODS")],
            neurons=_neuron_counts(job.text("NEURONS") or ""),
            dem=job.dem(),
            folds=job.integer("FOLDS") or 0,
            feedback=job.feedback.part(0, 0.95),
        )
        scores = sorted(scores, key=lambda s: s.accuracy.mean_error if s.accuracy.known else inf)
        for score in scores:
            outcome = score.problem or tr("mean error {}").format(
                rounded(score.accuracy.mean_error)
            )
            job.feedback.info(f"{full_name(score)}: {outcome}")
        columns = {
            "method": [score.method for score in scores],
            "label": [score.label for score in scores],
            "neurons": [score.neurons or nan for score in scores],
            **{
                name: [getattr(score.accuracy, name) for score in scores]
                for name in ("mean_error", "rmse", "p95", "maximum", "count")
            },
            "seconds": [round(score.seconds, 3) for score in scores],
            "problem": [score.problem for score in scores],
        }
        output = write_layer(job, "OUTPUT", columns)
        present(job, output, tr("method scores"))
        if report := job.output_file("REPORT"):
            feedback = job.feedback.part(0.95, 1)
            write_comparison_report(
                points,
                scores,
                report,
                subject=job.subject,
                inputs=job.inputs,
                feedback=feedback,
                **read_parties(job),
            )
        return {"OUTPUT": output, "REPORT": report}


def _neuron_counts(text: str) -> list[int]:
    try:
        return [int(part) for part in re.findall(r"[^,;\s]+", text)]
    except ValueError:
        complaint = tr("The neuron counts must be whole numbers, such as 5, 10, 20, not '{}'.")
        raise RbncError(complaint.format(text)) from None
