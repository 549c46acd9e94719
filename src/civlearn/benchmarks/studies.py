"""Hide which column is a published study's instrument, and see whether it is found."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from civlearn.api import estimate
from civlearn.arrays import Interval
from civlearn.benchmarks.published import Published, published_studies
from civlearn.comparison.tables import Table, number, span
from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.output import PathLike

_STRONG_TAKE_UP = 0.1  # the share of the treatment's variance that an assignment explains


@dataclass(frozen=True)
class Outcome:
    """What one study gave. The reference is 2SLS with its own instruments."""

    study: str
    held_out: bool
    rows: int
    strong_lottery: bool
    reference: float
    reference_error: float
    first: str
    first_is_right: bool
    strongest_is_right: bool
    suggested: tuple[str, ...]
    found: bool  # one of the study's instruments is suggested
    wrongly_suggested: bool
    suggested_without: tuple[str, ...] | None  # once the instruments are removed; None if no column is left
    assumed: float  # the estimate under assume="instrument"
    bounded: Interval | None  # the range under bounded confounding

    @property
    def is_close(self) -> bool:
        return abs(self.assumed - self.reference) <= 2 * self.reference_error

    @property
    def is_held(self) -> bool | None:
        return self.bounded and self.bounded[0] <= self.reference <= self.bounded[1]

    @property
    def is_reached(self) -> bool | None:
        """Whether the range comes within two standard errors of the reference, which has its own noise."""
        margin = 2 * self.reference_error
        return self.bounded and self.bounded[0] - margin <= self.reference <= self.bounded[1] + margin


# None leaves a study out of that rate.
_RATES: dict[str, Callable[[Outcome], bool | None]] = {
    "the study's instrument ranks first": lambda one: one.first_is_right,
    "(it has the largest F)": lambda one: one.strongest_is_right,
    "it is suggested": lambda one: one.found,
    "it is suggested, if randomised with strong take-up": lambda one: (
        one.found if one.strong_lottery else None
    ),
    "a wrong column is suggested": lambda one: one.wrongly_suggested,
    "a column is suggested with the instruments removed": lambda one: (
        None if one.suggested_without is None else bool(one.suggested_without)
    ),
    'assume="instrument" is within two standard errors of 2SLS': lambda one: one.is_close,
    "the bounded-confounding range holds 2SLS": lambda one: one.is_held,
    "that range comes within two standard errors of 2SLS": lambda one: one.is_reached,
    "that range leaves out zero": lambda one: one.bounded and not one.bounded[0] <= 0 <= one.bounded[1],
}


@dataclass(frozen=True)
class StudiesBenchmark:
    outcomes: list[Outcome]
    unavailable: dict[str, str]  # study: why it was not run

    def records(self) -> list[dict[str, Any]]:
        skipped = [
            {"study": name, "status": "skipped", "note": why} for name, why in self.unavailable.items()
        ]
        return [{**asdict(one), "status": "done"} for one in self.outcomes] + skipped

    def tables(self) -> list[Table]:
        halves = [[one for one in self.outcomes if one.held_out == held] for held in (False, True)]
        rates = [
            [name, *(_rate(map(measure, part)) for part in (*halves, self.outcomes))]
            for name, measure in _RATES.items()
        ]
        header = [
            "study",
            "rows",
            "ranked first",
            "suggested",
            "2SLS (error)",
            "assume=instrument",
            "bounded",
        ]
        notes = ["A * marks a column that is not the study's instrument, and a + a held-out study."]
        notes += [f"Skipped {name}. {why}" for name, why in self.unavailable.items()]
        return [
            Table("Published studies, with nothing named", ["", "development", "held out", "all"], rates),
            Table("Each study", header, [_row(one) for one in self.outcomes], notes),
        ]


def studies_benchmark(names: Iterable[str] | None, folder: PathLike | None, seed: int) -> StudiesBenchmark:
    """A study whose table is not at hand does not stop the others."""
    studies = published_studies()
    chosen = studies if names is None else dict.fromkeys(find_name(name, studies, "study") for name in names)
    outcomes, unavailable = [], {}
    for name in chosen:
        try:
            data = studies[name].load(folder)
        except InputError as error:
            unavailable[name] = str(error)
        else:
            outcomes.append(_measure(studies[name], data, seed))
    if not outcomes:
        raise InputError(" ".join(dict.fromkeys(unavailable.values())) or "Name at least one study.")
    return StudiesBenchmark(outcomes, unavailable)


def _measure(study: Published, data: pd.DataFrame, seed: int) -> Outcome:
    def fit(columns: Iterable[str], **options: Any) -> Any:
        return estimate(data, study.treatment, study.outcome, covariates=list(columns), seed=seed, **options)

    instruments = set(study.instruments)
    reference = fit(study.covariates, instruments=study.instruments, method="linear")
    result = fit((*study.instruments, *study.covariates), assume="instrument")
    without = fit(study.covariates, assume="unconfounded", method="linear") if study.covariates else None
    candidates, answers = result.candidates, result.answers
    take_up = data[[study.treatment, study.instruments[0]]].corr().iloc[0, 1] ** 2 if study.randomised else 0
    low, high = answers.reindex(["bounded_confounding"])[["low", "high"]].iloc[0]
    return Outcome(
        study=study.name,
        held_out=study.held_out,
        rows=result.rows,
        strong_lottery=bool(take_up > _STRONG_TAKE_UP),
        reference=reference.estimate,
        reference_error=reference.std_error,
        first=candidates.index[0],
        first_is_right=candidates.index[0] in instruments,
        strongest_is_right=candidates["strength"].idxmax() in instruments,
        suggested=result.suggested,
        found=bool(instruments & {*result.suggested}),
        wrongly_suggested=bool({*result.suggested} - instruments),
        suggested_without=None if without is None else without.suggested,
        assumed=result.estimate,
        bounded=None if math.isnan(low) else (float(low), float(high)),
    )


def _rate(hits: Iterable[bool | None]) -> str:
    counted = [hit for hit in hits if hit is not None]
    return f"{sum(counted)} of {len(counted)} ({sum(counted) / len(counted):.0%})" if counted else ""


def _row(one: Outcome) -> list[str]:
    return [
        one.study + " +" * one.held_out,
        f"{one.rows:,}",
        one.first + " *" * (not one.first_is_right),
        ", ".join(one.suggested) + " *" * one.wrongly_suggested,
        f"{number(one.reference)} ({number(one.reference_error)})",
        number(one.assumed),
        span(one.bounded),
    ]
