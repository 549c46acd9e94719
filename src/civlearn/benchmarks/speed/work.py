"""What is timed. Run as a module, this does one piece of work on one file and prints what it measured.

Each function imports only what it needs, because a whole process is often what is being timed.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import civlearn

_VALID = ["X1", "X2", "X3"]  # the instruments of `heterogeneous` and `plurality`

Measured = dict[str, Any]


def _timed(work: Callable[[], Any]) -> tuple[Any, Measured]:
    start = time.perf_counter()
    value = work()
    return value, {"seconds": time.perf_counter() - start}


def _frame(path: Path) -> Any:
    import pandas as pd

    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def _answer(result: Any) -> Measured:
    return {"estimate": result.estimate, "interval": result.interval}


def default(path: Path) -> Measured:
    return _answer(civlearn.estimate(path, "W", "Y"))


def paper(path: Path) -> Measured:
    return _answer(civlearn.estimate(path, "W", "Y", method="paper"))


def orthoiv(path: Path) -> Measured:
    from econml.iv.dml import OrthoIV

    data = _frame(path)
    x = data.drop(columns=["W", "Y", *_VALID])
    # OrthoIV takes one instrument for one treatment. The three act about equally, so it gets their sum.
    model = OrthoIV(discrete_treatment=True, random_state=0)
    model.fit(data["Y"], data["W"], Z=data[_VALID].sum(axis=1), X=x)
    return {"estimate": float(model.ate(x)), "interval": [float(end) for end in model.ate_interval(x)]}


def named(path: Path) -> Measured:
    return _answer(civlearn.estimate(path, "W", "Y", instruments="Z"))


def doubleml(path: Path) -> Measured:
    from doubleml import DoubleMLData, DoubleMLIIVM
    from lightgbm import LGBMClassifier, LGBMRegressor

    model = DoubleMLIIVM(
        DoubleMLData(_frame(path), y_col="Y", d_cols="W", z_cols="Z"),
        *(learner(verbose=-1) for learner in (LGBMRegressor, LGBMClassifier, LGBMClassifier)),
        subgroups={"always_takers": False, "never_takers": True},
    ).fit()
    return {"estimate": float(model.coef[0]), "interval": model.confint().iloc[0].tolist()}


def conditional(path: Path) -> Measured:
    data = civlearn.read(path)
    result = civlearn.estimate(data, "W", "Y", instruments="Z")
    result.effect_interval(data)
    return {"estimate": float(result.effect(data).mean())}


def lineardriv(path: Path) -> Measured:
    from econml.iv.dr import LinearDRIV

    data = _frame(path)
    x = data.drop(columns=["W", "Y", "Z"])
    model = LinearDRIV(discrete_treatment=True, discrete_instrument=True, random_state=0)
    model.fit(data["Y"], data["W"], Z=data["Z"], X=x).effect_interval(x)
    return {"estimate": float(model.effect(x).mean())}


def linear(path: Path) -> Measured:
    data, estimate = _frame(path), civlearn.estimate
    result, measured = _timed(lambda: estimate(data, "W", "Y", instruments=_VALID, method="linear"))
    return measured | _answer(result)


def linearmodels(path: Path) -> Measured:
    from linearmodels import IV2SLS

    data = _frame(path)
    controls = data.drop(columns=["W", "Y", *_VALID]).assign(constant=1.0)
    result, measured = _timed(lambda: IV2SLS(data["Y"], controls, data["W"], data[_VALID]).fit(debiased=True))
    return measured | {"estimate": float(result.params["W"]), "interval": result.conf_int().loc["W"].tolist()}


def census(path: Path) -> Measured:
    """Angrist and Krueger's 329,509 men, with nothing named."""
    return _answer(
        civlearn.estimate(path, "education", "lwage", covariates=["qob", "yob", "sob"], categorical="yob")
    )


def census_named(path: Path) -> Measured:
    roles = {"covariates": ["yob", "sob"], "instruments": "qob", "categorical": "yob"}
    return _answer(civlearn.estimate(path, "education", "lwage", **roles))  # type: ignore[arg-type]


def read(path: Path) -> Measured:
    reader = civlearn.read
    return _timed(lambda: reader(path))[1]


def after_the_fit(path: Path) -> Measured:
    """The seconds for each use of one result, in the order that an analyst might ask for them."""
    data, model = civlearn.read(path), path.with_suffix(".civ")
    result = civlearn.estimate(data, "W", "Y")
    uses = {
        "effect": lambda: result.effect(data),
        "effect_interval": lambda: result.effect_interval(data),
        "transform": lambda: result.transform(data),
        "sensitivity": lambda: result.sensitivity.adjusted.benchmarks,
        "report": lambda: result.report(path.with_suffix(".html")),
        "save": lambda: result.save(model),
        "load": lambda: civlearn.load(model),
    }
    return {"parts": {name: _timed(use)[1]["seconds"] for name, use in uses.items()}}


def graph(_path: Path) -> Measured:
    import networkx as nx

    from civlearn.graph import find

    edges = [(f"N{a}", f"N{b}") for a, b in nx.gnp_random_graph(497, 0.01, seed=1000).edges]
    edges += [(f"N{node}", end) for step, end in ((20, "W"), (30, "Y")) for node in range(0, 497, step)]
    dag = nx.DiGraph([*edges, ("W", "Y"), ("U", "W"), ("U", "Y")])
    dag.nodes["U"]["latent"] = True
    return _timed(lambda: find(dag, "W", "Y"))[1]


def main(work: str, path: str, folder: str = "") -> None:
    if work == "write":
        from civlearn.benchmarks.speed.tables import write

        write(Path(path), Path(folder) if folder else None)
        measured = {}
    else:
        measured = globals()[work](Path(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(measured | {"megabytes": peak / 1e6}))


if __name__ == "__main__":
    main(*sys.argv[1:])
