"""Pieces of PROJ pipelines. GDAL expects a pipeline to keep each CRS's official order of axes."""

from __future__ import annotations

from ..coordinates.crs import spatial_reference


def northing_first(crs: str | None) -> bool:
    return bool(crs and spatial_reference(crs).GetDataAxisToSRSAxisMapping()[0] == 2)


def pipeline(steps: list[str], source_crs: str | None = None, target_crs: str | None = None) -> str:
    """`steps`, which are easting first, between the official orders of the two CRSs."""
    before, after = (
        ["+proj=axisswap +order=2,1"] if northing_first(crs) else []
        for crs in (source_crs, target_crs)
    )
    return " +step ".join(["+proj=pipeline", *before, *steps, *after])
