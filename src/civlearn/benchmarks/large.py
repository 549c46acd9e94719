"""Time and memory on a table larger than memory.

    python -m civlearn.benchmarks.large write FOLDER --rows 100000000
    python -m civlearn.benchmarks.large fit FOLDER --method linear --named --clustered

The table has 12 columns, takes about 80 bytes a row on disk, and has an average effect of 2.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

from civlearn.api import estimate

_FILE_ROWS = 1_000_000
_CLUSTERS = 50_000


def partition(rows: int, seed: int) -> pd.DataFrame:
    """`z` is an instrument given the covariates. Every cluster has rows in every partition."""
    rng = np.random.default_rng(seed)
    *x, hidden, own, noise, jitter = rng.normal(size=(11, rows))
    group = rng.integers(0, _CLUSTERS, rows)
    shock = np.random.default_rng(0).normal(0, 0.3, _CLUSTERS)[group]
    z = 0.5 * x[0] + own
    w = z + 0.5 * x[1] + 0.3 * x[2] ** 2 + hidden + jitter
    y = 2 * w + x[0] + np.sin(x[1]) + x[3] + hidden + shock + noise
    columns = {f"x{j}": values for j, values in enumerate(x)}
    return pd.DataFrame(
        columns | {"z": z, "w": w, "y": y, "group": group, "weight": rng.integers(1, 4, rows)}
    )


def write(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    for number, start in enumerate(range(0, rows, _FILE_ROWS)):
        part = partition(min(_FILE_ROWS, rows - start), seed=1_000 + number)
        part.to_parquet(
            folder / f"part-{number:05}.parquet", compression=None, use_dictionary=["group", "weight"]
        )


def fit(folder: Path, method: str, named: bool, clustered: bool, scheduler: str) -> dict[str, float]:
    """The peak memory is this process's, so each fit needs a process of its own."""
    start = time.perf_counter()
    result = estimate(
        folder,
        "w",
        "y",
        instruments="z" if named else None,
        cluster="group" if clustered else None,
        weights="weight" if clustered else None,
        covariates=[f"x{j}" for j in range(7)] + ["z"] * (not named) if clustered else None,
        exclude=None if clustered else ["group", "weight"],
        method=method,
        scheduler=scheduler,
    )
    fitted = time.perf_counter()
    result.summary()
    return {
        "rows": result.rows,
        "estimate": result.estimate,
        "fit_seconds": fitted - start,
        "summary_seconds": time.perf_counter() - fitted,
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * 1_024
        / 1e9,  # as Linux counts it
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["write", "fit"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--named", action="store_true", help="name the instrument")
    parser.add_argument("--clustered", action="store_true", help="with clusters and weights")
    parser.add_argument("--scheduler", default="threads")
    given = parser.parse_args()
    if given.step == "write":
        write(given.folder, given.rows)
    else:
        print(json.dumps(fit(given.folder, given.method, given.named, given.clustered, given.scheduler)))


if __name__ == "__main__":
    main()
