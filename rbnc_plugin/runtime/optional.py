"""Libraries that some QGIS installs lack."""

from __future__ import annotations

from importlib.util import find_spec

from ..base.errors import RbncError

_PACKAGES = {"sklearn": "scikit-learn"}


def require(module: str, feature: str) -> None:
    """Raise, saying how to install it, unless the top-level `module` can be imported."""
    try:
        found = find_spec(module) is not None
    except ImportError:
        found = False
    if not found:
        package = _PACKAGES.get(module, module)
        raise RbncError(
            f"{feature} needs {package}, which the Python of this QGIS lacks. Install it with "
            f"'python -m pip install {package}' (on Windows, in the OSGeo4W Shell) or with your "
            "system's package manager, and restart QGIS."
        )
