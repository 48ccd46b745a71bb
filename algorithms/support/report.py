"""The parameters of a report, and the verdict against a tolerance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingFeatureSource,
    QgsProcessingOutputString,
    QgsProcessingParameterString,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ...rbnc_plugin.translation import tr
from .parameters import advanced, choice, positive_number

if TYPE_CHECKING:
    from ...rbnc_plugin.assess.check import Check
    from ...rbnc_plugin.base.feedback import Feedback
    from ...rbnc_plugin.model.model import Model
    from .job import Job

_PARTIES = {
    "project": tr("Project, for the report"),
    "author": tr("Author, for the report"),
    "client": tr("Client, for the report"),
}
_CRITERIA = {"every": tr("Every point"), "95%": tr("95 % of the points"), "rmse": tr("The RMSE")}


def party_parameters() -> list[Any]:
    return [
        advanced(QgsProcessingParameterString(name.upper(), label, optional=True))
        for name, label in _PARTIES.items()
    ]


def report_parameters() -> list[Any]:
    return [
        advanced(
            positive_number("TOLERANCE", tr("Tolerance for pass or fail")),
            tr(
                "In ground metres, or target units without a CRS. It is judged at check points "
                "if there are any, and else at control points that are left out in turn."
            ),
        ),
        advanced(choice("CRITERION", tr("What must lie within it"), _CRITERIA.values())),
        *party_parameters(),
    ]


def verdict_output() -> Any:
    return QgsProcessingOutputString("VERDICT", tr("Verdict: pass, fail or untested"))


def read_parties(job: Job) -> dict[str, str]:
    return {name: job.text(name.upper()) or "" for name in _PARTIES}


def read_report_options(job: Job) -> dict[str, Any]:
    """Keyword arguments of `write_report`."""
    return {
        "tolerance": job.number("TOLERANCE") or None,
        "criterion": job.choice("CRITERION", _CRITERIA),
        **read_parties(job),
    }


def _features(job: Job, layer: Any) -> Any:
    """A vector layer's, invalid ones included; None for anything else."""
    if not isinstance(layer, QgsVectorLayer):
        return None
    features = QgsProcessingFeatureSource(layer, job.context)
    features.setInvalidGeometryCheck(QgsFeatureRequest.InvalidGeometryCheck.GeometryNoCheck)
    return features


def deliver_report(
    job: Job, model: Model, source: str, feedback: Feedback, check: Check | None = None
) -> dict[str, Any]:
    """REPORT and VERDICT. The layer in the parameter `source` is shown under the arrows."""
    from ...rbnc_plugin.assess.tolerance import judge

    options, verdict = read_report_options(job), None
    if options["tolerance"]:
        judgement = judge(model, options["tolerance"], options["criterion"], check)
        verdict = judgement.verdict
        (feedback.info if verdict == "pass" else feedback.warn)(judgement.summary())
    if path := job.output_file("REPORT"):
        from ...rbnc_plugin.report.model_page import write_report

        layer = job.layer(source)
        write_report(
            model,
            path,
            subject=job.subject,
            source=job.raster(source)
            if isinstance(layer, QgsRasterLayer)
            else _features(job, layer),
            check=check,
            inputs=job.inputs,
            feedback=feedback,
            **options,
        )
    return {"REPORT": path, "VERDICT": verdict}
