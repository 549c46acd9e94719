"""The analyst's own scikit-learn estimators in place of the built-in controls."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from civlearn import phrases
from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.errors import InputError
from civlearn.inference.least_squares import logistic, side_by_side, with_intercept
from civlearn.nuisance.cross_fitting import Request, cross_fit
from civlearn.progress import progress

_FOLDS = 5
_ABOVE_ZERO = 0.05  # standard deviations


def split_learner(learner: Any) -> tuple[Any, Any]:
    """The regressor and the classifier among one scikit-learn estimator or a pair; either may be None."""
    from sklearn.base import is_classifier

    given = list(learner) if isinstance(learner, tuple | list) else [learner]
    if not all(
        hasattr(one, "fit") and hasattr(one, "get_params") and not isinstance(one, type) for one in given
    ):
        raise InputError("The learner must be a scikit-learn estimator, or a regressor and a classifier.")
    classifiers = [one for one in given if is_classifier(one)]
    regressors = [one for one in given if not is_classifier(one)]
    if len(classifiers) > 1 or len(regressors) > 1 or not given:
        raise InputError("Give at most one regressor and one classifier as the learner.")
    if classifiers and not hasattr(classifiers[0], "predict_proba") and not _is_default_stack(classifiers[0]):
        raise InputError("A classifier used as the learner needs a predict_proba method.")
    return next(iter(regressors), None), next(iter(classifiers), None)


def check_learner_is_used(learner: Any, design: Design) -> None:
    """Refuse a learner with nothing to do, and say what a lone or idle half of a pair means."""
    if not design.covariates.features:
        absorbed = f" ({', '.join(design.absorbed)} became fixed effects)" if design.absorbed else ""
        raise InputError(f"There are no covariates{absorbed} for the learner to fit. Leave out `learner`.")
    regressor, classifier = split_learner(learner)
    two_valued = {design.treatment.name: design.treatment.binary, design.outcome.name: design.outcome.binary}
    two_valued |= {feature.column: feature.kind != "number" for feature in design.instruments.features}
    if classifier is not None and not any(two_valued.values()):
        name, listed = type(classifier).__name__, ", ".join(two_valued)
        nothing = f"{name} has nothing to classify: each of {listed} has more than two values."
        if regressor is None:
            raise InputError(f"The learner {nothing} Give a regressor.")
        warnings.warn(f"{nothing} Only the regressor is used.", stacklevel=2)
    elif regressor is None and (others := [name for name, is_flag in two_valued.items() if not is_flag]):
        warnings.warn(
            f"A classifier cannot fit {', '.join(others)}, so the built-in controls do. To replace them, "
            "give a regressor too.",
            stacklevel=2,
        )


def cross_fit_learner(learner: Any, x: Any, request: Request, sample: Sample, seed: int) -> Floats:
    """One request. A classifier's target may have any two values, and its predictions are their mean."""
    from sklearn.base import clone

    rows, targets = sample.rows, request.target(sample)
    unseeded = [
        key for key, value in learner.get_params().items() if key.endswith("random_state") and value is None
    ]
    predictions, folds = np.empty(rows.count), sample.folds(_FOLDS, seed)(sample)
    with progress("Fitting the learner", _FOLDS) as advance:
        for fold in range(_FOLDS):
            held_out = folds == fold
            training = ~held_out if request.among is None else ~held_out & request.among(sample)
            target, weights = targets[training], None if rows.weights is None else rows.weights[training]
            model = clone(learner).set_params(**dict.fromkeys(unseeded, seed % 2**31))
            if target.min() == target.max():
                predictions[held_out] = target[0]
            else:
                with _explained(learner, x):
                    _split_by_cluster(model, target, None if rows.cluster is None else rows.cluster[training])
                    predictions[held_out] = _predicted(model, x[training], target, weights, x[held_out])
            advance(1)
    if not np.isfinite(predictions).all():
        raise InputError(f"The learner {type(learner).__name__} predicted values that are not finite.")
    if not request.probability:
        return predictions
    # Trees are overconfident, and a propensity ends up in a denominator, so it is recalibrated (Platt).
    odds = with_intercept(logit(np.clip(predictions, 0.01, 0.99)))
    return expit(odds @ logistic(odds, targets, rows.weights))


def completed(sample: Sample, linear: RowFunction, request: Request, learned: Floats, seed: int) -> Floats:
    """The learner's predictions, moved towards linear fits as far as that helps on held-out rows.

    A heavy penalty or a shallow tree leaves part of a straight line, and with it part of the confounding.
    The first fit adds to the learner's predictions, and the second does without them.
    """
    fits = [(linear, request)]
    if request.probability:
        odds = sample.lookup(logit(np.clip(learned, 0.01, 0.99)))
        fits.insert(0, (lambda block: side_by_side(linear(block), odds(block)), request))
    elif request.offset is None:  # an arm's offset has the learner's pooled fit in it already
        fits.insert(0, (linear, replace(request, offset=sample.lookup(learned))))
    for features, own in fits:
        fitted = cross_fit(sample, features, sample.width(features) - 1, [own], seed)
        step = sample.values(fitted)[:, 0] - learned
        weighted = sample.rows.weigh(step) * (1 if request.among is None else request.among(sample))
        share = weighted @ (request.target(sample) - learned) / max(weighted @ step, 1e-300)
        learned = learned + np.clip(share, 0, 1) * step
    return learned


@contextmanager
def _explained(learner: Any, x: pd.DataFrame) -> Iterator[None]:
    """The learner is part of the input, so its failure is reported as bad input is."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = " ".join(str(error).strip().splitlines()[-1:]) if "fits failed" in str(error) else str(error)
        raise InputError(
            f"The learner {type(learner).__name__} failed on the columns {phrases.names(list(x))}: {cause}"
        ) from error


def _split_by_cluster(model: Any, target: Floats, cluster: Ints | None) -> None:
    """A splitter that needs groups, such as `GroupKFold`, gives way to its splits of the clusters."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    for key, cv in model.get_params().items():
        is_splitter = key.rpartition("__")[2] == "cv" and hasattr(cv, "get_n_splits")
        if is_splitter and get_routing_for_object(cv).consumes("split", ["groups"]):
            if cluster is None:
                raise InputError(f"The learner's {type(cv).__name__} needs groups. Name them as the cluster.")
            model.set_params(**{key: list(cv.split(target, target > target.min(), cluster))})


def _predicted(model: Any, x: Any, target: Floats, weights: Floats | None, new: Any) -> Floats:
    from sklearn.base import is_classifier

    low = target.min()
    if is_classifier(model):
        _fit(model, x, (target > low).astype(int), weights)
        return np.asarray(low + np.ptp(target) * model.predict_proba(new)[:, 1])
    try:
        _fit(model, x, target, weights)
        origin = 0.0
    except ValueError:
        # Standardised targets are partly negative, which a Poisson or gamma loss refuses.
        origin = low - _ABOVE_ZERO * target.std()
        _fit(model, x, target - origin, weights)
    return np.ravel(model.predict(new)) + origin


def _fit(model: Any, x: Any, target: Floats, weights: Floats | None) -> None:
    from sklearn import config_context, get_config

    if weights is None:
        model.fit(x, target)
    elif (name := _weights_argument(model)) and not get_config()["enable_metadata_routing"]:
        model.fit(x, target, **{name: weights})
    else:
        with config_context(enable_metadata_routing=True):
            _request_weights(model)
            model.fit(x, target, sample_weight=weights)


def _is_default_stack(model: Any) -> bool:
    """Such a stack makes its last model, and gains its methods of prediction, only when it is fitted."""
    return getattr(model, "final_estimator", False) is None


def _members(model: Any) -> list[Any]:
    """The estimators to which a pipeline, a search, a stack or a vote hands its rows."""
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        return [model.steps[-1][1]]
    own = model.get_params(deep=False)
    if "estimators" in own:
        members = [*(member for _, member in own["estimators"]), own.get("final_estimator")]
    else:
        members = [own.get("estimator")] if "cv" in own else [own.get("regressor")]
    return [member for member in members if hasattr(member, "fit")]


def _weights_argument(model: Any) -> str | None:
    """The argument of `fit` that takes weights to every member; None if only metadata routing can."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    names = {_weights_argument(member) for member in _members(model)}
    if not names and not has_fit_parameter(model, "sample_weight"):
        raise InputError(f"The learner {type(model).__name__} does not accept weights.")
    if isinstance(model, Pipeline):
        return (name := names.pop()) and f"{model.steps[-1][0]}__{name}"
    if names <= {"sample_weight"}:
        return "sample_weight"
    return None if hasattr(model, "estimators") else names.pop()


def _request_weights(model: Any) -> None:
    """Every part that can take weights asks for them, unless the analyst has said otherwise."""
    from sklearn.ensemble import StackingClassifier
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.metrics import get_scorer

    for part in (model, *model.get_params().values()):
        if _is_default_stack(part):
            # The stack's own default, which could not otherwise ask.
            part.final_estimator = LogisticRegression() if isinstance(part, StackingClassifier) else RidgeCV()
            _request_weights(part.final_estimator)
        if isinstance(getattr(part, "scoring", None), str) and _members(part):
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
        for method in ("fit", "score"):
            if ask := getattr(part, f"set_{method}_request", None):
                requests = getattr(part._get_metadata_request(), method).requests
                if requests.get("sample_weight", False) is None:
                    ask(sample_weight=True)
