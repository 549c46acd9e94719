"""What is timed. Run as a module, this does one piece of work on one file and prints what it measured.

Each function imports only what it needs, because a whole process is often what is being timed.
"""

import json
import resource
import sys
from pathlib import Path
from typing import Any

import civlearn
from civlearn.benchmarks.speed import peers
from civlearn.benchmarks.speed.features import FEATURES
from civlearn.benchmarks.speed.measuring import VALID, Measured, frame, timed, timed_fit


def _answer(result: Any) -> Measured:
    return {"estimate": result.estimate, "interval": result.interval}


def default(path: Path) -> Measured:
    return _answer(civlearn.estimate(path, "W", "Y"))


def refusal(path: Path) -> Measured:
    try:
        default(path)
    except civlearn.InputError:
        return {}
    raise SystemExit("The table was not refused.")


def named(path: Path) -> Measured:
    return _answer(civlearn.estimate(path, "W", "Y", instruments="Z"))


def conditional(path: Path) -> Measured:
    data = civlearn.read(path)
    result = civlearn.estimate(data, "W", "Y", instruments="Z")
    result.effect_interval(data)
    return {"estimate": float(result.effect(data).mean())}


def named_fit(path: Path, method: str) -> Measured:
    return _fit(path, treatment="W", outcome="Y", instruments=VALID, method=method)


def panel(path: Path) -> Measured:
    roles = {"instruments": "Z", "absorb": ["first", "second"], "cluster": "first"}
    return _fit(path, treatment="W", outcome="Y", method="linear", **roles)


def census(path: Path) -> Measured:
    """Angrist and Krueger's men: quarter of birth by year and by state."""
    formula = "lwage ~ C(yob) + C(sob) | education ~ C(qob):C(yob) + C(qob):C(sob)"
    return _fit(path, formula=formula, method="liml")


def _fit(path: Path, **options: Any) -> Measured:
    return timed_fit(lambda data: _answer(civlearn.estimate(data, **options)), frame(path))


def feature(path: Path, name: str) -> Measured:
    def fit(data: Any) -> Measured:
        result = civlearn.estimate(data, **FEATURES[name])
        str(result)
        return _answer(result if isinstance(result, civlearn.Result) else result["W"])

    return timed_fit(fit, frame(path))


def read(path: Path) -> Measured:
    reader = civlearn.read
    return timed(lambda: reader(path))[1]


def after_the_fit(path: Path) -> Measured:
    """The seconds for each use of one result, in the order that an analyst might ask for them."""
    data, model = civlearn.read(path), path.with_suffix(".civ")
    result = civlearn.estimate(data, "W", "Y")
    uses = {
        "summary": result.summary,
        "effect": lambda: result.effect(data),
        "effect_interval": lambda: result.effect_interval(data),
        "effect_by": lambda: result.effect_by("X4"),
        "transform": lambda: result.transform(data),
        "sensitivity": lambda: result.sensitivity.adjusted.benchmarks,
        "report": lambda: result.report(path.with_suffix(".html")),
        "table": lambda: civlearn.table([result, result]),
        "save": lambda: result.save(model),
        "load": lambda: civlearn.load(model),
    }
    return {"parts": {name: timed(use)[1]["seconds"] for name, use in uses.items()}}


def graph(_path: Path) -> Measured:
    import networkx as nx

    from civlearn.graph import find

    edges = [(f"N{a}", f"N{b}") for a, b in nx.gnp_random_graph(497, 0.01, seed=1000).edges]
    edges += [(f"N{node}", end) for step, end in ((20, "W"), (30, "Y")) for node in range(0, 497, step)]
    dag = nx.DiGraph([*edges, ("W", "Y"), ("U", "W"), ("U", "Y")])
    dag.nodes["U"]["latent"] = True
    return timed(lambda: find(dag, "W", "Y"))[1]


def main(path: str, work: str, *arguments: str) -> None:
    if work == "write":
        from civlearn.benchmarks.speed.tables import write

        write(Path(path), Path(arguments[0]) if arguments[0] else None)
        measured = {}
    else:
        measured = (globals().get(work) or getattr(peers, work))(Path(path), *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(measured | {"megabytes": peak / 1e6}))


if __name__ == "__main__":
    main(*sys.argv[1:])
