"""rbnc:checkmodel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingOutputNumber

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import control_point_parameters, read_control_points
from .support.parameters import error_numbers, model_input, report_output, residuals_output
from .support.report import deliver_report, report_parameters, verdict_output

if TYPE_CHECKING:
    from .support.job import Job

_FIGURES = {  # output: label
    "BIAS_X": tr("Bias, east"),
    "BIAS_Y": tr("Bias, north"),
    "RMSE_X": tr("Root mean square error, east"),
    "RMSE_Y": tr("Root mean square error, north"),
    "CE90": tr("Radius that holds 90 % of the errors"),
    "CE95": tr("Radius that holds 95 % of the errors"),
    "INSIDE": tr("Share of points inside their 95 % ellipses"),
}


class CheckModel(Algorithm):
    ID = "checkmodel"
    TITLE = tr("Check model at independent points")
    GROUP = "accuracy"
    TAGS = tr("check points,accuracy,validation,rmse,ce90,ce95,bias,quality control")
    HELP = tr(
        "Measures a model's accuracy at points that it was not fitted to.\n"
        "Give the check points as you would control points, in any CRS. The log and the report "
        "show the bias, the RMSE in x, in y and radially, CE90, CE95, and the share of points "
        "inside the 95 % ellipses that the model states. Errors are in metres on the ground, or "
        "in target units without a CRS.\n"
        "Points that the model was fitted to are no test of it, and are left out. Use twenty or "
        "more others, spread over the whole area. With a tolerance, the result is a pass or a fail."
    )

    def inputs(self) -> list[Any]:
        points = {parameter.name(): parameter for parameter in control_point_parameters()}
        points["GCP_FILE"].setDescription(tr("Check point file"))
        points["GCPS"].setDescription(tr("Check point layer"))
        points["GCP_CRS"].setDescription(tr("CRS of the check points, if they name none"))
        return [
            model_input(),
            *points.values(),
            *report_parameters(),
            residuals_output(),
            report_output(by_default=True),
        ]

    def results(self) -> list[Any]:
        figures = (QgsProcessingOutputNumber(*item) for item in _FIGURES.items())
        return [*error_numbers(), *figures, verdict_output()]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.assess.check import check_model
        from .support.residuals import write_residuals

        model = job.model()
        points = read_control_points(job, frame=model.frame)
        check = check_model(model, points, feedback=job.feedback)
        job.feedback.step(0.3)
        residuals = write_residuals(
            job, model, check.points, check.residuals, check.status, limit_95=check.limits
        )
        figures = *check.bias, check.rmse_x, check.rmse_y, check.ce90, check.ce95, check.inside
        return {
            "RESIDUALS": residuals,
            **deliver_report(job, model, "SOURCE", job.feedback.part(0.5, 1), check),
            "MEAN_ERROR": check.mean_error,
            "RMSE": check.rmse,
            **dict(zip(_FIGURES, figures)),
        }
