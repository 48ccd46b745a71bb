"""What every method hands back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..arrays import Array
from ..feedback import Feedback
from ..geometric.validation import Validated
from ..networks.field import Field
from ..settings import Settings
from ..transform import Transform


@dataclass(frozen=True, eq=False)
class Learned:
    transform: Transform
    held_out: Array  # (n, 2): where each point lands by a fit that did not see it; NaN if untested
    members: tuple[tuple[str, float], ...] = ()  # labels and weights
    notes: tuple[str, ...] = ()
    field: Field | None = None  # the residuals' covariance, if the method has learned it anyway
    spread: Array | None = None  # (n, 2, 2): of `held_out`, over repeated trials


Method = Callable[[Validated, Settings, Feedback], Learned]
