"""Prints the scoreboard page's figures for conditional effects, `transform` and real studies.

python tests/statistics/figures.py [FOLDER OF REAL STUDIES]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from linearmodels import IV2SLS

import civlearn

SEEDS = range(1000, 1030)
JTPA = (
    "hsorged black hispanic married wkless13 age2225 age2629 age3035 age3644 age4554 class_tr ojt_jsa f2sms"
)
CARD = "exper expersq black smsa south smsa66 " + " ".join(f"reg66{k}" for k in range(2, 10))
NSW = "age educ black hisp marr nodegree re74 re75"
CATTANEO = "mage mmarried deadkids mrace medu fedu nprenatal monthslb fbaby alcohol"
PENSION = "age inc educ fsize marr twoearn db pira hown"
STUDIES = [
    ("JTPA, men", "jtpa", "training", "earnings", JTPA, "assignmt", "1,593"),
    ("401(k)", "pension401k", "p401", "net_tfa", PENSION, "e401", "11,400"),
    ("NSW, CPS controls", "nsw_cps", "treat", "re78", NSW, "", "1,794"),
    ("NSW experiment", "nsw_dw", "treat", "re78", NSW, "", "1,794"),
    ("IHDP", "ihdp_1", "treatment", "y_factual", " ".join(f"x{k}" for k in range(1, 26)), "", "4.02"),
    ("Cattaneo", "cattaneo2", "mbsmoke", "bweight", CATTANEO, "", "-231"),
    ("Card", "card_wooldridge", "educ", "lwage", CARD, "nearc4", "0.13"),
]


def row(*cells):
    print("| " + " | ".join(cells) + " |")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def outside_error(fresh, instruments, controls, truth):
    fit = IV2SLS(fresh["Y"], controls.assign(constant=1.0), fresh["W"], instruments).fit()
    return abs(fit.params["W"] - truth.mean())


def on_fresh_rows(scenario, seed):
    study = civlearn.simulate(scenario, 20_000, seed)
    fitted, fresh, truth = study.data[:14_000], study.data[14_000:], study.effect[14_000:]
    valid = list(study.instruments)

    def row_error(result):
        return np.sqrt(np.mean((result.effect(fresh) - truth) ** 2))

    found = civlearn.estimate(fitted, "W", "Y")
    learned = found.transform(fresh)
    errors = [
        row_error(found),
        np.nan,
        outside_error(fresh, learned[["S1"]], learned.drop(columns="S1"), truth),
    ]
    if not valid:
        return [*errors, np.nan]
    errors[1] = row_error(civlearn.estimate(fitted, "W", "Y", instruments=valid))
    return [*errors, outside_error(fresh, fresh[valid], fresh.drop(columns=["W", "Y", *valid]), truth)]


def simulated():
    for scenario in ("heterogeneous", "paper", "paper_figure", "mixed"):
        errors = np.array([on_fresh_rows(scenario, seed) for seed in SEEDS])
        figures = [*errors[:, :2].mean(axis=0), *np.median(errors[:, 2:], axis=0)]
        row(scenario, *("" if np.isnan(figure) else f"{figure:.2f}" for figure in figures))


def real(folder):
    for title, file, treatment, outcome, covariates, instrument, reference in STUDIES:
        data = pd.read_csv(folder / f"{file}.csv")
        data = data[data["sex"] == 1] if file == "jtpa" else data
        found = civlearn.estimate(data, treatment, outcome, covariates=f"{covariates} {instrument}".split())
        cells = ["", ""]
        if instrument:
            named = civlearn.estimate(
                data, treatment, outcome, covariates=covariates.split(), instruments=instrument
            )
            low, high = map(number, named.interval)
            listed = number(found.candidates.loc[instrument, "effect"])
            cells = [f"`{instrument}`: {listed}", f"{number(named.estimate)} ({low} to {high})"]
        row(title, reference, f"`{found.verdict}`", number(found.estimate), *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", civlearn.NotIdentifiedWarning)
    simulated()
    if len(sys.argv) > 1:
        print()
        real(Path(sys.argv[1]))
