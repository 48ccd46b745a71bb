"""The panel for picking control points. Start at `editing.py`, which ties its parts together."""
