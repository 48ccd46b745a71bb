"""Filling a page's template and writing it."""

from __future__ import annotations

import math
import platform
from collections.abc import Callable, Iterable
from configparser import ConfigParser
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, osr

from ..assess.check import ENOUGH_POINTS
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.units import rounded, with_unit
from ..coordinates.crs import crs_name
from ..engine.settings import FITTED_GEOMETRIES, METHODS
from ..runtime.optional import require
from ..runtime.output import PathLike, staged

_ROOT = Path(__file__).parents[2]


def write_page(
    template: str,
    path: PathLike,
    inputs: Iterable[PathLike | None],
    *,
    project: str = "",
    author: str = "",
    client: str = "",
    **content: Any,
) -> None:
    require("jinja2", "The report")
    page = _environment().get_template(template)
    content.update(project=project, author=author, client=client)
    text = page.render(today=date.today().isoformat(), versions=_versions(), **content)
    with staged(path, inputs) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def draw(feedback: Feedback, **drawers: Callable[[], str | None]) -> dict[str, Any]:
    """Each plot by its name. Without matplotlib there are none, and "missing" says why."""
    try:
        require("matplotlib", "Drawing the report's plots")
    except RbncError as error:
        feedback.warn(str(error))
        return {**dict.fromkeys(drawers), "missing": True}
    plots: dict[str, Any] = {"missing": False}
    for done, (name, drawer) in enumerate(drawers.items()):
        feedback.step(done / len(drawers))
        plots[name] = drawer()
    feedback.step(1)
    return plots


def decimals(size: float, digits: int = 2) -> int:
    """The decimal places that show `size` to so many significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else digits


def fixed(value: float, places: int, thousands: str = ",") -> str:
    """A table's figure, with a dash if it is unknown."""
    return f"{round(value, places) + 0:{thousands}.{places}f}" if math.isfinite(value) else "–"


@cache
def _environment() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_ROOT / "resources" / "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        rounded=rounded,
        with_unit=with_unit,
        fixed=fixed,
        decimals=decimals,
        crs_name=crs_name,
        whole="{:,}".format,
        percent=lambda share: f"{100 * share:.0f}\N{NO-BREAK SPACE}%",
    )
    environment.globals.update(methods=METHODS, geometries=FITTED_GEOMETRIES, enough=ENOUGH_POINTS)
    environment.tests["known"] = math.isfinite
    return environment


def _versions() -> dict[str, str]:
    metadata = ConfigParser(interpolation=None)
    metadata.read(_ROOT / "metadata.txt", encoding="utf-8")
    proj = osr.GetPROJVersionMajor(), osr.GetPROJVersionMinor(), osr.GetPROJVersionMicro()
    return {
        metadata["general"]["name"]: metadata["general"]["version"],
        "Python": platform.python_version(),
        "numpy": np.__version__,
        "GDAL": gdal.VersionInfo("RELEASE_NAME"),
        "PROJ": ".".join(map(str, proj)),
    }
