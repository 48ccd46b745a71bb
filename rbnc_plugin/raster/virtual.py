"""A VRT that puts the untouched image in place: by a geotransform, or warped as it is read."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..base.arrays import Array, closest_affine, lengths
from ..base.bounds import bounds_of, cell_counts, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.crs import spatial_reference
from ..coordinates.triangulation import TESTS, quoted_path, tinshift_file, triangulate
from ..runtime.gdal_state import gdal_errors
from ..runtime.output import PathLike
from ..runtime.raster_names import RasterName
from ..runtime.vrt import unplaced_view, vrt_text, warped_vrt_text
from .bands import Bands
from .grid import Grid
from .placement import Placement

MAX_TRIANGLES = 300_000  # PROJ reads them all whenever the VRT is opened
_MESH_ENDING = ".mesh.json"
# Shares of the tolerance. The rest is for what lies between the tested positions.
_GDALS_SHARE, _LATTICE_SHARE, _OWN_SHARE = 0.2, 0.1, 0.55
_TESTED_PIXELS = 6000


@dataclass(frozen=True)
class VirtualWarp:
    """Writes the VRT `output` as a draft. It may miss the model by `tolerance` source pixels."""

    source: RasterName
    dataset: gdal.Dataset
    output: PathLike
    placement: Placement
    tolerance: float
    feedback: Feedback

    def by_geotransform(self, draft: Path) -> bool:
        """Write a VRT that resamples nothing, unless the model bends too much for that."""
        (pixels, landed), (origin, matrix) = self._tests, closest_affine(*self._tests)
        if lengths((landed - origin) @ np.linalg.pinv(matrix).T - pixels).max() > self.tolerance:
            return False
        view = self._affine_view()
        if self.placement.crs:
            view.SetSpatialRef(spatial_reference(self.placement.crs))
        draft.write_text(vrt_text(view, self.output), "utf-8")
        self.feedback.info("The VRT places the image's own pixels. Nothing is resampled.")
        return True

    def warped(self, draft: Path, grid: Grid, bands: Bands, resampling: str) -> None:
        """Write a VRT that GDAL warps onto `grid` whenever it is read."""
        if any(len(ranges) > 1 for ranges in self.source.nodata or ()):
            raise RbncError("A VRT that bends keeps one nodata value a band. Write a GeoTIFF.")
        view, pipeline = self._cubic_view(), None
        if view is None:
            Path(f"{draft}{_MESH_ENDING}").write_bytes(content := self._mesh(grid))
            mesh, view = os.path.realpath(self.output) + _MESH_ENDING, self._affine_view()
            # GDAL keeps a pipeline by its text, and would go on using an older mesh of this name.
            pipeline = f"+proj=tinshift +file={quoted_path(mesh)} +checksum={zlib.crc32(content)}"
            self.feedback.info(f"The VRT needs {mesh} to stay at that path.")
        right, bottom = grid.to_map(np.array([grid.columns, grid.rows]))
        by_nodata, mask = bands.transparency(True) == "nodata", self.placement.mask
        options = [f"CUTLINE={mask.wkt}"] if mask else []
        source_area = abs(np.linalg.det(closest_affine(*self._tests)[1]))
        if grid.pixel_width * grid.pixel_height < 1.5 * source_area:
            options += ["XSCALE=1", "YSCALE=1"]  # older releases would widen a turned kernel
        with gdal_errors("Cannot make a VRT of the image"):
            warped = gdal.Warp(
                "",
                view,
                format="VRT",
                outputBounds=(grid.left, bottom, right, grid.top),
                width=grid.columns,
                height=grid.rows,
                polynomialOrder=None if pipeline else 3,
                errorThreshold=_GDALS_SHARE * self.tolerance,
                resampleAlg=resampling,
                dstAlpha=not by_nodata,
                dstNodata=bands.nodata if by_nodata else None,
                warpOptions=options,
            )
            if self.placement.crs:
                warped.SetSpatialRef(spatial_reference(self.placement.crs))
        draft.write_text(warped_vrt_text(warped, self.output, self.source, pipeline), "utf-8")
        self.feedback.info("The VRT leaves the image untouched, and warps it whenever it is read.")

    @cached_property
    def _tests(self) -> tuple[Array, Array]:
        """Pixel positions all over the image, and where the model puts them."""
        box = bounds_of(self.placement.outline(2))
        everywhere = grid_over(box, *cell_counts(box, _TESTED_PIXELS))
        pixels = np.vstack([everywhere, self.placement.control_pixels()])
        landed = self.placement.forward(pixels)
        if not np.isfinite(landed).all():
            raise self._refusal("without limit, as the image shows a horizon")
        return pixels, landed

    def _affine_view(self) -> gdal.Dataset:
        view = unplaced_view(self.dataset)
        view.SetGeoTransform(np.column_stack(closest_affine(*self._tests)).ravel().tolist())
        return view

    def _cubic_view(self) -> gdal.Dataset | None:
        """The image with samples of the model as GCPs, if GDAL's cubic through them is close."""
        view, (pixels, landed) = unplaced_view(self.dataset), self._tests
        samples = self.placement.mesh(8).reshape(-1, 2)
        rows = np.hstack([self.placement.forward(samples), samples]).tolist()
        with gdal_errors("GDAL cannot follow the model"):
            view.SetGCPs([gdal.GCP(x, y, 0, *pixel) for x, y, *pixel in rows], "")
            cubic = gdal.Transformer(view, None, ["MAX_GCP_ORDER=3"])
            back = np.array(cubic.TransformPoints(1, landed.tolist())[0])[:, :2]
        return view if lengths(back - pixels).max() <= _OWN_SHARE * self.tolerance else None

    def _mesh(self, grid: Grid) -> bytes:
        """PROJ's file from where `_affine_view` puts the image to where it belongs.

        It covers the whole output, since PROJ reports an error for each position outside it.
        """
        quiet, size = self.feedback.part(0, 0), self.placement.size
        placement = self.placement.interpolated(_LATTICE_SHARE * self.tolerance, quiet)
        origin, matrix = closest_affine(*self._tests)

        def pixels_at(places: Array) -> Array:
            quiet.step(0)
            output = grid.to_map(places)
            pixels, rough = placement.inverse(output), (output - origin) @ np.linalg.pinv(matrix).T
            return np.where(np.isnan(pixels), rough, pixels)

        def strays(corners: Array) -> Array:
            """In pixels; zero for a triangle that is off the image."""
            found = []
            for part in np.array_split(corners, len(corners) // 20_000 + 1):
                # Triangles share corners, and the way back costs far more than the way there.
                unique, places = np.unique(part.reshape(-1, 2) @ [1, 1j], return_inverse=True)
                pixels = pixels_at(np.column_stack([unique.real, unique.imag]))[
                    places.reshape(-1, 3)
                ]
                landed = grid.to_pixels(placement.forward((TESTS @ pixels).reshape(-1, 2)))
                to_source = np.linalg.solve(*(xy[:, 1:] - xy[:, :1] for xy in (part, pixels)))
                misses = lengths((landed.reshape(-1, len(TESTS), 2) - TESTS @ part) @ to_source)
                worst = np.nan_to_num(misses).max(axis=1)[:, None]
                low, high = pixels.min(axis=1) - worst, pixels.max(axis=1) + worst
                found.append(((high > -2) & (low < size + 2)).all(axis=1) * worst[:, 0])
            return np.concatenate(found)

        aim, counts = _OWN_SHARE * self.tolerance, np.array([grid.columns, grid.rows])
        box = bounds_of(np.array([-0.02 * counts - 2, 1.02 * counts + 2]))
        places, triangles = triangulate(
            box, counts.max() / 64, lambda corners: strays(corners) > aim, MAX_TRIANGLES
        )
        miss = float(strays(places[triangles]).max()) + self.tolerance - aim
        if miss > self.tolerance:
            model = placement.model
            ground = miss * (model.frame.pixel_size or 1) * model.ground_scale
            raise self._refusal(f"by up to {rounded(miss)} px ({rounded(ground)} {model.unit})")
        return tinshift_file(origin + pixels_at(places) @ matrix.T, grid.to_map(places), triangles)

    def _refusal(self, miss: str) -> RbncError:
        return RbncError(
            f"A VRT would miss this model {miss}; the tolerance is {rounded(self.tolerance)} px. "
            "Write a GeoTIFF, or export the model as .vrt with a larger tolerance."
        )
