"""Tables whose columns are readings or mixtures of latent causes, and what each step of scoring adds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from civlearn.comparison.tables import Table, number
from civlearn.datasets.latent import questionnaire
from civlearn.datasets.scenarios import Study, mixed, proxies
from civlearn.datasets.worlds import factors
from civlearn.design.design import Design
from civlearn.design.prepare import prepare
from civlearn.design.roles import assign_roles
from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.options import DEFAULT_LEVEL, Options
from civlearn.progress import progress
from civlearn.strategies import registry
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.search.factors.learning import Factors, find_factors
from civlearn.strategies.search.factors.strategy import settle

_HARM = 3  # standard errors beyond adjustment's own error

STUDIES: dict[str, Callable[[int, int], Study]] = {
    f"{form}_{treatment}{suffix}": partial(
        factors, mixed=form == "mixtures", binary=treatment == "binary", valid=valid
    )
    for valid, suffix in ((3, ""), (0, "_none_valid"))
    for form in ("readings", "mixtures")
    for treatment in ("continuous", "binary")
} | {
    "proxies": lambda rows, seed: proxies(np.random.default_rng(seed), rows),
    "mixed": lambda rows, seed: mixed(np.random.default_rng(seed), rows),
    "questionnaire": lambda rows, seed: questionnaire(np.random.default_rng(seed), rows),
}
_TRAPS = [name for name in STUDIES if name.endswith("_none_valid") or name == "proxies"]

# What the search is given in place of the default's factors. The last two differ only on skewed readings.
_ABLATIONS: dict[str, Callable[[Design], Factors | None]] = {
    "columns": lambda _design: None,
    "linear factors": partial(find_factors, rescale=False),
    "normal scale": find_factors,
}


@dataclass(frozen=True)
class FactorBenchmark:
    rows: int
    runs: pd.DataFrame  # a row for each study, seed and method

    def records(self) -> list[dict[str, Any]]:
        figures = self.runs.groupby(["study", "method"], sort=False).agg(
            runs=("error", "size"),
            median_error=("error", "median"),
            mean_error=("error", "mean"),
            coverage=("covered", "mean"),
            bounded=("bounded", "mean"),
            coverage_if_bounded=("covered_if_bounded", "mean"),
            median_width=("width", "median"),
            harm=("harm", "mean"),
        )
        return figures.reset_index().assign(rows=self.rows).to_dict("records")

    def tables(self) -> list[Table]:
        sizes, shares = ("median_error", "mean_error", "median_width"), ("coverage", "bounded", "harm")
        body = [
            [
                *(record["study"], record["method"], str(record["runs"])),
                *(number(record[name]) for name in sizes),
                *(f"{record[name]:.0%}" for name in shares),
                "" if np.isnan(share := record["coverage_if_bounded"]) else f"{share:.0%}",
            ]
            for record in self.records()
        ]
        names = (*sizes, *shares, "coverage_if_bounded")
        header = ["study", "method", "runs", *(name.replace("_", " ") for name in names)]
        note = f"Harm is an error more than {_HARM} of adjustment's standard errors beyond adjustment's own."
        return [Table(f"Latent factors, {self.rows:,} rows", header, body, [note])]


def factor_benchmark(
    studies: Iterable[str] | None = None, rows: int = 14_000, repeats: int = 30, first_seed: int = 1000
) -> FactorBenchmark:
    """The default beside the search on columns, where an instrument exists.

    On `questionnaire`, each step between the two is shown too.
    """
    names = [find_name(name, STUDIES, "study") for name in studies or STUDIES]
    if min(rows, repeats) < 1 or first_seed < 0:
        raise InputError(
            "A benchmark needs at least one row and one repeat, and a seed that is not negative."
        )
    runs = []
    with progress("Fitting", len(names) * repeats) as advance:
        for name in names:
            beside = _ABLATIONS if name == "questionnaire" else ["columns"] * (name not in _TRAPS)
            methods = [*beside, "default"]
            for seed in range(first_seed, first_seed + repeats):
                study = STUDIES[name](rows, seed)
                design = prepare(study.data, assign_roles(study.data, treatment="W", outcome="Y"))
                truth = float(study.effect.mean())
                runs += [{"study": name, "method": one} | _score(design, one, truth) for one in methods]
                advance(1)
    return FactorBenchmark(rows, pd.DataFrame(runs))


def _score(design: Design, method: str, truth: float) -> dict[str, Any]:
    analysis = Analysis(design, Options())
    if method in _ABLATIONS:
        settle(analysis, _ABLATIONS[method](design))
    answer, adjusted = registry.headline(analysis), analysis.adjusted.average.wald(DEFAULT_LEVEL, design.unit)
    (low, high), error = answer.confidence_set(DEFAULT_LEVEL).hull, abs(answer.estimate - truth)
    covered, bounded = low <= truth <= high, np.isfinite(high - low)
    return {
        "error": error,
        "covered": covered,
        "bounded": bounded,
        "covered_if_bounded": float(covered) if bounded else np.nan,
        "width": high - low,
        "harm": error > abs(adjusted.estimate - truth) + _HARM * adjusted.std_error,
    }
