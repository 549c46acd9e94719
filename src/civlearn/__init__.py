"""Treatment effects under hidden confounding, with learned and checked instruments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civlearn.errors import InputError, NotIdentifiedWarning, TrainingError

if TYPE_CHECKING:
    from civlearn import datasets, graph, plots
    from civlearn.api import estimate
    from civlearn.data.read import read
    from civlearn.data.simulation import simulate
    from civlearn.estimator import DVAECIV
    from civlearn.experiments.comparison import compare
    from civlearn.neural.settings import DeepIVSettings, NetworkSettings
    from civlearn.result import Result
    from civlearn.storage import load

__version__ = "0.1.0"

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
    "plots",
    "read",
    "simulate",
]

# Imported on first use, so that `import civlearn` and `civlearn --help` are instant.
_SUBMODULES = ("datasets", "graph", "plots")
_HOMES = {
    "DVAECIV": "estimator",
    "DeepIVSettings": "neural.settings",
    "NetworkSettings": "neural.settings",
    "Result": "result",
    "compare": "experiments.comparison",
    "estimate": "api",
    "load": "storage",
    "read": "data.read",
    "simulate": "data.simulation",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"civlearn.{name}")
    if name in _HOMES:
        return getattr(import_module(f"civlearn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'civlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
