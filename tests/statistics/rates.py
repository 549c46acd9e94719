"""Coverage and test sizes with named instruments. Run this file to print the figures in the docs."""

import pandas as pd
from designs import Named, covers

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
        if design.instruments > 1:
            run["overidentification"] = tests["overidentification"].p_value > 0.05
        if not design.hidden:
            run["adjusted"] = covers(result.adjusted.interval, 1)
            run["difference"] = tests["difference"].p_value > 0.05
        runs.append(run)
    return pd.DataFrame(runs).mean()


if __name__ == "__main__":
    measured = {name: rates(design, range(500, 900)) for name, design in (DESIGNS | FEW_CLUSTERS).items()}
    print(pd.DataFrame(measured).T.round(2).to_string())
