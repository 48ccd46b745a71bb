"""Rasters: warping them through a model, and writing them. Start at `warp.py`."""
