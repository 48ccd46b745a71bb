"""rbnc:fitmodel, and the steps that it shares with the one-step algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import (
    control_point_parameters,
    read_control_points,
    read_source,
    takes_saved_points,
)
from .support.fit_settings import (
    keep_drop_parameters,
    lens_parameters,
    read_ids,
    read_lens,
    read_settings,
    settings_parameters,
)
from .support.mask import mask_parameters, with_mask
from .support.parameters import error_numbers, model_output, report_output, residuals_output
from .support.report import deliver_report, report_parameters, verdict_output

if TYPE_CHECKING:
    from ..rbnc_plugin.base.feedback import Feedback
    from ..rbnc_plugin.model.model import Model
    from .support.job import Job


class FitModel(Algorithm):
    ID = "fitmodel"
    TITLE = tr("Fit model to control points")
    GROUP = "models"
    TAGS = tr("fit,transformation,neural network,rubber sheet,residuals,blunders,datum")
    HELP = tr(
        "Fits a model to control points, and saves it for use on rasters and vector layers.\n"
        "A geometric fit takes out the bulk, and small neural networks learn what distortion "
        "remains. Blunders are set aside and named in the log. The stated error is "
        "cross-validated: it comes from points that the fit had not seen.\n"
        "Give the points as a file or as a layer. Also choose the image that they were picked on, "
        "so that the model knows its size and refuses any other."
    )

    def inputs(self) -> list[Any]:
        return [
            *control_point_parameters(),
            *mask_parameters(),
            *keep_drop_parameters(),
            *settings_parameters(),
            *lens_parameters(),
            *report_parameters(),
            model_output(),
            residuals_output(),
            report_output(),
        ]

    def results(self) -> list[Any]:
        return [*error_numbers(), verdict_output()]

    def execute(self, job: Job) -> dict[str, Any]:
        model = fit_model(job, "SOURCE", job.feedback.part(0, 0.9))
        return write_fit_outputs(job, model, "SOURCE", job.feedback.part(0.9, 1))


def fit_model(job: Job, source: str, feedback: Feedback, points: Any = None) -> Model:
    """Fit `points`, or else those that were picked on the layer in the parameter `source`."""
    from ..rbnc_plugin.model.fitting import fit
    from ..rbnc_plugin.sheet.sheet import Sheet

    settings = read_settings(job)
    if takes_saved_points(job) and isinstance(sheet := read_source(job, source), Sheet):
        settings = sheet.settings(settings)
    return fit(
        with_mask(job, read_control_points(job, source) if points is None else points),
        dem=job.dem(),
        settings=settings,
        keep=read_ids(job, "KEEP"),
        drop=read_ids(job, "DROP"),
        feedback=feedback,
        **read_lens(job),
    )


def write_fit_outputs(job: Job, model: Model, source: str, feedback: Feedback) -> dict[str, Any]:
    import numpy as np

    from ..rbnc_plugin.assess.check import log_check_points
    from .support.residuals import write_residuals

    log_check_points(model, feedback)
    if path := job.output_file("MODEL"):
        model.save(path)
    spread = {} if model.spread is None else dict(zip(("spread_x", "spread_y"), model.spread.T))
    recheck = np.isin(np.arange(len(model.points)), model.to_recheck)
    residuals = write_residuals(
        job, model, model.points, model.residuals, model.status, recheck=recheck, **spread
    )
    return {
        "MODEL": path,
        "RESIDUALS": residuals,
        **deliver_report(job, model, source, feedback),
        "MEAN_ERROR": model.accuracy.mean_error,
        "RMSE": model.accuracy.rmse,
    }
