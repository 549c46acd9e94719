"""The paper's three real studies: its Table 3."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from civlearn.benchmarks import printed
from civlearn.comparison.compare import Comparison, compare
from civlearn.comparison.runner import Runner
from civlearn.comparison.store import Run
from civlearn.comparison.tables import Table, number, span
from civlearn.datasets import real as datasets
from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.output import PathLike


@dataclass(frozen=True)
class RealBenchmark:
    comparisons: dict[datasets.Dataset, Comparison]
    unavailable: dict[str, str]  # study: why it could not be loaded

    def records(self) -> list[dict[str, Any]]:
        missing = [
            {"study": name, "status": "skipped", "note": why} for name, why in self.unavailable.items()
        ]
        return [
            {
                "study": study.name,
                **record,
                "reference": study.reference_range,
                "printed": _printed(study, record["method"]),
            }
            for study, comparison in self.comparisons.items()
            for record in comparison.records()
        ] + missing

    def tables(self) -> list[Table]:
        header = ["method", "estimate", "95% interval", "verdict", "in the reference range", "printed"]
        return [
            Table(
                f"{study.name}. {comparison.title}. Reference: {low:g} to {high:g}",
                header,
                [_row(study, name, run) for name, run in comparison.runs.items() if run.status == "done"],
                comparison.method_notes(),
            )
            for study, comparison in self.comparisons.items()
            for low, high in [study.reference_range]
        ]


def real_benchmark(
    studies: Iterable[str], methods: Iterable[str] | None, folder: PathLike | None, seed: int, runner: Runner
) -> RealBenchmark:
    """Compare methods on each study. One that cannot be loaded, as when offline, does not stop the others."""
    loaded, unavailable = [], {}
    for name in dict.fromkeys(find_name(name, datasets.NAMES, "study") for name in studies):
        try:
            loaded.append(datasets.load(name, folder))
        except InputError as error:
            unavailable[name] = str(error)
    if not loaded:
        raise InputError(" ".join(dict.fromkeys(unavailable.values())) or "Name at least one study.")
    comparisons = {
        study: compare(
            study.data,
            study.treatment,
            study.outcome,
            covariates=study.covariates,
            instruments=study.instruments,
            methods=methods,
            seed=seed,
            **vars(runner),
        )
        for study in loaded
    }
    return RealBenchmark(comparisons, unavailable)


def _printed(study: datasets.Dataset, method: str) -> float | None:
    return printed.REAL.get(printed.counterpart(method), {}).get(study.name)


def _row(study: datasets.Dataset, method: str, run: Run) -> list[str]:
    low, high = study.reference_range
    inside = "yes" if run.estimate is not None and low <= run.estimate <= high else "no"
    return [
        method,
        number(run.estimate),
        span(run.interval),
        run.verdict or "",
        inside,
        number(_printed(study, method)),
    ]
