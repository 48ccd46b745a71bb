"""GDAL's configuration, changed for one thread and one block only."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from osgeo import gdal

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
