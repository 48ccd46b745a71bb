"""Charts of errors, and what all plots share: a figure, its colours, and the way into HTML."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.arrays import Array, lengths
from ..base.units import Unit, round_below, rounded

if TYPE_CHECKING:
    from ..assess.compare import Score
    from ..assess.tolerance import Judgement

WIDTH = 7.0  # inches
DPI = 160
FONT = 8
BLUE, GREEN, RED, GREY = "#0072b2", "#009e73", "#d7301f", "#8c8c8c"


def new_axes(height: float, *, left: float = 0.7, right: float = 0.2, top: float = 0.35) -> Any:
    """Axes of the given height, within margins in inches.

    Margins are fixed because matplotlib's automatic layout draws everything twice.
    """
    from matplotlib.figure import Figure

    bottom = 0.45
    total = bottom + height + top
    axes = Figure((WIDTH, total), DPI, facecolor="white").add_axes(
        (left / WIDTH, bottom / total, 1 - (left + right) / WIDTH, height / total)
    )
    axes.tick_params(labelsize=FONT, length=3, color=GREY)
    axes.grid(color="#e4e4e4", linewidth=0.5)
    axes.set_axisbelow(True)
    for spine in axes.spines.values():
        spine.set_color(GREY)
    return axes


def label_axes(axes: Any, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=FONT)
    axes.set_ylabel(y, fontsize=FONT)


def legend_above(axes: Any, columns: int = 4) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncol=columns,
        fontsize=FONT,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0,
        handletextpad=0.4,
    )


def literal(text: str) -> str:
    """Users' text: never a formula, and with dots for scripts that matplotlib's font lacks."""
    return re.sub("[^ -~\u00a0-\u04ff]+", "…", text).replace("$", r"\$")


def data_address(axes: Any) -> str:
    """The figure as a PNG inside an address, for an `img` tag."""
    picture = BytesIO()
    axes.figure.savefig(picture, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode('ascii')}"


_LINES = {
    "geometric": ("Geometric fit alone", GREY, "--"),
    "model": ("Control points, left out", BLUE, "-"),
    "check": ("Check points", GREEN, "-."),
}


def error_distribution(
    unit: Unit, residuals: Mapping[str, Array], judgement: Judgement | None
) -> str | None:
    """The share of points within each error, for (n, 2) residuals named as in `_LINES`."""
    errors = {name: np.sort(lengths(values)) / unit.size for name, values in residuals.items()}
    errors = {name: values[np.isfinite(values)] for name, values in errors.items()}
    errors = {name: values for name, values in errors.items() if len(values) and values[-1] > 0}
    if not errors:
        return None
    axes = new_axes(2.2)
    # A blunder must not squeeze all else into a corner.
    reach = max(
        min(each[-1], 1.5 * np.quantile(each, 0.95)) or each[-1] for each in errors.values()
    )
    for name, values in errors.items():
        label, colour, dashes = _LINES[name]
        shares = np.linspace(0, 100, len(values) + 1)
        axes.step([0, *values], shares, dashes, where="post", color=colour, label=label)
    if judgement and (limit := judgement.tolerance / unit.size) < 3 * reach:
        reach = max(reach, limit)
        axes.axvline(limit, color=RED, linewidth=1, label="Tolerance")
    axes.axhline(95, color="black", linewidth=0.5, linestyle=":")
    axes.set(xlim=(0, 1.03 * reach), ylim=(0, 102), yticks=[0, 25, 50, 75, 95])
    label_axes(axes, f"Error ({unit.name})", "Points within it (%)")
    legend_above(axes)
    return data_address(axes)


def error_by_method(unit: Unit, names: Sequence[str], scores: Sequence[Score]) -> str | None:
    """A bar for each score's mean error and a mark for its RMSE. The best comes first."""
    if not scores:
        return None
    means = np.array([score.accuracy.mean_error for score in scores]) / unit.size
    rmses = np.array([score.accuracy.rmse for score in scores]) / unit.size
    reach = min(rmses.max(), 3 * np.median(rmses)) or 1  # a wild method must not hide the rest
    rows = np.arange(len(scores))
    axes = new_axes(0.24 * len(scores) + 0.1, left=2.9, right=0.6)
    axes.barh(rows, means, 0.62, color=BLUE, label="Mean error")
    axes.plot(rmses, rows, "k|", markersize=8, markeredgewidth=1.3, label="RMSE")
    for row, mean in enumerate(means):
        place = axes.get_yaxis_transform()
        axes.text(1.015, row, rounded(mean), transform=place, va="center", fontsize=FONT)
    axes.set(xlim=(0, 1.04 * reach), ylim=(len(scores) - 0.4, -0.6), yticks=rows, yticklabels=names)
    axes.yaxis.grid(False)
    label_axes(axes, f"Cross-validated error ({unit.name})", "")
    legend_above(axes)
    return data_address(axes)


def error_by_neurons(unit: Unit, scores: Sequence[Score]) -> str | None:
    """A line for each method that was tried with several neuron counts. The best comes first."""
    series: dict[str, list[tuple[int, float]]] = {}
    for score in scores:
        if score.neurons:
            error = score.accuracy.mean_error / unit.size
            series.setdefault(score.label, []).append((score.neurons, error))
    counts = sorted({count for line in series.values() for count, _ in line})
    if len(counts) < 2:
        return None
    axes = new_axes(2.6, top=0.55)
    for (label, line), marker in zip(series.items(), "osD^v"):
        axes.plot(*zip(*sorted(line)), marker=marker, markersize=4, linewidth=1.2, label=label)
    if best := next((score for score in scores if not score.neurons), None):
        error = best.accuracy.mean_error / unit.size
        axes.axhline(error, color="black", linewidth=0.8, linestyle="--", label=best.label)
    axes.set_xticks(counts)
    low, high = axes.dataLim.intervaly
    if high > 4 * low > 0:
        axes.set_yscale("log")
        axes.minorticks_off()
        ticks = sorted({round_below(value) for value in np.geomspace(low, high, 9)})
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    label_axes(axes, "Hidden neurons", f"Mean error ({unit.name})")
    legend_above(axes, columns=3)
    return data_address(axes)
