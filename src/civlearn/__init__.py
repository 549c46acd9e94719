"""Treatment effects under hidden confounding, with learned and checked instruments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civlearn.errors import InputError, NotIdentifiedWarning, TrainingError

if TYPE_CHECKING:
    from civlearn import datasets, graph, plots
    from civlearn.api import estimate
    from civlearn.comparison.compare import compare
    from civlearn.datasets.simulation import simulate
    from civlearn.estimator import DVAECIV
    from civlearn.genetics.analysis import mendelian
    from civlearn.io.read import read
    from civlearn.neural.settings import DeepIVSettings, NetworkSettings
    from civlearn.presentation import Result, load
    from civlearn.report.several import table

__version__ = "0.2.0"

__all__ = [
    "DVAECIV",
    "DeepIVSettings",
    "InputError",
    "NetworkSettings",
    "NotIdentifiedWarning",
    "Result",
    "TrainingError",
    "compare",
    "datasets",
    "estimate",
    "graph",
    "load",
    "mendelian",
    "plots",
    "read",
    "simulate",
    "table",
]

# Imported on first use, so that `import civlearn` and `civlearn --help` are instant.
_SUBMODULES = ("datasets", "graph", "plots")
_HOMES = {
    "DVAECIV": "estimator",
    "DeepIVSettings": "neural.settings",
    "NetworkSettings": "neural.settings",
    "Result": "presentation",
    "compare": "comparison.compare",
    "estimate": "api",
    "mendelian": "genetics.analysis",
    "table": "report.several",
    "load": "presentation",
    "read": "io.read",
    "simulate": "datasets.simulation",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"civlearn.{name}")
    if name in _HOMES:
        return getattr(import_module(f"civlearn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'civlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
