"""RBNC Georeferencer: georeference images and vector layers from ground control points.

Public names load on first use, so that the plugin adds nothing to the start of QGIS.
"""

from __future__ import annotations

from typing import Any

_MODULES = {
    "Accuracy": "engine.accuracy",
    "Cancelled": "base.errors",
    "ControlPoints": "model.points",
    "Feedback": "base.feedback",
    "Mask": "coordinates.mask",
    "Model": "model.model",
    "RbncError": "base.errors",
    "RbncRegressor": "estimator",
    "Settings": "engine.settings",
    "SimilarityPosterior": "engine.geometric.posterior",
    "adjust": "series.adjust",
    "adjust_images": "series.images",
    "check_model": "assess.check",
    "compare_methods": "assess.compare",
    "export_model": "export.formats",
    "find_grid": "margins.grid",
    "find_mask": "margins.frame",
    "fit": "model.fitting",
    "georeference_folder": "series.folder.job",
    "load": "model.model",
    "mosaic": "series.mosaic.job",
    "match_points": "matching.match",
    "quality_map": "assess.quality",
    "read_gcps": "sheet.reading",
    "read_mask": "sheet.reading",
    "save_mask": "sheet.reading",
    "suggest_points": "assess.suggest",
    "transform_vector": "vector.transform",
    "warp_raster": "raster.warp",
    "write_gcps": "sheet.write_gcps",
    "write_report": "report.model_page",
}
__all__ = [name for name in _MODULES if name != "RbncRegressor"]  # that one needs scikit-learn


def __getattr__(name: str) -> Any:
    if name == "as_reference":
        from .algorithms.support.reference import as_reference  # it needs QGIS

        return as_reference
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # When it reloads a plugin, QGIS drops only the modules that came through __import__.
    return getattr(__import__(f"rbnc_plugin.{_MODULES[name]}", globals(), {}, [name], 1), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def classFactory(iface: Any) -> Any:  # noqa: N802
    """The entry point that QGIS calls."""
    from .algorithms.provider import RbncProvider
    from .rbnc_plugin.plugin import RbncPlugin

    return RbncPlugin(RbncProvider)
