"""The sheets of a series, adjusted together through tie points."""
