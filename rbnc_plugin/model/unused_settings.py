"""Settings that were given, but have no say in a finished model."""

from __future__ import annotations

from ..engine.methods.members import TANH_LABEL
from ..engine.methods.rubber_sheet import Hold
from ..engine.settings import Settings
from .methods import STEPS
from .model import Model


def unused_settings(model: Model) -> list[str]:
    """A sentence for each."""
    settings, usual = model.settings, Settings()
    tanh = any(label.startswith(TANH_LABEL) for label, _ in model.findings.members)
    neurons = tanh or (model.corrected and STEPS[settings.method].has_neurons)
    held = any(isinstance(stage, Hold) for stage in model.transform.stages)
    reasons = {
        "neurons": not neurons and "this model has no network with hidden neurons",
        "average": not tanh and "this model has no ensemble of tanh networks",
        "trials": (not tanh or settings.method == "auto")
        and "only the networks of the published methods are trained in trials",
        "validate": settings.method == "auto" and "the automatic method always validates",
        "geometry": (settings.method not in ("auto", "geometric", "rbnc") or held)
        and "the correction takes over the whole mapping",
    }
    unused = {
        name: reason
        for name, reason in reasons.items()
        if reason and getattr(settings, name) != getattr(usual, name)
    }
    if model.points.map_crs and model.terrain:
        unused["map_crs"] = "a sensor over a DEM has no map projection"
    return [f"The setting '{name}' does not apply: {reason}." for name, reason in unused.items()]
