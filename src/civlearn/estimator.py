"""`civlearn.estimate` in the manner of scikit-learn and EconML."""

from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from civlearn.api import estimate
from civlearn.arrays import Floats, Interval
from civlearn.errors import InputError
from civlearn.io.frames import Names, as_frame
from civlearn.neural.settings import DeepIVSettings, NetworkSettings


class DVAECIV(BaseEstimator):
    """The effect of T on Y under hidden confounding. The parameters are those of `civlearn.estimate`.

    After `fit`, `result_` is the whole result, with its verdict, diagnostics and report.
    """

    def __init__(
        self,
        method: str = "auto",
        seed: int = 0,
        *,
        candidates: Names | None = None,
        categorical: Names | None = None,
        treated: Any = None,
        learner: Any = None,
        network: NetworkSettings | None = None,
        deepiv: DeepIVSettings | None = None,
    ) -> None:
        self.method = method
        self.seed = seed
        self.candidates = candidates
        self.categorical = categorical
        self.treated = treated
        self.learner = learner
        self.network = network
        self.deepiv = deepiv

    def fit(
        self, Y: Any, T: Any, X: Any = None, *, Z: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Z holds named instruments, and `groups` clusters. Rows are matched by position."""
        parts = {"X": X, "Z": Z, "Y": Y, "T": T, "sample_weight": sample_weight, "groups": groups}
        if Y is None or T is None:
            raise InputError("fit needs both the outcome Y and the treatment T.")
        frames = {
            role: as_frame(part).reset_index(drop=True) for role, part in parts.items() if part is not None
        }
        if len({len(frame) for frame in frames.values()}) > 1:
            lengths = ", ".join(f"{role} has {len(frame):,}" for role, frame in frames.items())
            raise InputError(f"The inputs differ in their number of rows: {lengths}.")
        names: dict[str, list[str]] = {}
        for role, frame in frames.items():
            if role not in ("X", "Z") and frame.shape[1] != 1:
                raise InputError(f"{role} must be one column, and it has {frame.shape[1]}.")
            names[role] = [
                name if role == "X" or not name.isdigit() else _unnamed(role, name, frame) for name in frame
            ]
        table = pd.concat([frame.set_axis(names[role], axis=1) for role, frame in frames.items()], axis=1)
        self.result_ = estimate(
            table,
            treatment=names["T"][0],
            outcome=names["Y"][0],
            covariates=names.get("X", []),
            instruments=names.get("Z"),
            cluster=names.get("groups", [None])[0],
            weights=names.get("sample_weight", [None])[0],
            **self.get_params(deep=False),
        )
        self.covariate_names_ = names.get("X", [])
        self.n_features_in_ = len(self.covariate_names_)
        self.instrument_names_ = names.get("Z", [])
        return self

    def effect(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.result_.effect(X)

    def effect_interval(self, X: Any) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        return self.result_.effect_interval(X)

    def ate(self, X: Any = None) -> float:
        """The mean effect over the rows of X; without X, the fit's own estimate."""
        check_is_fitted(self)
        if X is None:
            return self.result_.estimate
        effects = self.effect(X)
        if not len(effects):
            raise InputError("X has no rows to average over.")
        return float(effects.mean())

    def ate_interval(self) -> Interval:
        check_is_fitted(self)
        return self.result_.interval

    def transform(self, X: Any, Z: Any = None) -> pd.DataFrame:
        """S, C and F. A model fitted with named instruments needs them here too."""
        check_is_fitted(self)
        if Z is None:
            return self.result_.transform(X)
        covariates, instruments = as_frame(X), as_frame(Z)
        if instruments.shape != (len(covariates), len(self.instrument_names_)):
            raise InputError(
                f"Z must have X's rows and {len(self.instrument_names_)} columns, as in the fit."
            )
        if list(covariates) == [str(position) for position in range(self.n_features_in_)]:
            covariates = covariates.set_axis(self.covariate_names_, axis=1)
        if not set(instruments) <= set(self.instrument_names_):
            instruments = instruments.set_axis(self.instrument_names_, axis=1)
        return self.result_.transform(pd.concat([covariates, instruments.set_axis(covariates.index)], axis=1))


def _unnamed(role: str, position: str, frame: pd.DataFrame) -> str:
    """A name for an array's column that cannot be mistaken for one of X's."""
    return f"<{role}>" if frame.shape[1] == 1 else f"<{role}{position}>"
