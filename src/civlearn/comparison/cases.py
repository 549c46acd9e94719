"""The problems that methods are run on, and how a fit is scored where the truth is known."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from civlearn.comparison.problem import Fit, Problem
from civlearn.datasets.simulation import simulate

_HARM = 3  # of adjustment's standard errors, beyond its own error
_study = lru_cache(maxsize=1)(simulate)  # consecutive runs share a study


@dataclass(frozen=True)
class Simulated:
    """A study that is drawn where it is fitted, so that only its name travels to a worker."""

    scenario: str
    rows: int | None  # None for the study's own
    seed: int
    held_out: int = 0  # how many of the rows are kept from the fit; they are independent, so the last will do
    conditioning: tuple[str, ...] | None = None

    def problem(self) -> Problem:
        study = _study(self.scenario, self.rows, self.seed)
        fitted = study.data.iloc[: len(study.data) - self.held_out]
        covariates = tuple(fitted.columns.drop(["W", "Y"]))
        return Problem(fitted, "W", "Y", covariates, study.instruments, self.conditioning)

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected effect, and the difference of its two realised potential outcomes."""
        study = _study(self.scenario, self.rows, self.seed)
        return study.effect, study.y1 - study.y0

    def score(self, fit: Fit) -> dict[str, float]:
        expected, realised = self.truth()
        fitted = len(expected) - self.held_out
        within, out = slice(fitted), slice(fitted, None)
        average = expected[within].mean()
        scores = {"error_within": abs(fit.estimate - average)}
        if fit.interval is not None:
            scores["covered"] = fit.interval[0] <= average <= fit.interval[1]
        if fit.adjusted is not None:
            error, usual = scores["error_within"], abs(fit.adjusted.estimate - average)
            scores["adjusted_error"] = usual
            scores |= {"harmed": error > usual + _HARM * fit.adjusted.std_error, "halved": error < usual / 2}
        if self.held_out:
            effect = fit.effect(_study(self.scenario, self.rows, self.seed).data.drop(columns=["W", "Y"]))
            scores["error_out"] = abs(effect[out].mean() - expected[out].mean())
            for part, rows in (("within", within), ("out", out)):
                for name, truth in (("pehe", realised), ("expected_pehe", expected)):
                    scores[f"{name}_{part}"] = np.sqrt(np.mean((effect[rows] - truth[rows]) ** 2))
        return {name: float(value) for name, value in scores.items()}


@dataclass(frozen=True, eq=False)
class Observed:
    """A real table, whose true effect nobody knows."""

    table: Problem
    seed: int

    def problem(self) -> Problem:
        return self.table

    def truth(self) -> None:
        return None

    def score(self, fit: Fit) -> dict[str, float]:
        return {}


Case = Simulated | Observed
