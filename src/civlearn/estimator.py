"""`civlearn.estimate` in the manner of scikit-learn and EconML."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from civlearn.api import estimate
from civlearn.arrays import Floats, Interval
from civlearn.design.targets import contrast
from civlearn.errors import InputError
from civlearn.io.frames import Names, as_frame, find_name
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.options import DEFAULT_LEVEL

_SINGLE_COLUMNS = ("Y", "T", "sample_weight")


class DVAECIV(BaseEstimator):
    """The effect of T on Y under hidden confounding, with the interface of EconML's estimators.

    The method is that of Cheng et al., "Learning Conditional Instrumental Variable Representation for Causal
    Effect Estimation" (2023), with a check on its instrument. `civlearn.estimate` says more of each argument.

    Args:
        method: How the effect is estimated. "auto" chooses from what `fit` is given.
        seed: The seed of every random choice.
        assume: "randomised", "unconfounded" or "instrument", to pick the answer that rests on it.
        target: Whom the effect is averaged over: "all" or "treated".
        level: The level of intervals.
        candidates: Covariates of which most are valid instruments.
        categorical: Columns of numbers that are categories.
        treated: The value of a two-valued T that means treated.
        event: The value of a two-valued Y that is the event.
        learner: The model of the controls, by name or as a scikit-learn regressor.
        network: The settings of the representation's network.
        deepiv: The settings of the DeepIV second stage.

    Attributes:
        result_: The whole result, with its verdict, diagnostics and report.
        n_features_in_: The number of columns of X.
        feature_names_in_: Their names, if X had names.

    Example:
        >>> import civlearn
        >>> data = civlearn.simulate("plurality", rows=2_000).data
        >>> X = data.drop(columns=["W", "Y"])
        >>> model = civlearn.DVAECIV("search").fit(data["Y"], data["W"], X=X)
        >>> low, high = model.effect_interval(X[:3], alpha=0.1)
        >>> low.shape
        (3,)
    """

    def __init__(
        self,
        method: str = "auto",
        seed: int = 0,
        *,
        assume: str | None = None,
        target: str = "all",
        level: float = DEFAULT_LEVEL,
        candidates: Names | None = None,
        categorical: Names | None = None,
        treated: Any = None,
        event: Any = None,
        learner: Any = None,
        network: NetworkSettings | None = None,
        deepiv: DeepIVSettings | None = None,
    ) -> None:
        self.method = method
        self.seed = seed
        self.assume = assume
        self.target = target
        self.level = level
        self.candidates = candidates
        self.categorical = categorical
        self.treated = treated
        self.event = event
        self.learner = learner
        self.network = network
        self.deepiv = deepiv

    def fit(
        self,
        Y: Any,
        T: Any,
        X: Any = None,
        *,
        W: Any = None,
        Z: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit on frames, series or arrays, whose rows are matched by position.

        Args:
            Y: The outcome.
            T: The treatment.
            X: Covariates with which the effect may vary.
            W: More covariates, which are adjusted for. Effects are averaged over them.
            Z: Instruments known to be valid. Without them, one is searched for among the covariates.
            sample_weight: Sampling weights.
            groups: Clusters, in one column or two.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", rows=1_000).data
            >>> X = data.drop(columns=["W", "Y"])
            >>> model = civlearn.DVAECIV(assume="unconfounded").fit(data["Y"], data["W"], X)
            >>> model.result_.rows
            1000
        """
        if Y is None or T is None:
            raise InputError("fit needs both the outcome Y and the treatment T.")
        parts = {"X": X, "W": W, "Z": Z, "Y": Y, "T": T, "sample_weight": sample_weight, "groups": groups}
        frames = {role: _named(role, part) for role, part in parts.items() if part is not None}
        if len({len(frame) for frame in frames.values()}) > 1:
            lengths = ", ".join(f"{role} has {len(frame):,}" for role, frame in frames.items())
            raise InputError(f"The inputs differ in their number of rows: {lengths}.")
        names = {role: list(frames.get(role, ())) for role in parts}
        self.result_ = estimate(
            pd.concat(frames.values(), axis=1),
            treatment=names["T"][0],
            outcome=names["Y"][0],
            covariates=names["X"] + names["W"],
            instruments=names["Z"] or None,
            cluster=names["groups"] or None,
            weights=next(iter(names["sample_weight"]), None),
            modifiers=names["X"] if names["W"] else None,
            **self.get_params(deep=False),
        )
        self.covariate_names_, self.control_names_, self.instrument_names_ = (names[role] for role in "XWZ")
        self.n_features_in_ = len(names["X"])
        if _has_names(names["X"]):
            self.feature_names_in_ = np.array(names["X"], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def effect(self, X: Any = None, *, T0: Any = None, T1: Any = None) -> Floats:
        """Each row's effect of moving the treatment from T0 to T1.

        Args:
            X: The columns of the fit's X, found by name, or by position in an array.
            T0: The treatment's value before the move, for all rows or for each. By default untreated, or 0.
            T1: Its value after the move. By default treated, or 1.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", rows=1_000).data
            >>> X = data.drop(columns=["W", "Y"])
            >>> model = civlearn.DVAECIV(assume="unconfounded").fit(data["Y"], data["W"], X)
            >>> bool((model.effect(X, T0=1, T1=0) == -model.effect(X)).all())
            True
        """
        rows = self._rows(X)
        return self.result_.effect(rows) * self._step(T0, T1, len(rows))

    def effect_interval(
        self, X: Any = None, *, T0: Any = None, T1: Any = None, alpha: float | None = None
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for each row's `effect`.

        Args:
            X: The columns of the fit's X, found by name, or by position in an array.
            T0: The treatment's value before the move, as in `effect`.
            T1: Its value after the move.
            alpha: One minus the level. By default the level is the estimator's own.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", rows=1_000).data
            >>> X = data.drop(columns=["W", "Y"])
            >>> model = civlearn.DVAECIV(assume="unconfounded").fit(data["Y"], data["W"], X)
            >>> low, high = model.effect_interval(X[:3], alpha=0.1)
            >>> (low < high).tolist()
            [True, True, True]
        """
        rows = self._rows(X)
        ends = self.result_.effect_interval(rows, level=self._level(alpha))
        return _scaled(ends, self._step(T0, T1, len(rows)))

    def ate(self, X: Any = None, *, T0: Any = None, T1: Any = None) -> float:
        """The mean `effect` over the rows of X.

        Args:
            X: The rows to average over. Without them, the fit's own estimate.
            T0: The treatment's value before the move, as in `effect`.
            T1: Its value after the move.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", rows=1_000).data
            >>> X = data.drop(columns=["W", "Y"])
            >>> model = civlearn.DVAECIV(assume="unconfounded").fit(data["Y"], data["W"], X)
            >>> model.ate() == model.result_.estimate
            True
        """
        check_is_fitted(self)
        if X is None:
            return float(self.result_.estimate * self._step(T0, T1, 1)[0])
        effects = self.effect(X, T0=T0, T1=T1)
        if not len(effects):
            raise InputError("X has no rows to average over.")
        return float(effects.mean())

    def ate_interval(
        self, X: Any = None, *, T0: Any = None, T1: Any = None, alpha: float | None = None
    ) -> Interval:
        """An interval for `ate`.

        Args:
            X: The rows to average over. Without them, the fit's own interval.
            T0: The treatment's value before the move, one for all rows.
            T1: Its value after the move.
            alpha: One minus the level. By default the level is the estimator's own.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", rows=1_000).data
            >>> X = data.drop(columns=["W", "Y"])
            >>> model = civlearn.DVAECIV(assume="unconfounded").fit(data["Y"], data["W"], X)
            >>> low, high = model.ate_interval(X, alpha=0.1)
            >>> low < model.ate(X) < high
            True
        """
        check_is_fitted(self)
        if X is None:
            ends = self.result_.interval_at(self._level(alpha))
        else:
            ends = self.result_.average_effect(self._rows(X), level=self._level(alpha)).interval
        low, high = _scaled(ends, self._step(T0, T1, 1))
        return float(low[0]), float(high[0])

    def transform(self, X: Any, Z: Any = None, *, W: Any = None) -> pd.DataFrame:
        """The instrument S and its conditioning set {C, F}.

        Args:
            X: The columns of the fit's X, found by name, or by position in an array.
            Z: The instruments, if the fit had them.
            W: The further covariates, if the fit had them.

        Example:
            >>> import civlearn
            >>> data = civlearn.simulate("paper", rows=1_000).data
            >>> X, Z = data[["X1", "X2"]], data["S"]
            >>> model = civlearn.DVAECIV().fit(data["Y"], data["W"], X, Z=Z)
            >>> len(model.transform(X[:3], Z[:3]))
            3
        """
        rows = self._rows(X)
        if X is None and (given := W if Z is None else Z) is not None:
            rows = as_frame(given)[[]]
        for role, part, names in (("Z", Z, self.instrument_names_), ("W", W, self.control_names_)):
            if part is None and names and X is not None and set(names) <= set(as_frame(X)):
                part = X
            if part is not None:
                columns = _as_in_fit(role, part, names)
                if len(columns) != len(rows):
                    raise InputError(f"{role} has {len(columns):,} rows, and X has {len(rows):,}.")
                rows = pd.concat([rows, columns.set_axis(rows.index)], axis=1)
        return self.result_.transform(rows)

    def _rows(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if X is None and self.covariate_names_:
            raise InputError("The model was fitted with X, so it needs X here too.")
        return pd.DataFrame(index=[0]) if X is None else _as_in_fit("X", X, self.covariate_names_)

    def _level(self, alpha: float | None) -> float:
        if alpha is None:
            return self.result_.level
        if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
            raise InputError(f"alpha must lie between 0 and 1, such as 0.1, not {alpha!r}.")
        return 1 - float(alpha)

    def _step(self, T0: Any, T1: Any, rows: int) -> Floats:
        """How many times the fitted effect lies between T0 and T1."""
        if T0 is None and T1 is None:
            return np.ones(1)
        if self.result_.parts.structural is not None and not self.result_.treatment.binary:
            raise InputError("This fit is a curve in the dose. Compare doses with `result_.dose_response`.")
        if not {np.size(T0), np.size(T1)} <= {1, rows}:
            raise InputError("T0 and T1 must each be one value" + f", or {rows:,}" * (rows > 1) + ".")
        return contrast(self.result_.treatment, T0, T1)


def _has_names(columns: list[str]) -> bool:
    return columns != [str(position) for position in range(len(columns))]


def _named(role: str, part: Any) -> pd.DataFrame:
    """One argument of `fit`. Columns without names get ones that cannot be mistaken for X's."""
    frame = as_frame(part).reset_index(drop=True)
    if role in _SINGLE_COLUMNS and frame.shape[1] != 1:
        raise InputError(f"{role} must be one column, and it has {frame.shape[1]}.")
    if role != "X":
        several = frame.shape[1] > 1
        frame.columns = [f"<{role}{name * several}>" if name.isdigit() else name for name in frame]
    return frame


def _as_in_fit(role: str, part: Any, names: list[str]) -> pd.DataFrame:
    """The fit's columns: by name if both have names, and otherwise by position."""
    frame = as_frame(part)
    had_names = _has_names(names) and not names[0].startswith(f"<{role}")
    if had_names and _has_names(list(frame)):
        try:
            return frame[[find_name(name, frame.columns) for name in names]].set_axis(names, axis=1)
        except InputError as error:
            raise InputError(f"{role} must have the columns that it had in the fit. {error}") from error
    if frame.shape[1] != len(names):
        raise InputError(
            f"{role} has {frame.shape[1]} features, but DVAECIV is expecting {len(names)} features as input."
        )
    return frame.set_axis(names, axis=1)


def _scaled(ends: tuple[Any, Any], step: Floats) -> tuple[Floats, Floats]:
    """An interval times a step, which may be negative, or zero beside an infinite end."""
    one, other = (np.where(step == 0, 0.0, end) * step for end in ends)
    return np.minimum(one, other), np.maximum(one, other)
