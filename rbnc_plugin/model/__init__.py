"""Control points, the fit, the model and its file."""
