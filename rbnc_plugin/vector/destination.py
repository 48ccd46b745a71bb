"""Putting a vector output in its place, so that a failure loses nothing and other layers stay."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from osgeo import gdal

from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from ..runtime.gdal_errors import gdal_errors
from ..runtime.output import PathLike, staged

_DATABASES = ["GPKG", "SQLite"]
# Beside an older shapefile these would describe the new one wrongly.
_SHAPEFILE_EXTRAS = (".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx")


@contextmanager
def staged_layers(
    path: PathLike, inputs: Iterable[PathLike | None], feedback: Feedback
) -> Iterator[Path]:
    """`staged`, for vector files. In a database, only the layers of the same names are replaced."""
    final = Path(os.path.realpath(path))
    with staged(final, inputs) as draft:
        yield draft
        written = {file.name for file in draft.parent.iterdir()}
        if _holds_more(final, draft):
            _copy_layers(draft, final, feedback)
            draft.unlink()
    if final.suffix.lower() == ".shp":
        for extra in map(final.with_suffix, _SHAPEFILE_EXTRAS):
            if extra.name not in written:
                extra.unlink(missing_ok=True)


def layer_names(path: PathLike) -> set[str]:
    """The tables of a database, rasters and styles included; none for any other file."""
    try:
        with gdal_errors(f"Cannot read {path}"):
            flags = gdal.OF_VECTOR | gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR
            database = gdal.OpenEx(str(path), flags, _DATABASES)
            names = {database.GetLayer(i).GetName() for i in range(database.GetLayerCount())}
            if database.GetDriver().ShortName == "GPKG":
                contents = database.ExecuteSQL("SELECT table_name FROM gpkg_contents")
                names.update(row.GetField(0) for row in contents)
                database.ReleaseResultSet(contents)
    except RbncError as error:
        if "database is locked" in str(error):  # it must not pass for an empty one
            raise
        return set()
    return {name.casefold() for name in names}


def _holds_more(final: Path, draft: Path) -> bool:
    """Whether replacing the file would lose a layer, or pull it from under a program's journal."""
    if not final.is_file() or not (older := layer_names(final)):
        return False
    newer = layer_names(draft)
    return bool(newer) and (not older <= newer or Path(f"{final}-wal").exists())


def _copy_layers(draft: Path, final: Path, feedback: Feedback) -> None:
    """In one transaction, so that a failure leaves the database as it was."""
    try:
        with gdal_errors(f"Cannot add the layer to {final}"):
            gdal.VectorTranslate(
                gdal.OpenEx(str(final), gdal.OF_VECTOR | gdal.OF_UPDATE | gdal.OF_VERBOSE_ERROR),
                str(draft),
                options=["-overwrite", "-ds_transaction", "-gt", "unlimited"],
                callback=lambda *_: not feedback.cancelled(),
            )
    except RbncError:
        feedback.step(1)
        raise
