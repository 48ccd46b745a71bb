"""GDAL's errors and its configuration, for one thread and one block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from osgeo import gdal

from ..base.errors import RbncError


@contextmanager
def gdal_errors(complaint: str) -> Iterator[list[str]]:
    """Raise `RbncError("complaint: GDAL's reason")` if a GDAL call in the block fails.

    Yields the list of GDAL's warnings. With exceptions off the block runs on after a failure,
    typically into a None; that too ends as the `RbncError`. GDAL keeps error handlers per thread,
    so other tasks are not disturbed.
    """
    failures: list[str] = []
    warnings: list[str] = []

    # GDAL 3.6 passes no arguments when its message is not UTF-8.
    def collect(
        level: int = gdal.CE_Failure, _number: int = 0, message: str = "GDAL failed"
    ) -> None:
        if level >= gdal.CE_Warning:
            (failures if level >= gdal.CE_Failure else warnings).append(message)

    gdal.PushErrorHandler(collect)
    try:
        yield warnings
    except RbncError:
        raise
    except Exception as error:
        if not failures and not isinstance(error, (RuntimeError, UnicodeDecodeError)):
            raise
        raise RbncError(f"{complaint}: {failures[0] if failures else error}") from error
    finally:
        gdal.PopErrorHandler()
    if failures:
        raise RbncError(f"{complaint}: {failures[0]}")


# GDAL 3.3 offers Python only the settings of the whole process.
_get = getattr(gdal, "GetThreadLocalConfigOption", gdal.GetConfigOption)
_set = getattr(gdal, "SetThreadLocalConfigOption", gdal.SetConfigOption)


@contextmanager
def gdal_options(**options: str) -> Iterator[None]:
    # An option that is as wanted is left alone: on GDAL 3.3 another job may have set it.
    before = {key: old for key in options if (old := _get(key, None)) != options[key]}
    try:
        for key in before:
            _set(key, options[key])
        yield
    finally:
        for key, value in before.items():
            _set(key, value)
