"""Coverage and test sizes. Run this file to print the docs' tables: `coverage`, `controls` or `effects`."""

import sys

import numpy as np
import pandas as pd
from designs import Named, covers
from hard_designs import CONFOUNDERS, EFFECTS, confounded, varying

import civlearn

DESIGNS = {
    "three instruments": Named(instruments=3),
    "binary instrument and treatment": Named(binary=True, strength=1.5),
    "one weak instrument, unequal noise": Named(strength=0.03, hidden=2, unequal_noise=True),
    "five weak instruments, unequal noise": Named(instruments=5, strength=0.1, hidden=2, unequal_noise=True),
    "informative weights": Named(rows=2000, instruments=3, weighted=True),
    "40 clusters": Named(instruments=3, clusters=40),
    "100 clusters, instrument by cluster": Named(clusters=100, by_cluster="Z"),
    "40 clusters, all by cluster": Named(instruments=3, clusters=40, by_cluster="ZX"),
}
FEW_CLUSTERS = {
    "40 clusters, instrument by cluster": Named(clusters=40, by_cluster="Z"),
    "15 clusters, instrument by cluster": Named(clusters=15, by_cluster="Z"),
}


def rates(design, seeds):
    """Shares of runs: of intervals that cover, and of true hypotheses that a 5% test keeps."""
    runs = []
    for seed in seeds:
        data = design.draw(seed)
        result = design.fit(data)
        low, high = result.effect_interval(data[:50])
        groups, drivers, tests = result.effect_by("X1"), result.effect_drivers, result.diagnostics
        run = {
            "effect": any(covers(piece, 1) for piece in result.confidence_set),
            "rows": ((low <= 1) & (high >= 1)).mean(),
            "groups": ((groups.low <= 1) & (groups.high >= 1)).mean(),
            "drivers": ((drivers.low <= 0) & (drivers.high >= 0)).mean(),
            "variation": tests["variation"].p_value > 0.05,
        }
        if checked := result.parts.holdout.get():
            held = checked[0].frame()
            fifths, gain = held[held.index.str.endswith("fifth")], held[held.index.str.contains("half")]
            run["fifths"] = ((fifths.low <= 1) & (fifths.high >= 1)).mean()
            run["gain"] = ((gain.low <= 0) & (gain.high >= 0)).mean()
        if design.instruments > 1:
            run["overidentification"] = tests["overidentification"].p_value > 0.05
        if not design.hidden:
            run["adjusted"] = covers(result.adjusted.interval, 1)
            run["difference"] = tests["difference"].p_value > 0.05
        runs.append(run)
    return pd.DataFrame(runs).mean()


def _fit(data, **options):
    return civlearn.estimate(
        data, "W", "Y", covariates=[c for c in data if c not in ("Z", "W", "Y")], **options
    )


def confounded_rate(kind, rows, seeds, named=True):
    """The share of intervals that cover, where a rule or cycle confounds the instrument or the treatment."""
    options = {"instruments": "Z"} if named else {"assume": "unconfounded"}
    return np.mean(
        [covers(_fit(confounded(seed, kind, rows, named), **options).interval, 1) for seed in seeds]
    )


def varying_rates(kind, rows, seeds):
    """The share of rows whose interval holds their effect, the intervals' width, and the effects' error."""
    runs = []
    for seed in seeds:
        data, effect = varying(seed, kind, rows)
        result, some, effect = _fit(data, instruments="Z"), data[:3000], effect[:3000]
        low, high = result.effect_interval(some)
        error = np.sqrt(np.mean((result.effect(some) - effect) ** 2))
        runs.append(
            {
                "covered": np.mean((low <= effect) & (effect <= high)),
                "width": np.mean(high - low),
                "error": error,
            }
        )
    return pd.DataFrame(runs).mean()


def _seeds(count):
    return range(1000, 1000 + count)


TABLES = {
    "coverage": lambda: {
        name: rates(design, _seeds(100)) for name, design in (DESIGNS | FEW_CLUSTERS).items()
    },
    "controls": lambda: {
        kind: {
            "instrument, 2,000": confounded_rate(kind, 2000, _seeds(100)),
            "instrument, 20,000": confounded_rate(kind, 20_000, _seeds(20)),
            "treatment, 2,000": confounded_rate(kind, 2000, _seeds(100), named=False),
        }
        for kind in CONFOUNDERS
    },
    "effects": lambda: {
        kind: pd.concat({n: varying_rates(kind, n, _seeds(runs)) for n, runs in ((5000, 30), (50_000, 8))})
        for kind in EFFECTS
    },
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print(pd.DataFrame(TABLES[name]()).T.round(2).to_string())
