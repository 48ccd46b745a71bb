"""`fit` as a scikit-learn estimator. Importing this module needs scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np

from .base.arrays import Array, lengths
from .engine.settings import Settings
from .model.fitting import fit
from .runtime.optional import require

require("sklearn", "RbncRegressor")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402


class RbncRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """X holds (n, 2) source positions and y their targets. The fitted `Model` is `model_`.

    `crs` is the targets'. `method`, `geometry`, `neurons`, `trials`, `average`, `find_blunders`,
    `validate`, `seed` and `exact` are as in `Settings`. scikit-learn reads this signature.
    """

    def __init__(
        self,
        *,
        crs: Any = None,
        method: str = Settings.method,
        geometry: str = Settings.geometry,
        neurons: int | None = Settings.neurons,
        trials: int = Settings.trials,
        average: str = Settings.average,
        find_blunders: bool = Settings.find_blunders,
        validate: bool = Settings.validate,
        seed: int = Settings.seed,
        exact: bool | str = Settings.exact,
    ) -> None:
        self.crs = crs
        self.method = method
        self.geometry = geometry
        self.neurons = neurons
        self.trials = trials
        self.average = average
        self.find_blunders = find_blunders
        self.validate = validate
        self.seed = seed
        self.exact = exact

    def fit(self, X: Any, y: Any, target_sigma: Any = None) -> RbncRegressor:  # noqa: N803
        """Fit the sources `X` to the targets `y`, whose accuracy is `target_sigma`."""
        self.model_ = fit(X, y, target_sigma=target_sigma, **self.get_params())
        self.n_features_in_ = 2
        return self

    def predict(self, X: Any) -> Array:  # noqa: N803
        """The target positions of the (n, 2) source positions `X`."""
        check_is_fitted(self)
        return self.model_.forward(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        """Minus the mean distance of the predictions for `X` from `y`, by any `sample_weight`.

        It is in ground metres if there is a CRS.
        The usual R² is 0.9999 for a good and a poor georeference alike.
        """
        check_is_fitted(self)
        errors = lengths(self.model_.residuals_at(X, y))
        return -float(np.average(errors, weights=sample_weight))
