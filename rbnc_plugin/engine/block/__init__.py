"""Adjusting many sheets together, through the tie points that they share."""
