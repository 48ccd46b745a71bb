"""Finding control points by matching an image or a vector layer to a reference."""

DEFAULT_COUNT, MIN_COUNT, MAX_COUNT = 500, 25, 5000  # points to look for
