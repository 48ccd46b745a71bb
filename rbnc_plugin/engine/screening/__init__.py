"""Finding repeated points and blunders before the fit."""
