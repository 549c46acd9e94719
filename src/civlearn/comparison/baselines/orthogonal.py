"""The six baselines from EconML."""

from typing import Any

import numpy as np
from econml.dml import CausalForestDML, LinearDML
from econml.dr import LinearDRLearner
from econml.grf import CausalIVForest
from econml.iv.dml import DMLIV, OrthoIV
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from civlearn.arrays import Floats
from civlearn.comparison.baselines.interface import ArrayFit, Arrays

_FOLDS = 3
_STRENGTH_PER_SLOPE = 10  # the customary floor on a first-stage F statistic
_BOOSTING: dict[str, Any] = {
    "learning_rate": 0.08,
    "num_leaves": 10,
    "min_child_samples": 30,
    "max_bin": 63,
    "force_col_wise": True,  # else LightGBM picks a layout by timing both
    "n_jobs": 1,
    "verbose": -1,
}


def _learners(binary: bool = False) -> list[Any]:
    """A linear model and boosted trees. Given a list, EconML keeps the one that cross-validates best."""
    if binary:
        return [LogisticRegression(max_iter=500), LGBMClassifier(**_BOOSTING)]
    return [Ridge(), LGBMRegressor(**_BOOSTING)]


def _shared(data: Arrays, seed: int) -> dict[str, Any]:
    return {"discrete_treatment": data.binary_treatment, "cv": _FOLDS, "random_state": seed}


def _result(model: Any, modifiers: Floats | None, *, interval: bool = True) -> ArrayFit:
    """`modifiers` are the columns that the fitted effect varies with, or None if it is constant."""

    def effect(x: Floats) -> Floats:
        return np.broadcast_to(model.effect(None if modifiers is None else x), len(x))

    if not interval:
        return ArrayFit(effect)
    low, high = (np.asarray(end).item() for end in model.ate_interval(modifiers))
    return ArrayFit(effect, interval=(low, high))


def dml(data: Arrays, seed: int) -> ArrayFit:
    model = LinearDML(model_y=_learners(), model_t=_learners(data.binary_treatment), **_shared(data, seed))
    return _result(model.fit(data.y, data.w, X=data.x), data.x)


def drl(data: Arrays, seed: int) -> ArrayFit:
    data.require_binary_treatment()
    model = LinearDRLearner(
        model_propensity=_learners(binary=True),
        model_regression=_learners(),
        min_propensity=0.01,
        cv=_FOLDS,
        random_state=seed,
    )
    return _result(model.fit(data.y, data.w, X=data.x), data.x)


def cf(data: Arrays, seed: int) -> ArrayFit:
    model = CausalForestDML(
        model_y=_learners(),
        model_t=_learners(data.binary_treatment),
        min_samples_leaf=20,
        drate=False,  # the doubly robust average divides by propensities that it does not clip
        n_jobs=1,
        **_shared(data, seed),
    )
    return _result(model.fit(data.y, data.w, X=data.x), data.x)


def _iv_options(data: Arrays, seed: int) -> dict[str, Any]:
    return {"model_y_xw": _learners(), "model_t_xw": _learners(data.binary_treatment), **_shared(data, seed)}


def _fit_iv(model: Any, data: Arrays, *, interval: bool) -> ArrayFit:
    """The effect is linear in the covariates if the instruments can carry that many slopes, else constant."""
    without, with_z = (
        np.var(data.w - Ridge().fit(x, data.w).predict(x)) for x in (data.x, np.c_[data.x, data.z])
    )
    strong = len(data.w) * (without / with_z - 1) >= _STRENGTH_PER_SLOPE * (1 + data.x.shape[1])
    modifiers, controls = (data.x, None) if strong else (None, data.x)
    model.fit(data.y, data.w, Z=data.z.squeeze(), X=modifiers, W=controls)
    return _result(model, modifiers, interval=interval)


def orthoiv(data: Arrays, seed: int) -> ArrayFit:
    if data.z.shape[1] == 1:
        model = OrthoIV(model_z_xw=_learners(), **_iv_options(data, seed))
    else:  # its moment needs as many instruments as treatments, so several are projected into one
        model = OrthoIV(
            projection=True, model_t_xwz=_learners(data.binary_treatment), **_iv_options(data, seed)
        )
    return _fit_iv(model, data, interval=True)


def dmliv(data: Arrays, seed: int) -> ArrayFit:
    model = DMLIV(model_t_xwz=_learners(data.binary_treatment), **_iv_options(data, seed))
    return _fit_iv(model, data, interval=False)  # EconML has only the bootstrap for it


def cfivr(data: Arrays, seed: int) -> ArrayFit:
    folds = KFold(_FOLDS, shuffle=True, random_state=seed)

    def centred(target: Floats) -> Floats:
        residuals = [target - cross_val_predict(model, data.x, target, cv=folds) for model in _learners()]
        return min(residuals, key=lambda residual: residual @ residual)

    # The forest does not centre its inputs on X itself, and without that a conditional instrument is invalid.
    y, w, z = centred(data.y), centred(data.w), np.column_stack([centred(column) for column in data.z.T])
    instrument = z @ np.linalg.lstsq(z, w)[0]
    # A leaf's effect is a ratio, so it needs more rows than a causal forest's.
    forest = CausalIVForest(min_samples_leaf=50, inference=False, n_jobs=1, random_state=seed)
    forest.fit(data.x, w, y, Z=instrument / instrument.std())
    return ArrayFit(lambda x: forest.predict(x)[:, 0])
