"""Joining the images of a series: finding their ties, and adjusting them together."""
