"""VRTs that refer to an image, and still find it when the two are moved together."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from .gdal_state import gdal_errors
from .output import PathLike
from .raster_names import RasterName

_COMPLAINT = "Cannot make a VRT of the image"
_IMAGES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".gif", ".bmp", ".webp", ".pdf")


def image_named_like(path: Path, *, required: bool = True) -> Path | None:
    """For sheet.vrt or sheet.jpg.vrt, the image sheet.jpg beside it."""
    beside = path.parent.iterdir() if path.parent.is_dir() else ()
    images = [
        file
        for file in beside
        if path.stem in (file.stem, file.name) and file.suffix.lower() in _IMAGES
    ]
    if len(images) == 1:
        return images[0]
    if images or required:
        found = f"{len(images)} images are" if images else "no image is"
        raise RbncError(f"{path.name} needs its image, and {found} named like it. Give the source.")
    return None


def unplaced_view(dataset: gdal.Dataset) -> gdal.Dataset:
    """A VRT in memory with the pixels of `dataset`, which must stay open, and no georeferencing."""
    with gdal_errors(_COMPLAINT):
        if dataset.GetDescription():  # a copy of a VRT would keep paths that are relative to it
            whole = [0, 0, dataset.RasterXSize, dataset.RasterYSize]
            view = gdal.Translate("", dataset, format="VRT", srcWin=whole, outputBounds=whole)
        else:
            view = dataset
        tree = _tree(view)
        placing = ("GeoTransform", "SRS", "GCPList")
        tree[2:] = [node for node in tree[2:] if node[1] not in placing and not _is_rpc(node)]
        return gdal.Open(gdal.SerializeXMLTree(tree))


def vrt_text(view: gdal.Dataset, place: PathLike) -> str:
    """The VRT as it must read at `place`."""
    with gdal_errors(_COMPLAINT):
        tree = _tree(view)
        for node in _descendants(tree, "SourceFilename"):
            name = next(child[1] for child in node[2:] if child[0] == gdal.CXT_Text)
            node[:] = _reference("SourceFilename", name, place)
        return str(gdal.SerializeXMLTree(tree))


def warped_vrt_text(
    view: gdal.Dataset, place: PathLike, source: RasterName, pipeline: str | None
) -> str:
    """A warped VRT as it must read at `place`, to take its pixels from the file `source`.

    pipeline: PROJ's, to apply between the two geotransforms. Its files need not exist yet.
    """
    with gdal_errors(_COMPLAINT):
        tree = _tree(view)
        (warp,) = _descendants(tree, "GDALWarpOptions")
        pairs = (option.partition("=") for option in source.open_options)
        options = [_element("OOI", value, key=key) for key, _, value in pairs]
        warp[2:] = [child for child in warp[2:] if child[1] not in ("SourceDataset", "OpenOptions")]
        warp.append(_reference("SourceDataset", source, place))
        warp.append([gdal.CXT_Element, "OpenOptions", *options])
        if pipeline:
            node = _element("Option", pipeline, key="COORDINATE_OPERATION")
            for tag in ("Options", "ReprojectionTransformer", "ReprojectTransformer"):
                node = [gdal.CXT_Element, tag, node]
            (transformer,) = _descendants(warp, "GenImgProjTransformer")
            transformer.append(node)
        return str(gdal.SerializeXMLTree(tree))


def _descendants(node: list[Any], tag: str) -> list[list[Any]]:
    if node[:2] == [gdal.CXT_Element, tag]:
        return [node]
    return [found for child in node[2:] for found in _descendants(child, tag)]


def _tree(view: gdal.Dataset) -> list[Any]:
    return list(gdal.ParseXMLString(view.GetMetadata("xml:VRT")[0]))


def _is_rpc(node: list[Any]) -> bool:
    domains = (
        [gdal.CXT_Attribute, "domain", [gdal.CXT_Text, name]] for name in ("RPC", "GEOLOCATION")
    )
    return node[1] == "Metadata" and any(domain in node for domain in domains)


def _reference(tag: str, name: str, place: PathLike) -> list[Any]:
    """As GDAL does, name a file in the VRT's folder or below it by a relative path."""
    if not os.path.exists(name):  # in an archive or a container
        return _element(tag, name, relativeToVRT="0")
    folder = os.path.dirname(os.path.realpath(place))
    path = Path(os.path.realpath(os.path.dirname(name)), os.path.basename(name))
    if path.is_relative_to(folder):
        return _element(tag, path.relative_to(folder).as_posix(), relativeToVRT="1")
    return _element(tag, str(path), relativeToVRT="0")


def _element(tag: str, text: str, **attributes: str) -> list[Any]:
    pairs = ([gdal.CXT_Attribute, key, [gdal.CXT_Text, value]] for key, value in attributes.items())
    return [gdal.CXT_Element, tag, *pairs, [gdal.CXT_Text, str(text)]]
