"""Print how well `find_mask` does on made-up scans, for docs/masks.md."""

import tempfile
from pathlib import Path

import numpy as np
import rbnc
from framed_sheets import random_sheet
from rasters import write

errors, quiet = [], rbnc.Feedback().muted()
with tempfile.TemporaryDirectory() as folder:
    for sheet in map(random_sheet, range(3000, 3150)):
        scan = write(Path(folder, "a.jpg"), sheet.scan(), driver="JPEG")
        mask = rbnc.find_mask(scan, feedback=quiet)
        errors.append(np.nan if mask is None else sheet.error(mask))
errors = np.array(errors)
print(f"Within 3 px: {(errors <= 3).sum()}. Unsure: {np.isnan(errors).sum()}.")
print(f"Median: {np.nanmedian(errors):.2f} px. The others: {np.sort(errors[errors > 3]).round(1)}")
