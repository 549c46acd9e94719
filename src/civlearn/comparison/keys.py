"""The key of a stored run: a hash of the code, libraries, data and settings that decide its result."""

import ast
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import joblib
import pandas as pd

from civlearn.comparison.baselines.interface import encode
from civlearn.comparison.cases import Case
from civlearn.comparison.methods import Family

PACKAGE = Path(__file__).parents[1]

_SHARED_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas")
_SHARED_SOURCES = ("cases.py", "baselines/interface.py")


@cache
def code_key(family: Family) -> str:
    matched = {path for pattern in family.sources for path in PACKAGE.glob(pattern)}
    # Neither the command line nor the reporting of benchmarks can change a fit.
    paths = {
        path
        for path in matched
        if path.relative_to(PACKAGE).parts[0] not in ("cli", "comparison", "benchmarks")
    }
    own_module = family.module.replace(".", "/") + ".py"
    paths |= {PACKAGE / "comparison" / name for name in (*_SHARED_SOURCES, own_module)}
    # Parsing leaves out comments and layout, which are no reason to repeat hours of runs.
    code = [ast.unparse(ast.parse(path.read_bytes())) for path in sorted(paths)]
    return joblib.hash((code, [version(name) for name in (*_SHARED_LIBRARIES, *family.libraries)]))


def data_key(case: Case) -> str:
    problem = case.problem()
    table = problem.data
    cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
    # The order of a category's levels is not in its cells, yet it can decide the effect's sign.
    types = [
        (str(t), list(map(str, t.categories)), t.ordered) if t == "category" else str(t) for t in table.dtypes
    ]
    roles = repr(replace(problem, data=None))
    return joblib.hash((cells, list(table.columns), types, roles, case.seed, case.truth()))


def arrays_key(case: Case, instrumented: bool) -> str:
    """What a baseline is handed. This stands in for the code that prepares a table."""
    sample, arrays = encode(case.problem(), instrumented)
    return joblib.hash((list(vars(arrays).values()), sample.unit))
