"""Judging a model: check points, comparisons, quality maps and suggested points."""
