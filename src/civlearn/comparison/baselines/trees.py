"""Bayesian additive regression trees (Hill 2011), from stochtree."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from stochtree import BARTModel

from civlearn.arrays import Floats
from civlearn.comparison.baselines.interface import ArrayFit, Arrays


def bart(data: Arrays, seed: int) -> ArrayFit:
    # With the treatment's index among its inputs, the prior no longer shrinks confounding into the effect.
    index = (LogisticRegression(max_iter=500) if data.binary_treatment else Ridge()).fit(data.x, data.w)
    low, high = data.contrast

    def inputs(x: Floats, w: Floats | float) -> Floats:
        return np.column_stack([x, x @ index.coef_.ravel(), np.broadcast_to(w, len(x))])

    model = BARTModel()
    model.sample(
        inputs(data.x, data.w),
        data.y,
        num_gfr=10,
        num_mcmc=100,
        general_params={"random_seed": seed, "num_threads": 1, "keep_every": 2},
        mean_forest_params={"num_trees": 50},
    )

    def draws(x: Floats) -> Floats:
        """The effect at each row (down) in each posterior draw (across)."""
        return model.predict(inputs(x, high), terms="y_hat") - model.predict(inputs(x, low), terms="y_hat")

    averages = draws(data.x).mean(axis=0)
    lower, upper = np.quantile(averages, [0.025, 0.975])
    return ArrayFit(lambda x: draws(x).mean(axis=1), averages.mean(), (float(lower), float(upper)))
