"""Mendelian randomisation on summary statistics drawn at random, with 30% of the SNPs invalid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.comparison.tables import Table, number
from civlearn.errors import InputError
from civlearn.genetics.analysis import mendelian
from civlearn.genetics.estimators import debiased
from civlearn.genetics.slopes import Slopes
from civlearn.options import DEFAULT_LEVEL

PLEIOTROPY = ("balanced", "directional", "confounder")
_PERVASIVE = "directional, in every SNP"
STRENGTHS = ("weak", "strong", "selected")
_INVALID = 0.3
_GENOME_WIDE = 5.4513  # standard errors
_SHOWN = {"plurality": "civlearn", "weighted_median": "median", "oracle": "oracle"}


def simulate_snps(seed: int, pleiotropy: str, strength: str) -> tuple[pd.DataFrame, float]:
    """A harmonised table of 20 to 500 SNPs, with a column `valid`, and the true effect.

    Weak SNPs have a mean F of 4 to 16 and strong ones of 30 to 150. Selected ones are those of a larger pool
    that reach genome-wide significance in this same sample. `pleiotropy` may also be "none".
    """
    rng = np.random.default_rng(
        [seed, ("none", *PLEIOTROPY, _PERVASIVE).index(pleiotropy), STRENGTHS.index(strength)]
    )
    count, effect = round(20 * 25 ** rng.random()), rng.uniform(-1, 1)
    pool = 100 * count if strength == "selected" else count
    frequency = rng.uniform(0.1, 0.9, pool)
    x_error = (2 * frequency * (1 - frequency) * 300_000) ** -0.5
    y_error = x_error * rng.uniform(0.7, 2)

    shapes = (rng.uniform(0.5, 1.5, pool), np.abs(rng.normal(size=pool)), rng.exponential(size=pool))
    signal = rng.uniform(*{"weak": (3, 15), "strong": (29, 149), "selected": (10, 30)}[strength])
    true_x = shapes[rng.integers(len(shapes))]
    true_x = true_x * np.sqrt(signal / np.mean((true_x / x_error) ** 2))
    x = rng.normal(true_x, x_error)
    used = np.flatnonzero(np.abs(x) / x_error >= _GENOME_WIDE * (strength == "selected"))[:count]
    x, true_x, x_error, y_error = x[used], true_x[used], x_error[used], y_error[used]

    count, typical = len(used), np.sqrt(np.mean(true_x**2))
    pervasive = pleiotropy == _PERVASIVE
    direct = {
        "none": np.zeros(count),
        "balanced": typical * rng.normal(size=count),
        "directional": typical * rng.uniform(0, 2, count),
        "confounder": true_x * rng.normal(1, 0.2, count),
    }["directional" if pervasive else pleiotropy] * (rng.uniform(0.3, 1.5) * rng.choice([-1, 1]))
    direct[count if pervasive else round(_INVALID * count) :] = 0.0
    y, allele = rng.normal(effect * true_x + direct, y_error), rng.choice([-1, 1], count)
    columns = {"beta.exposure": allele * x, "se.exposure": x_error, "beta.outcome": allele * y}
    return pd.DataFrame(columns | {"se.outcome": y_error, "valid": direct == 0}), effect


@dataclass(frozen=True)
class MendelianBenchmark:
    runs: pd.DataFrame  # a row for each study and method

    def records(self) -> list[dict[str, Any]]:
        some, every = (self.runs[self.runs["pleiotropy"].eq(_PERVASIVE) == own] for own in (False, True))
        pooled = some.assign(pleiotropy="all", strength="all")
        cells = pd.concat([some, pooled, every.assign(strength="all")]).groupby(
            ["pleiotropy", "strength", "method"], sort=False
        )
        figures = cells.agg(
            runs=("error", "size"),
            coverage=("covered", "mean"),
            median_width=("width", "median"),
            mean_error=("error", "mean"),
            median_error=("error", "median"),
        )
        return figures.reset_index().to_dict("records")

    def tables(self) -> list[Table]:
        cells: dict[tuple[str, str], dict[str, dict[str, Any]]] = {}
        for record in self.records():
            cells.setdefault((record["pleiotropy"], record["strength"]), {})[record["method"]] = record
        rows = [
            [
                *design,
                *(f"{methods[key]['coverage']:.0%}" for key in list(_SHOWN)[:2]),
                *(number(methods[key]["median_width"]) for key in list(_SHOWN)[:2]),
                *(number(methods[key]["mean_error"]) if key in methods else "" for key in _SHOWN),
            ]
            for design, methods in cells.items()
        ]
        header = [
            "pleiotropy",
            "SNPs",
            *(f"{figure}, {name}" for figure in ("coverage", "width") for name in list(_SHOWN.values())[:2]),
            *(f"error, {name}" for name in _SHOWN.values()),
        ]
        note = (
            f"Coverage and median width of the {phrases.percent(DEFAULT_LEVEL)} interval, and mean absolute "
            "error. The median is the weighted one. The oracle is debiased IVW on the valid SNPs alone."
        )
        return [
            Table(
                f"Summary statistics with {_INVALID:.0%} of SNPs invalid, and last with all",
                header,
                rows,
                [note],
            )
        ]


def mendelian_benchmark(repeats: int = 100, first_seed: int = 1000) -> MendelianBenchmark:
    """`repeats` studies of each kind of pleiotropy, at each strength."""
    if repeats < 1 or first_seed < 0:
        raise InputError("The number of repeats must be at least 1, and the first seed at least 0.")
    runs = []
    seeds = range(first_seed, first_seed + repeats)
    for pleiotropy, strength, seed in product((*PLEIOTROPY, _PERVASIVE), STRENGTHS, seeds):
        snps, effect = simulate_snps(seed, pleiotropy, strength)
        answers = mendelian(snps).answers[["estimate", "low", "high"]]
        valid = snps[snps["valid"]].to_numpy(float).T[:4]
        if valid.size and (oracle := debiased(Slopes.oriented(*valid))):
            answers.loc["oracle"] = (oracle.estimate, *oracle.interval(DEFAULT_LEVEL))
        runs += [
            (pleiotropy, strength, method, abs(estimate - effect), low <= effect <= high, high - low)
            for method, estimate, low, high in answers.itertuples()
        ]
    names = ["pleiotropy", "strength", "method", "error", "covered", "width"]
    return MendelianBenchmark(pd.DataFrame(runs, columns=names))
