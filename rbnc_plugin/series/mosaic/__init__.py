"""One raster from many sheets. Start at `job.py`."""
