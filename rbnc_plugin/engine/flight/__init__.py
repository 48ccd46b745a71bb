"""The bundle adjustment of photos that tell roughly where they were taken. Start at `bundle.py`.

Ground positions are metres east, north and up, as in `terrain`. Image positions count from the
middle, in halves of the diagonal.
"""
