"""Having GDAL copy a finished draft into a format that cannot be written block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..runtime.gdal_state import gdal_errors, gdal_options

INTERNAL_MASK = {"GDAL_TIFF_INTERNAL_MASK": "YES"}  # the default only in newer releases


def copy_draft(
    draft: Path, target: Path, driver: str, options: list[str], complaint: str, feedback: Feedback
) -> None:
    """`options` are the driver's creation options, and `complaint` starts an error's message."""
    with (
        _watched(feedback) as going_on,
        gdal_errors(complaint) as warnings,
        gdal_options(**INTERNAL_MASK),
    ):
        copy = gdal.GetDriverByName(driver).CreateCopy
        if not copy(str(target), gdal.Open(str(draft)), 0, options, going_on):
            raise RbncError(f"{complaint} as {driver}: {gdal.GetLastErrorMsg()}")
        refuse_unknown_options(warnings)
    confirm_room(target)


def build_overviews(path: Path, levels: int, complaint: str, feedback: Feedback) -> None:
    """Give the raster so many overviews, each half the size of the last."""
    factors = [2**level for level in range(1, levels + 1)]
    if factors:
        with _watched(feedback) as going_on, gdal_errors(complaint):
            gdal.Open(str(path), gdal.GA_Update).BuildOverviews("AVERAGE", factors, going_on)


@contextmanager
def _watched(feedback: Feedback) -> Iterator[Callable[..., bool]]:
    """A progress function for GDAL."""
    reached = 0.0

    def going_on(fraction: float, *_: object) -> bool:
        nonlocal reached
        reached = max(reached, min(fraction, 1))  # some drivers count twice
        feedback.progress(reached)
        return not feedback.cancelled()

    try:
        yield going_on
    finally:
        feedback.step(reached)  # GDAL calls cancelling a failure


def confirm_room(path: Path) -> None:
    """GDAL can miss that its last write, on closing, met a full disk. So try a little more."""
    if path.is_file():
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            for _ in range(2):  # the first may be cut short without an error
                file.write(bytes(8192))
            file.truncate(size)


def refuse_unknown_options(warnings: list[str]) -> None:
    for warning in warnings:
        if "creation option" in warning:
            raise RbncError(f"Check the creation options. GDAL says: {warning}")
