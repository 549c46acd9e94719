"""Prints the scoreboard page's figures for conditional effects and `transform`."""

import numpy as np
from linearmodels import IV2SLS

import civlearn

SEEDS = range(1000, 1020)


def row(*cells):
    print("| " + " | ".join(cells) + " |")


def outside_error(fresh, instruments, controls, truth):
    fit = IV2SLS(fresh["Y"], controls.assign(constant=1.0), fresh["W"], instruments).fit()
    return abs(fit.params["W"] - truth.mean())


def on_fresh_rows(scenario, seed):
    study = civlearn.simulate(scenario, 20_000, seed)
    fitted, fresh, truth = study.data[:14_000], study.data[14_000:], study.effect[14_000:]
    valid = list(study.instruments)

    def row_error(result):
        return np.sqrt(np.mean((result.effect(fresh) - truth) ** 2))

    found = civlearn.estimate(fitted, "W", "Y", assume="instrument")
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


def main():
    for scenario in ("heterogeneous", "paper", "paper_figure", "mixed"):
        errors = np.array([on_fresh_rows(scenario, seed) for seed in SEEDS])
        figures = [*errors[:, :2].mean(axis=0), *np.median(errors[:, 2:], axis=0)]
        row(scenario, *("" if np.isnan(figure) else f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
