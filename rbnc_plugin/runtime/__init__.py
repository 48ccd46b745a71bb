"""Opening and writing files, GDAL's state, and optional libraries."""
