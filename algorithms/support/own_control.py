"""The parameters by which a sheet places itself: an index of footprints, and its printed grid."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterCrs,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
)

from ...rbnc_plugin.translation import tr
from .control_points import completed, read_control_points, read_sheet, takes_saved_points
from .mask import with_mask
from .parameters import hinted

if TYPE_CHECKING:
    from ...rbnc_plugin.base.feedback import Feedback
    from ...rbnc_plugin.margins.index import IndexEntry
    from ...rbnc_plugin.model.points import ControlPoints
    from .job import Job


def index_parameters() -> list[Any]:
    polygons = [QgsProcessing.SourceType.TypeVectorPolygon]
    index = QgsProcessingParameterFeatureSource("INDEX", tr("Sheet index"), polygons, optional=True)
    label = tr("Field with the sheets' names")
    return [
        hinted(
            index,
            tr(
                "The footprints of a series. A scan without points is placed by its frame and the "
                "footprint that its file is named after."
            ),
        ),
        QgsProcessingParameterField("INDEX_FIELD", label, None, "INDEX", optional=True),
    ]


def grid_crs_parameter(hint: str = "") -> Any:
    return hinted(
        QgsProcessingParameterCrs("GRID_CRS", tr("CRS of the printed grid"), optional=True),
        hint or tr("With it, the crossings of the grid or graticule are the control points."),
    )


def read_index_entry(job: Job) -> IndexEntry | None:
    """That of INPUT, if there is an index and nobody has picked points."""
    from ...rbnc_plugin.margins.index import SheetIndex

    if (layer := job.features("INDEX")) is None:
        return None
    sheet = read_sheet(job, "INPUT")
    if sheet.points_source or not takes_saved_points(job):
        job.feedback.info(tr("The image has control points, so the index is not used."))
        return None
    return SheetIndex.read(layer, job.text("INDEX_FIELD")).entry_of(sheet)


def own_points(job: Job, entry: IndexEntry | None, feedback: Feedback) -> ControlPoints:
    """Those of INPUT's grid if GRID_CRS is set, and else the corners of its frame."""
    from ...rbnc_plugin.margins.grid import grid_on
    from ...rbnc_plugin.margins.placing import by_index
    from ...rbnc_plugin.margins.scan import Scan

    sheet, crs = read_sheet(job, "INPUT"), job.crs("GRID_CRS")
    points = with_mask(
        job,
        read_control_points(job, "INPUT") if entry is None else sheet.read_points(None, feedback),
    )
    scan, searching = Scan.read(sheet.image, feedback.part(0, 0.3)), feedback.part(0.3, 1)
    if entry is None:
        return grid_on(scan, points, crs, None, searching)
    job.feedback.info(tr("In the index, it is the sheet {}.").format(entry.name))
    found = by_index(scan, points.frame.mask, entry, crs, searching)
    return completed(job, found)
