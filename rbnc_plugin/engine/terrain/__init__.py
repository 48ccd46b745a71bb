"""The fit in three dimensions: a sensor that sees a surface. Start at `fit.py`.

Ground positions are (n, 3) metres east, north and up, on a plane that touches the Earth among the
control points. The Earth's curvature is part of the surface, so that rays are straight.
"""
