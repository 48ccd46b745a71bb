"""Weighing the explanations of a few control points by their evidence."""
