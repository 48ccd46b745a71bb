"""How a long job reports progress, writes to the log and learns that it is cancelled."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from .errors import Cancelled

_LOG = logging.getLogger("rbnc")
_NAMED = 20  # sheets or ties, in one message


@dataclass(frozen=True)
class Feedback:
    """Callbacks of a job. By default, messages go to the `rbnc` logger.

    progress: Is called with the share of the job that is done, from 0 to 1.
    cancelled: Returns True to stop the job, which then raises `Cancelled`.
    info: Is called with each line of the log.
    warn: Is called with each warning.
    """

    progress: Callable[[float], object] = lambda fraction: None
    cancelled: Callable[[], bool] = lambda: False
    info: Callable[[str], object] = _LOG.info
    warn: Callable[[str], object] = _LOG.warning

    def step(self, fraction: float) -> None:
        """Report progress from 0 to 1, and raise `Cancelled` if the user has stopped the job."""
        if self.cancelled():
            raise Cancelled("Cancelled.")
        self.progress(fraction)

    def part(self, start: float, end: float) -> Feedback:
        """Feedback for a stage that fills the given stretch of this job's progress."""
        return replace(
            self, progress=lambda fraction: self.progress(start + (end - start) * fraction)
        )

    def split(self, weights: Sequence[float]) -> list[Feedback]:
        """Feedback for each of the job's stages, which take shares of it by these `weights`."""
        ends = [done / sum(weights) for done in accumulate(weights, initial=0.0)]
        return [self.part(start, end) for start, end in zip(ends, ends[1:])]

    def without_progress(self) -> Feedback:
        """Feedback for work whose progress the caller reports. It still hears of cancelling."""
        return replace(self, progress=lambda fraction: None)

    def muted(self) -> Feedback:
        """Feedback for an inner job whose messages would only confuse."""
        return replace(self, info=_LOG.debug, warn=_LOG.debug)


DEFAULT_FEEDBACK = Feedback()


def listed(names: list[str]) -> str:
    """For a message."""
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
