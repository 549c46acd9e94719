"""Every method that can be compared: its name, what it assumes and what it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from civlearn.comparison.baselines.interface import fit_baseline
from civlearn.comparison.problem import Fit, Problem
from civlearn.errors import InputError
from civlearn.io.frames import find_name

_NOTHING_HIDDEN = "no confounder is hidden"
_VALID_INSTRUMENTS = "the named instruments are valid"
_SIMPLEST = "the rest of the outcome is simplest at the true effect"


@dataclass(frozen=True)
class Family:
    """Methods that share a module, which is imported only when one of them runs."""

    module: str
    libraries: tuple[str, ...]
    sources: tuple[str, ...] = ()  # patterns of the package's other files that its results depend on


_OWN = Family("own", ("jax", "equinox", "optax"), ("**/*.py",))
_ECONML = Family("baselines.orthogonal", ("econml", "lightgbm"))
_STOCHTREE = Family("baselines.trees", ("stochtree",))
_NETWORKS = Family("baselines.networks", ("jax", "equinox", "optax"), ("neural/*.py",))


@dataclass(frozen=True)
class Method:
    name: str  # also the name of its function in the family's module
    family: Family
    assumption: str
    instrumented: bool = False  # told the instruments

    @property
    def is_baseline(self) -> bool:
        return self.family != _OWN

    def missing_library(self) -> str | None:
        missing = [library for library in self.family.libraries if find_spec(library) is None]
        return f"needs {missing[0]} (pip install 'civlearn[baselines]')" if missing else None

    def load(self) -> Callable[[Problem, int], Fit]:
        function = getattr(import_module(f"civlearn.comparison.{self.family.module}"), self.name)
        return (
            partial(fit_baseline, function, instrumented=self.instrumented) if self.is_baseline else function
        )


METHODS = {
    method.name: method
    for method in (
        Method("adjustment", _OWN, _NOTHING_HIDDEN),
        Method("dml", _ECONML, _NOTHING_HIDDEN),
        Method("drl", _ECONML, _NOTHING_HIDDEN),
        Method("bart", _STOCHTREE, _NOTHING_HIDDEN),
        Method("cf", _ECONML, _NOTHING_HIDDEN),
        Method("tedvae", _NETWORKS, _NOTHING_HIDDEN),
        Method("cevae", _NETWORKS, "the covariates are proxies of every confounder"),
        Method("orthoiv", _ECONML, _VALID_INSTRUMENTS, instrumented=True),
        Method("dmliv", _ECONML, _VALID_INSTRUMENTS, instrumented=True),
        Method("deepiv", _NETWORKS, _VALID_INSTRUMENTS, instrumented=True),
        Method("cfivr", _ECONML, _VALID_INSTRUMENTS, instrumented=True),
        Method("oracle", _OWN, _VALID_INSTRUMENTS, instrumented=True),
        Method("paper", _OWN, "the learned instrument is valid, which nothing checks"),
        Method("instrument", _OWN, "a confounder is hidden, and some column or factor is an instrument"),
        Method("search", _OWN, _SIMPLEST),
        Method("civlearn", _OWN, _SIMPLEST),
    )
}
BASELINES = tuple(name for name, method in METHODS.items() if method.is_baseline)


def find_methods(names: str | Iterable[str]) -> list[Method]:
    listed = [names] if isinstance(names, str) else names
    found = dict.fromkeys(find_name(name, METHODS, "method") for name in listed)
    if not found:
        raise InputError(f"Name at least one method: {', '.join(METHODS)}.")
    return [METHODS[name] for name in found]
